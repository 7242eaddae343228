#include "hosts/names.hpp"

#include <set>
#include <sstream>

#include <fmt/format.h>

#include "base/spaces.hpp"
#include "base/values.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

/// Splits at the commas outside brackets.
std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items;
  bool bracketed = false;
  for (std::size_t start = 0, at = 0; at <= list.size(); ++at) {
    if (at < list.size() && (list[at] == '[' || list[at] == ']')) bracketed = list[at] == '[';
    if (at < list.size() && (list[at] != ',' || bracketed)) continue;
    if (const std::string_view item = trim(list.substr(start, at - start)); !item.empty()) items.push_back(item);
    start = at + 1;
  }
  return items;
}

class Names {
 public:
  void add_list(std::string_view list) {
    for (const std::string_view item : items_of(list)) add_pattern(std::string(item));
  }
  std::vector<std::string> names;

 private:
  void add_pattern(const std::string& pattern) {
    if (pattern.size() > 1024)
      throw UsageError(fmt::format("the host name '{:.40}...' is too long", printable(pattern)));
    const std::size_t open = pattern.find('[');
    const std::size_t close = pattern.find(']', open);
    if (close == std::string::npos) return add(pattern);
    for (const std::string_view range : items_of(std::string_view(pattern).substr(open + 1, close - open - 1))) {
      const std::size_t dash = range.find('-');
      const std::string_view first = range.substr(0, dash);
      const std::uint64_t low = parse_whole("range of hosts", first);
      const std::uint64_t high =
          dash == std::string_view::npos ? low : parse_whole("range of hosts", range.substr(dash + 1));
      if (high < low) throw UsageError(fmt::format("the range of hosts '{}' must go upwards", range));
      for (std::uint64_t step = 0; step <= high - low; ++step) {
        add_pattern(
            fmt::format("{}{:0{}}{}", pattern.substr(0, open), low + step, first.size(), pattern.substr(close + 1)));
      }
    }
  }

  void add(const std::string& name) {
    const auto plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || std::string_view("._-:@/%+").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (!std::ranges::all_of(name, plain) || name.starts_with('-') || name.starts_with('+') ||
        name.find("@-") != std::string::npos) {
      throw UsageError(fmt::format(
          "bad host name '{}'; it may have letters, digits and . _ - : @ / % +, and may not begin with - or +",
          printable(name)));
    }
    if (seen_.insert(name).second) names.push_back(name);
    // A file may name a host once for each of its cores.
    if (names.size() > most_hosts || ++mentions_ > 512 * most_hosts)
      throw UsageError(fmt::format("more hosts than the limit of {}", most_hosts));
  }

  std::set<std::string> seen_;
  std::size_t mentions_ = 0;
};

/// The name that begins an entry such as "a slots=4", "a:4" or "a 4 queue". A second name is never passed over.
std::string host_of(std::string_view entry) {
  std::istringstream words{std::string(entry)};
  std::string name;
  words >> name;
  std::set<std::string> keys;
  for (std::string word; words >> word;) {
    for (std::string more; (word.ends_with('=') || (words >> std::ws).peek() == '=') && words >> more;) word += more;
    const bool is_count = word.find_first_not_of("0123456789") == std::string::npos;
    const bool is_setting = is_count || word.find('=') != std::string::npos;
    if (is_setting ? !keys.insert(is_count ? "" : word.substr(0, word.find('='))).second : keys.empty()) {
      throw UsageError("put each host on a line of its own, or commas between them");
    }
  }
  // MPICH's count of slots; an IPv6 address has more colons.
  return std::ranges::count(name, ':') == 1 ? name.substr(0, name.find(':')) : name;
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list) {
  Names all;
  all.add_list(with_plain_spaces(list));
  if (all.names.empty()) throw UsageError("--hosts names no host");
  return all.names;
}

std::vector<std::string> parse_hostfile(const std::string& text, const std::string& file) {
  Names all;
  std::istringstream lines(with_plain_spaces(text));
  std::size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    try {
      for (const std::string_view entry : items_of(std::string_view(line).substr(0, line.find('#')))) {
        all.add_list(host_of(entry));
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: line {}: {}", file, number, error.what()));
    }
  }
  if (all.names.empty()) throw UsageError(file + ": the file names no host");
  return all.names;
}

}  // namespace hetbench
