#include "programs/code_pages.hpp"

#include <fcntl.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <random>
#include <vector>

#include <fmt/format.h>

#include "contenders/posix.hpp"

namespace hetbench {

CodeFiles code_files_of(pid_t process) {
  CodeFiles files;
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    const std::size_t path = line.find('/');
    if (path != std::string::npos && line.find(" r-xp ") < path) files.insert(line.substr(path));
  }
  return files;
}

void CodePages::move(const std::array<CodeFiles, 2>& programs) {
  const auto start = std::chrono::steady_clock::now();
  if (start < next_) return;
  std::vector<std::string> paths;
  std::ranges::set_symmetric_difference(programs[0], programs[1], std::back_inserter(paths));
  for (const std::string& path : paths) {
    const int opened = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (opened < 0) continue;
    const Descriptor file(opened, "open");
    fdatasync(file.get());  // The pages of a new build cannot be dropped until they have been written.
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  }
  // The kernel hands out first what was freed last, so in a fixed order each file would get its own pages back.
  std::ranges::shuffle(paths, std::random_device());
  for (const std::string& path : paths) std::ifstream(path).ignore(std::numeric_limits<std::streamsize>::max());
  next_ = start + 10 * (std::chrono::steady_clock::now() - start);
}

}  // namespace hetbench
