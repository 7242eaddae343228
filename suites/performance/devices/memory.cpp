#include "performance/devices/memory.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "common/memory_name.hpp"

namespace hetbench {
namespace {

hetcomm::Memory memory_at(const Slice& slice, std::size_t rank) {
  return hetcomm::suites::memory_of(hetcomm::suites::end_of(slice.memory, rank != 0));
}

bool mentions(std::string_view line, std::string_view text) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return text.empty() || !std::ranges::search(line, text, {}, lower, lower).empty();
}

std::string line_of(const hetcomm::Memory& memory) {
  std::vector<std::string> lines = hetcomm::list_devices(memory.kind);
  std::erase_if(lines, [&](const std::string& line) { return !mentions(line, memory.match); });
  return lines.at(memory.device);
}

}  // namespace

bool is_on_device(const Slice& slice, std::size_t rank) {
  const std::string_view kind = memory_at(slice, rank).kind;
  return kind != "host" && !kind.ends_with("-pinned");
}

hetcomm::Buffer allocate_for(const Slice& slice, std::size_t rank, std::size_t size) {
  return hetcomm::Buffer::allocate(size, memory_at(slice, rank));
}

std::string_view runtime_of(const Slice& slice, std::size_t rank) {
  const std::string_view kind = memory_at(slice, rank).kind;
  return kind.substr(0, kind.find('-'));
}

std::unique_ptr<RawCopies> open_raw_copies(const Slice& slice, std::size_t rank, const hetcomm::Buffer& memory) {
  // Never unloaded: runtimes do not survive that.
  void* const plug_in = ::dlopen(("libhetbench-" + std::string(runtime_of(slice, rank)) + ".so").c_str(), RTLD_NOW);
  void* const open = plug_in != nullptr ? ::dlsym(plug_in, "hetbench_open_raw_copies") : nullptr;
  if (open == nullptr) throw std::runtime_error(::dlerror());
  return std::unique_ptr<RawCopies>(reinterpret_cast<decltype(&hetbench_open_raw_copies)>(open)(memory));
}

void copy_or_throw(hetcomm::Block to, hetcomm::Block from) {
  if (hetcomm::copy(to, from) != hetcomm::Status::ok) throw std::runtime_error("the device failed to copy a payload");
}

void move_to_device(hetcomm::Block to, Bytes from) {
  copy_or_throw(to, from);
  std::ranges::fill(from.subspan(1), std::byte{0});
}

std::string try_memory(const Site& site) {
  std::string trouble;
  std::string line;
  try {
    (void)allocate_for(site.slice, site.rank, 1);
    line = line_of(memory_at(site.slice, site.rank));
  } catch (const hetcomm::Error& error) {
    trouble = error.what();
  }
  for (const std::string& anyones : site.peers.exchange(trouble)) {
    if (!anyones.empty()) throw std::runtime_error(anyones);
  }
  const bool is_emulated = line.ends_with("(cpu)") || mentions(line, "emulat") || mentions(line, "simulat");
  return is_emulated ? "the device is emulated: its copies run on the CPU" : "";
}

}  // namespace hetbench
