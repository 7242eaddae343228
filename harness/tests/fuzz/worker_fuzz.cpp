// Any bytes from a worker or a controller, and in the kernel's files of counters and quotas. A message that is read
// reads the same when it is sent again.
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "os/counters.hpp"
#include "text.hpp"
#include "worker/protocol.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;

/// Up to the first that is malformed, for which any exception is the answer.
std::vector<protocol::Message> messages_in(const std::string& text) {
  const Descriptor file(memfd_create("messages", MFD_CLOEXEC), "memfd_create");
  checked(pwrite(file.get(), text.data(), text.size(), 0), "write");
  std::vector<protocol::Message> messages;
  try {
    for (protocol::Reader reader; reader.fill(file.get());) {
      while (std::optional<protocol::Message> message = reader.next()) messages.push_back(std::move(*message));
    }
  } catch (const std::exception& error) {
    fuzz::check(*error.what() != '\0', "a refusal has a reason");
  }
  return messages;
}

std::string text_of(const std::vector<protocol::Message>& messages) {
  const Descriptor file(memfd_create("messages", MFD_CLOEXEC), "memfd_create");
  for (const protocol::Message& message : messages) protocol::send(file.get(), message);
  std::string text(lseek(file.get(), 0, SEEK_CUR), '\0');
  checked(pread(file.get(), text.data(), text.size(), 0), "read");
  return text;
}

/// A root of its own, in which every file that is read is a link to one.
struct KernelFiles {
  KernelFiles() {
    for (const char* name : {"proc/interrupts", "proc/stat", "proc/self/cgroup", "sys/fs/cgroup/cpu.max",
                             "sys/fs/cgroup/cpu.stat", "sys/fs/cgroup/cpu/cpu.cfs_quota_us"}) {
      fs::create_directories((root / name).parent_path());
      fs::create_symlink("/proc/self/fd/" + std::to_string(file.get()), root / name);
    }
  }
  KernelFiles(const KernelFiles&) = delete;
  KernelFiles& operator=(const KernelFiles&) = delete;
  ~KernelFiles() { fs::remove_all(root); }

  void read(const std::string& text) const {
    if (text.find("..") != std::string::npos) return;  // A group's path must not lead out of the root.
    checked(ftruncate(file.get(), 0), "truncate");
    checked(pwrite(file.get(), text.data(), text.size(), 0), "write");
    fuzz::check(!(CpuCounters(1, root).read()[CpuCounters::interrupts] < 0), "no count is negative");
  }

  Descriptor file{memfd_create("kernel", MFD_CLOEXEC), "memfd_create"};
  fs::path root = fs::temp_directory_path() / ("hetbench-fuzz-" + std::to_string(getpid()));
};

}  // namespace
}  // namespace hetbench

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetbench;
  const std::string text = fuzz::text_of(data, size);
  const std::string sent = text_of(messages_in(text));
  fuzz::check(text_of(messages_in(sent)) == sent, "messages read the same");
  static const KernelFiles kernel;
  if (sent.empty()) kernel.read(text);
  return 0;
}
