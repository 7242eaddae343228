#include <fcntl.h>

#include <random>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "contenders/posix.hpp"
#include "results/results.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;

/// A new file beside the target, removed unless it has been renamed. Its name is random because in containers, two
/// processes that share a folder often have the same id.
struct Draft {
  explicit Draft(const fs::path& path)
      : target(fs::weakly_canonical(fs::absolute(path))),
        name(target.parent_path() / fmt::format(".hetbench-{:08x}", std::random_device()())),
        file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), path.c_str()) {}
  ~Draft() { unlink(name.c_str()); }
  fs::path target, name;
  Descriptor file;
};

void write_all(const Descriptor& file, std::string_view rest, const fs::path& path) {
  while (!rest.empty()) rest.remove_prefix(checked(write(file.get(), rest.data(), rest.size()), path.c_str()));
}

/// Stops as soon as the content is past `limit`, since a pipe or device may have no end.
std::string read_up_to(const fs::path& path, std::size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path.c_str());
  if (fs::is_regular_file(path) && fs::file_size(path) > limit) throw std::length_error("");
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const auto got = checked(read(file.get(), block.data(), block.size()), path.c_str())) {
    content.append(block.data(), got);
    if (content.size() > limit) throw std::length_error("");
  }
  return content;
}

}  // namespace

std::string read_input(const fs::path& path, std::size_t most_mebibytes) {
  const auto refusal = [&](const std::string& cause) { return UsageError(path.string() + ": " + cause); };
  std::string text;
  try {
    text = read_up_to(path, most_mebibytes << 20);
  } catch (const std::system_error& error) {
    throw refusal(error.code().message());
  } catch (const std::length_error&) {
    throw refusal(fmt::format("the file is longer than the limit of {} MiB", most_mebibytes));
  }
  if (text.find('\0') != std::string::npos) throw refusal("the file is binary or UTF-16; save it as UTF-8 text");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  if (text.find('\r') != std::string::npos) std::erase(text, '\r');
  if (text.find_first_not_of(" \t\n") == std::string::npos) throw refusal("the file is empty");
  return text;
}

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
  // The old file's permissions stay, where the file system has any.
  std::error_code unsupported;
  if (fs::exists(draft.target)) fs::permissions(draft.name, fs::status(draft.target).permissions(), unsupported);
  write_all(draft.file, content, path);
  checked(fsync(draft.file.get()), path.c_str());
  fs::rename(draft.name, draft.target);
}

}  // namespace hetbench
