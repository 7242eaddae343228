#include <fcntl.h>

#include "contenders/posix.hpp"
#include "results/results.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;

/// A new file beside the target, removed unless it has been renamed.
struct Draft {
  explicit Draft(const fs::path& path)
      : target(fs::weakly_canonical(fs::absolute(path))),
        name(target.parent_path() / (".hetbench-" + std::to_string(getpid()))),
        file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), path.c_str()) {}
  ~Draft() { unlink(name.c_str()); }
  fs::path target, name;
  Descriptor file;
};

void write_all(const Descriptor& file, std::string_view rest, const fs::path& path) {
  while (!rest.empty()) rest.remove_prefix(checked(write(file.get(), rest.data(), rest.size()), path.c_str()));
}

}  // namespace

void check_writable(const fs::path& path) {
  if (fs::is_directory(path) || !path.has_filename()) {
    throw std::system_error(EISDIR, std::generic_category(), path.string());
  }
  if (fs::exists(path)) checked(access(path.c_str(), W_OK), path.c_str());
  if (!fs::is_other(path)) const Draft draft(path);
}

void write_atomically(const fs::path& path, const std::string& content) {
  if (fs::is_other(path)) return write_all({open(path.c_str(), O_WRONLY | O_CLOEXEC), path.c_str()}, content, path);
  const Draft draft(path);
  write_all(draft.file, content, path);
  checked(fsync(draft.file.get()), path.c_str());
  fs::rename(draft.name, draft.target);
}

}  // namespace hetbench
