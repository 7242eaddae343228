#include "base/values.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <optional>
#include <set>

#include <fmt/format.h>

namespace hetbench {
namespace {

bool same_word(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other, [](unsigned char a, unsigned char b) { return tolower(a) == tolower(b); });
}

struct Unit {
  std::string_view name;
  double factor;
};

/// A number and one of the units, if that comes to between `least` and `most`.
std::optional<double> quantity(std::string_view text, std::initializer_list<Unit> units, double least, double most) {
  text = trim(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  for (const Unit& unit : units) {
    const double value = number * unit.factor;
    if (same_word(trim({rest, text.end()}), unit.name) && value >= least && value <= most) return value;
  }
  return std::nullopt;
}

std::size_t parse_size(std::string_view text) {
  const auto bytes = quantity(text,
                              {{"", 1},
                               {"B", 1},
                               {"k", 0x1p10},
                               {"KiB", 0x1p10},
                               {"kB", 1e3},
                               {"M", 0x1p20},
                               {"MiB", 0x1p20},
                               {"MB", 1e6},
                               {"G", 0x1p30},
                               {"GiB", 0x1p30},
                               {"GB", 1e9}},
                              1, 0x1p30);
  if (bytes && std::abs(*bytes - std::round(*bytes)) < 1e-6) return std::llround(*bytes);
  throw UsageError(
      fmt::format("bad size '{}'; give whole bytes from 1 to 1GiB, as in 8, 4KiB, 1MB or 8..4MiB "
                  "(the units are B, kB, MB, GB, KiB, MiB and GiB)",
                  text));
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string plain_name(std::string_view name) {
  std::string plain(trim(name));
  const auto lower = [](unsigned char c) { return static_cast<char>(std::tolower(c)); };
  std::transform(plain.begin(), std::ranges::find(plain, '@'), plain.begin(), lower);
  return plain;
}

std::size_t choose_index(std::string_view what, std::string_view name, const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find_if(choices, [&](auto choice) { return same_word(choice, trim(name)); });
  if (found != choices.end()) return found - choices.begin();
  throw UsageError(fmt::format("unknown {} '{}'; choose from {}", what, name, fmt::join(choices, ", ")));
}

std::string parse_memory(std::string_view text, const std::vector<std::string_view>& kinds) {
  const auto parse_end = [&](std::string_view end) {
    const std::size_t at = std::min(end.find('@'), end.size());
    std::string name(kinds[choose_index("memory kind", end.substr(0, at), kinds)]);
    if (at == end.size()) return name;
    const std::string device = plain_name(end.substr(at + 1));
    if (name == "host" || name == "heap" || name == "window") throw UsageError(name + " memory takes no @DEVICE");
    if (device.empty() || device.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") != std::string::npos) {
      throw UsageError(
          fmt::format("bad device '{}'; give its number, or one word of its line in hetbench probe", device));
    }
    return name + "@" + device;
  };
  const std::size_t colon = text.find(':');
  std::string first = parse_end(text.substr(0, colon));
  const std::string second = colon == std::string_view::npos ? first : parse_end(text.substr(colon + 1));
  if (first == second) return first;
  if (first == "heap" || second == "heap") throw UsageError("heap memory is for both ends or neither; try host");
  return first + ":" + second;
}

std::vector<std::size_t> parse_sizes(const std::vector<std::string>& texts) {
  std::set<std::size_t> sizes;
  for (const std::string_view text : texts) {
    const std::size_t dots = text.find("..");
    const std::size_t low = parse_size(text.substr(0, dots));
    const std::size_t high = dots == std::string_view::npos ? low : parse_size(text.substr(dots + 2));
    if (high < low) throw UsageError(fmt::format("bad size '{}'; a range goes upwards, as in 8..4MiB", text));
    sizes.insert({low, high});
    for (std::size_t size = std::bit_ceil(low); size < high; size *= 2) sizes.insert(size);
  }
  return {sizes.begin(), sizes.end()};
}

std::string doubt_about_size(std::string_view text) {
  text = trim(text);
  // Units match in any case, and one that is all in lower case is taken for haste. These are how bits are written.
  const auto ends_it = [&](const char* unit) { return text.ends_with(unit); };
  if (std::ranges::none_of(std::array{"kb", "Kb", "Mb", "Gb", "Kib", "Mib", "Gib"}, ends_it)) return {};
  return fmt::format("'{}' may mean bits, and sizes are in bytes; write {}B", text, text.substr(0, text.size() - 1));
}

std::chrono::nanoseconds parse_duration(std::string_view option, std::string_view text) {
  const auto ns = quantity(
      text, {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 36e11}}, 1,
      24 * 36e11);
  if (ns) return std::chrono::nanoseconds(std::llround(*ns));
  throw UsageError(
      fmt::format("bad {} '{}'; give a time from 1ns to 24h with its unit: ns, us, ms, s, min or h", option, text));
}

std::optional<double> rate_in(std::string_view text) {
  if (trim(text).ends_with("mHz")) return {};  // Units match in any case, but a millihertz is no megahertz.
  return quantity(text, {{"", 1}, {"/s", 1}, {"Hz", 1}, {"fps", 1}, {"k", 1e3}, {"kHz", 1e3}, {"M", 1e6}, {"MHz", 1e6}},
                  1, 1e9);
}

double parse_rate(std::string_view text) {
  if (const auto rate = rate_in(text)) return *rate;
  throw UsageError(fmt::format("bad --rate '{}'; give messages a second from 1 to 1e9, as in 25000 or 25k", text));
}

double parse_percentage(std::string_view option, std::string_view text) {
  if (const auto share = quantity(text, {{"%", 0.01}}, 0, 100)) return *share;
  if (const auto share = quantity(text, {{"", 0.01}}, 0.01, 100)) return *share;
  throw UsageError(
      fmt::format("bad {} '{}'; give a percentage from 0% to 10000% with the % sign, as in 5% or 0.5%", option, text));
}

double parse_share(std::string_view option, std::string_view text) {
  if (const auto share = quantity(text, {{"%", 0.01}}, 0, 1)) return *share;
  if (trim(text) == "0") return 0;
  throw UsageError(
      fmt::format("bad {} '{}'; give from 0% to 100% with the % sign, as in \"80%\" or \"0.01%\"", option, text));
}

double parse_factor(std::string_view text) {
  if (const auto factor = quantity(text, {{"", 1}, {"x", 1}, {"×", 1}}, 1e-6, 1e6)) return *factor;
  throw UsageError(fmt::format("bad factor '{}'; give a positive number, as in 1.1 or 1.1x", text));
}

double parse_bandwidth(std::string_view text) {
  const auto rate = quantity(text,
                             {{"B/s", 1},
                              {"kB/s", 1e3},
                              {"MB/s", 1e6},
                              {"GB/s", 1e9},
                              {"KiB/s", 0x1p10},
                              {"MiB/s", 0x1p20},
                              {"GiB/s", 0x1p30},
                              {"Mbit/s", 1e6 / 8},
                              {"Gbit/s", 1e9 / 8},
                              {"Mbps", 1e6 / 8},
                              {"Gbps", 1e9 / 8}},
                             1, 1e15);
  // Units match in any case, but here case alone tells bits from bytes.
  if (rate && text.find("b/") == std::string_view::npos && text.find("Bp") == std::string_view::npos) return *rate;
  throw UsageError(
      fmt::format("bad rate '{}'; give bytes as in 5 GB/s, 500 MB/s or 2 GiB/s, or bits as in 40 Gbit/s", text));
}

std::uint64_t parse_whole(std::string_view option, std::string_view text) {
  const std::string_view digits = trim(text);
  std::uint64_t number = 0;
  const auto [rest, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error == std::errc() && rest == digits.end()) return number;
  throw UsageError(fmt::format("bad {} '{}'; give a whole number from 0 up", option, text));
}

}  // namespace hetbench
