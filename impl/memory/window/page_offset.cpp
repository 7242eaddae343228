#include "memory/window/page_offset.hpp"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace hetcomm::detail {
namespace {

/// The hexadecimal number that starts that line of a file of sysfs; or zero.
std::uint64_t number_in(const std::filesystem::path& path, std::size_t line) {
  std::ifstream file(path);
  for (std::string skipped; line != 0; --line) std::getline(file, skipped);
  std::uint64_t number = 0;
  return file >> std::hex >> number ? number : 0;
}

}  // namespace

std::size_t offset_in_page(const std::string& path, const struct stat& status, std::uint64_t offset) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  if (S_ISCHR(status.st_mode)) {
    const std::string device = std::to_string(major(status.st_rdev)) + ":" + std::to_string(minor(status.st_rdev));
    const std::filesystem::path map = "/sys/dev/char/" + device + "/maps/map" + std::to_string(offset / page);
    // Some drivers give the start itself as the address, and others its page.
    const std::uint64_t given = number_in(map / "offset", 0);
    return (given != 0 ? given : number_in(map / "addr", 0)) % page;
  }
  std::error_code unknown;
  const std::filesystem::path file = std::filesystem::canonical(path, unknown);
  // Line N of `resource` has the bus address of `resourceN` and `resourceN_wc`.
  for (std::size_t bar = 0; bar < 6; ++bar) {
    const std::string name = "resource" + std::to_string(bar);
    if (file.filename() == name || file.filename() == name + "_wc") {
      return number_in(file.parent_path() / "resource", bar) % page;
    }
  }
  return 0;
}

}  // namespace hetcomm::detail
