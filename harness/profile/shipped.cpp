#include "profile/shipped.hpp"

#include <set>

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "os/process.hpp"

namespace hetbench {

namespace fs = std::filesystem;

fs::path find_profile(const fs::path& given) {
  std::error_code absent;
  if (given != given.stem() || fs::exists(given, absent)) return given;

  const fs::path folder = (own_executable().parent_path() / HETBENCH_DATA_FOLDER / "hw_profiles").lexically_normal();
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const fs::path& file = entry.path();
    if (file.extension() != ".toml") continue;
    if (file.stem() == given) return file;
    names.insert(file.stem());
  }
  throw UsageError(fmt::format("{}: no such file, and no such profile in {}, which has {}", given.string(),
                               folder.string(), names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
}

}  // namespace hetbench
