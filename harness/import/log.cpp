#include "import/log.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "base/spaces.hpp"
#include "base/values.hpp"

namespace hetbench::importing {
namespace {

constexpr std::string_view digits = "0123456789";

std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t escape = 0; (escape = text.find("\033[")) != std::string_view::npos;) {
    plain += text.substr(0, escape);
    text.remove_prefix(std::min(text.size() - 1, text.find_first_not_of("0123456789;?", escape + 2)) + 1);
  }
  return plain += text;
}

/// Whether it is what `srun -l`, `mpiexec -prepend-rank` or a CI log puts before each line: "3:", "[3]", or a time.
bool is_label(std::string_view word) {
  const bool of_digits = word.find_first_not_of("0123456789[]:.-+TZ") == std::string_view::npos;
  return of_digits && word.find_first_of(digits) != std::string_view::npos && (has(word, ":") || word.starts_with('['));
}

std::string clean(std::string_view raw) {
  std::string plain = with_plain_spaces(without_colours(raw));
  // Open MPI's --tag-output.
  if (const auto rest = after(plain, "<stdout>:")) plain = std::string(*rest);
  Words words = split(plain);
  const auto first = std::ranges::find_if_not(words, is_label);
  // Intel MPI labels each write, so a line may have its label several times.
  const std::string_view label = first == words.begin() ? "" : *std::prev(first);
  words.erase(words.begin(), first);
  for (std::string_view& word : words) {
    if (label.starts_with('[') && word.ends_with(label)) word.remove_suffix(label.size());
  }
  std::erase(words, "");
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

Words split(std::string_view text, std::string_view separators) {
  Words words;
  for (std::size_t end = 0, start = 0; (start = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::optional<std::string_view> after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return {};
  return trim(text.substr(at + mark.size()));
}

std::string word_after(std::string_view text, std::string_view mark) {
  const std::string_view rest = after(text, mark).value_or("");
  return std::string(rest.substr(0, rest.find_first_of(" ,")));
}

std::string lower(std::string_view text) {
  std::string low(text);
  std::ranges::transform(low, low.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return low;
}

std::optional<double> number(std::string_view word) {
  double value = 0;
  const auto [rest, error] = std::from_chars(word.begin(), word.end(), value);
  // The bound keeps every product of a figure, a size and a unit finite, and every count within 64 bits.
  if (error != std::errc() || rest != word.end() || !(value >= 0 && value < 1e18)) return {};
  return value;
}

std::string Line::where() const { return fmt::format("{}: line {}", *file, place); }

std::string Line::about(std::string_view remark) const { return fmt::format("{}: {}", where(), remark); }

void Line::refuse(std::string_view cause) const { throw UsageError(about(cause)); }

double Line::figure(std::string_view word) const {
  if (const auto value = number(word)) return *value;
  refuse(fmt::format("'{:.40}' is not a figure{}", word, has(word, ",") ? "; run the tool with LC_ALL=C" : ""));
}

std::optional<double> Line::figure_after(std::string_view mark) const {
  const auto rest = after(text, mark);
  if (!rest) return {};
  const std::string_view word = rest->substr(0, std::min(rest->find(", "), rest->find_first_of(" ;\033")));
  // The only figures that end a tool's output have three decimals.
  if (!ended && word == *rest && after(word, ".").value_or("").size() < 3) refuse("the file is cut short");
  return figure(word);
}

std::vector<Line> lines_of(std::string_view text, const std::string& file) {
  std::vector<Line> lines;
  for (std::size_t place = 1; !text.empty(); ++place) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    if (std::string words = clean(text.substr(0, end)); !words.empty()) {
      lines.push_back({&file, place, std::move(words), end < text.size()});
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

}  // namespace hetbench::importing
