// Where a command's documents go. This is the one place that decides whether a file may be replaced.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace hetbench {

/// What a command writes. A file is replaced only by one of its own kind.
enum class FileKind : std::uint8_t {
  measurements,  ///< The results of `run` or `gate`.
  validation,
  imports,
  profile_draft,
  report,
  gate_markdown,
  gate_junit,
  validation_junit,
  metrics,
  csv,
  gbench,
  check_junit,
};

/// False if either is absent.
bool same_file(const std::filesystem::path& one, const std::filesystem::path& other);

/// The value of an option such as --out: a file, `-` for standard output, or empty for nowhere.
class Destination {
 public:
  [[nodiscard]] bool wanted() const { return !path_.empty(); }
  [[nodiscard]] bool is_standard_output() const { return path_ == "-" || path_ == "/dev/stdout"; }

  /// If the file holds something that `content` must not replace, this keeps both, and says so on standard error.
  /// Throws std::system_error if it cannot write, after it has kept any results somewhere else.
  void write(const std::string& content);

  /// Whether the latest content went beside the file, which still has what it had before.
  [[nodiscard]] bool was_diverted() const { return !saved_.empty() && saved_ != path_; }

  /// Saves the results of a run that is still going, until `write` supersedes them. Only a file takes them. The first
  /// failure is reported on standard error, and none is thrown.
  void checkpoint(const std::string& content);

 private:
  friend class Destinations;
  Destination(std::string path, FileKind kind) : path_(std::move(path)), kind_(kind) {}

  /// Returns what to tell the user if it had to keep both, and otherwise nothing.
  std::string save(const std::string& content);

  std::string path_;
  FileKind kind_;
  bool is_kept_input_ = false, checkpoint_failed_ = false;
  /// The last file written. Its time shows whether another program has replaced it since.
  std::filesystem::path saved_;
  std::filesystem::file_time_type saved_at_;
};

/// Checks each output of a command against its inputs, its other outputs, and what is already there.
class Destinations {
 public:
  explicit Destinations(std::vector<std::string> inputs = {}) : inputs_(std::move(inputs)) {}

  /// Throws UsageError if `path` may not be replaced or cannot be written, so that no measurement is spent first.
  /// `kept_input` is an input that the document will hold in full, and so may replace.
  Destination open(std::string_view option, const std::string& path, FileKind kind, const std::string& kept_input = {});

 private:
  std::vector<std::string> inputs_;
  std::vector<std::filesystem::path> outputs_;
};

}  // namespace hetbench
