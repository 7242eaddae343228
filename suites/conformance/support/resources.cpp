#include "support/resources.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "support/must.hpp"

namespace hetcomm::conformance {
namespace {

namespace fs = std::filesystem;

std::int64_t read_field(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size()));
  }
  throw NotAvailable(std::string(path) + " has no " + std::string(key));
}

/// What a GPU's driver opens and keeps as it sees fit is no leak of the library's.
bool is_a_drivers(std::string_view file) {
  return std::ranges::any_of(std::array{"/dev/nv", "/dev/kfd", "/dev/dri/", "/dev/shm/cuda."},
                             [&](const char* start) { return file.starts_with(start); });
}

// The file behind each shared mapping.
std::multiset<std::string> shared_mappings() {
  std::multiset<std::string> files;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const bool shared = line.at(line.find(' ') + 4) == 's';
    const std::string file = line.substr(std::min(line.find('/'), line.size()));
    if (shared && !is_a_drivers(file)) files.insert(file);
  }
  return files;
}

}  // namespace

Resources Resources::now() {
  Resources held;
  held.descriptors = std::ranges::count_if(fs::directory_iterator("/proc/self/fd"), [](const fs::path& link) {
    std::error_code gone;
    return !is_a_drivers(fs::read_symlink(link, gone).native());
  });
  held.shared_mappings = std::ssize(conformance::shared_mappings());
  held.resident_kib = read_field("/proc/self/status", "VmRSS:");
  held.threads = read_field("/proc/self/status", "Threads:");
  const HeapCounts counts = heap_counts();
  held.heap_blocks = counts.allocated - counts.freed;
  return held;
}

std::set<std::string> named_files() {
  const std::multiset<std::string> mapped = shared_mappings();
  std::set<std::string> files(mapped.begin(), mapped.end());
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code gone;
    files.insert(fs::read_symlink(entry, gone));
    sockaddr_un address{};
    socklen_t size = sizeof address - 1;
    if (::getsockname(std::stoi(entry.path().filename()), reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
        address.sun_family == AF_UNIX) {
      files.insert(address.sun_path);
    }
  }
  std::erase_if(files, [](const std::string& file) {
    std::error_code gone;
    return is_a_drivers(file) ||
           (!fs::is_regular_file(file, gone) && !fs::is_socket(file, gone) && !fs::is_fifo(file, gone));
  });
  return files;
}

std::chrono::nanoseconds cpu_time() {
  timespec used{};
  system_call(::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

void require_memory(std::uint64_t bytes) {
  std::uint64_t available = read_field("/proc/meminfo", "MemAvailable:") * kib;
  if (std::uint64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
    available = std::min(available, limit);
  }
  if (available < bytes) throw NotAvailable("needs " + std::to_string(bytes / mib) + " MiB of free memory");
}

}  // namespace hetcomm::conformance
