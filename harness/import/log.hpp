// What another tool printed, with the marks of terminals and launchers taken off.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hetbench::importing {

using Words = std::vector<std::string_view>;

/// What lies between any of `separators`.
Words split(std::string_view text, std::string_view separators = " \t");
bool has(std::string_view text, std::string_view part);
/// What follows `mark`, trimmed.
std::optional<std::string_view> after(std::string_view text, std::string_view mark);
/// The same, up to a space or a comma; empty without `mark`.
std::string word_after(std::string_view text, std::string_view mark);
std::string lower(std::string_view text);
/// Absent unless the whole word is a number, finite and not negative.
std::optional<double> number(std::string_view word);

struct Line {
  const std::string* file;
  std::size_t place;  ///< From 1.
  std::string text;   ///< Trimmed, with one space between words.
  bool ended;         ///< False for a last line with no newline.

  /// "file: line 3".
  [[nodiscard]] std::string where() const;
  /// That, and the remark.
  [[nodiscard]] std::string about(std::string_view remark) const;
  /// Throws UsageError.
  [[noreturn]] void refuse(std::string_view cause) const;
  /// The number that `word` must be.
  [[nodiscard]] double figure(std::string_view word) const;
  /// The number that must come next after `mark`, if the line has that.
  [[nodiscard]] std::optional<double> figure_after(std::string_view mark) const;
};

/// `file` must outlive them.
std::vector<Line> lines_of(std::string_view text, const std::string& file);

}  // namespace hetbench::importing
