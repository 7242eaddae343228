#include "results/format.hpp"

#include <cmath>

#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>

namespace hetbench {
namespace {

std::string scaled(double value, std::array<const char*, 4> units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return three_digits(value) + " " + units[unit];
}

/// In the largest unit that it is a whole number of; or, with `fractions`, that it is not less than.
std::string in_unit(double value, std::initializer_list<std::pair<double, const char*>> units, bool fractions) {
  const auto suits = [&](const auto& unit) {
    return fractions ? value >= unit.first : std::fmod(value, unit.first) == 0;
  };
  const auto& [factor, name] = *std::find_if(units.begin(), units.end() - 1, suits);
  return fmt::format("{:.10g}{}", value / factor, name);
}

}  // namespace

std::string three_digits(double value) {
  if (value > 0 && value < 0.0995)
    return fmt::format("{:.{}f}", value, 1 - static_cast<int>(std::floor(std::log10(value))));
  return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

std::string format_size(std::size_t bytes) {
  for (const auto& [shift, unit] : {std::pair{30, "GiB"}, {20, "MiB"}, {10, "KiB"}}) {
    if (bytes != 0 && bytes % (std::size_t{1} << shift) == 0) return fmt::format("{} {}", bytes >> shift, unit);
  }
  return fmt::format("{} B", bytes);
}

std::string format_figure(const std::string& metric, double value) {
  if (metric.ends_with("_ns")) return scaled(value, {"ns", "us", "ms", "s"});
  if (metric.ends_with("bytes_per_second")) return scaled(value, {"B/s", "kB/s", "MB/s", "GB/s"});
  if (metric.ends_with("_per_second")) return scaled(value, {"/s", "k/s", "M/s", "G/s"});
  if (metric.ends_with("_share")) {
    if (value > 0 && value < 0.001) return three_digits(value * 100) + '%';
    return fmt::format("{:.{}f}%", value * 100, value > 0 && value < 0.095 ? 1 : 0);
  }
  return fmt::format("{:.0f}", value);
}

std::string format_interval(const std::string& metric, const Estimate& estimate) {
  if (!estimate.interval) return {};
  std::string low = format_figure(metric, estimate.interval->low);
  const std::string high = format_figure(metric, estimate.interval->high);
  const std::size_t unit = low.find(' ');
  if (unit != std::string::npos && high.ends_with(low.substr(unit))) low.resize(unit);
  return low + ".." + high;
}

std::string format_ratio(const Estimate& ratio) {
  return three_digits(ratio.value) + (ratio.excludes(1) ? "x" : "x (tie)");
}

std::string format_labels(const RunLabels& labels) {
  std::string text;
  for (const auto& [key, value] : labels) text += fmt::format("{}{}={}", text.empty() ? "" : ", ", key, value);
  return text;
}

std::string describe(const RunIdentity& run) {
  std::vector<std::string> facts{run.commit.empty() ? "" : "commit " + run.commit, run.time, format_labels(run.labels)};
  std::erase(facts, "");
  return facts.empty() ? run.file : fmt::format("{} ({})", run.file, fmt::join(facts, ", "));
}

std::string label_of(const CaseKey& key) {
  if (!key.name.empty()) return printable(key.name);
  if (key.axis == "flow") return fmt::format("flow {} ({})", key.variant, format_size(key.size));
  const std::string text = printable(key.suite) + " " + format_size(key.size);
  return key.axis.empty() ? text : fmt::format("{}, {}: {}", text, key.axis, key.variant);
}

std::string label_of(const Case& one) {
  const auto metric = [&](const char* name) { return one.metrics.contains(name) ? one.metrics.at(name) : 0; };
  const double deadline_ns = metric("deadline_ns");
  if (one.axis != "flow" || metric("offered_per_second") <= 0 || deadline_ns > 1e18) return label_of(one.key());
  return "flow " + format_flow({one.size, metric("offered_per_second"), nanoseconds(std::llround(deadline_ns))});
}

std::string format_flow(const Flow& flow) {
  std::string text =
      in_unit(static_cast<double>(flow.size),
              {{0x1p30, "GiB"}, {0x1p20, "MiB"}, {1e6, "MB"}, {0x1p10, "KiB"}, {1e3, "kB"}, {1, "B"}}, false) +
      '@' + in_unit(flow.rate, {{1e6, "MHz"}, {1e3, "kHz"}, {1, "Hz"}}, true);
  const auto deadline_ns = static_cast<double>(flow.deadline.count());
  if (deadline_ns == std::round(1e9 / flow.rate)) return text;
  return text + ",deadline=" + in_unit(deadline_ns, {{1e9, "s"}, {1e6, "ms"}, {1e3, "us"}, {1, "ns"}}, true);
}

std::string printable(const std::string& text) {
  using boost::locale::conv::utf_to_utf;
  std::u32string letters = utf_to_utf<char32_t>(text);
  const auto is_control = [](char32_t c) { return c < 0x20 || (c >= 0x7F && c < 0xA0) || c == 0xFFFE || c == 0xFFFF; };
  std::ranges::replace_if(letters, is_control, U' ');
  return utf_to_utf<char>(letters);
}

std::string format_adapters(const std::vector<std::string>& adapters) {
  constexpr std::size_t most = 4;
  Row names;
  for (const std::string& name : adapters) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (const std::size_t count = names.size(); count > most) {
    names.resize(most - 1);
    names.push_back(fmt::format("{} more", count - names.size()));
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

std::string align(const std::vector<Row>& rows, const Row& left) {
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    std::size_t width = 0;
    for (std::size_t row = 1; row < rows.size(); ++row) width = std::max(width, rows[row][column].size());
    if (width == 0) continue;
    width = std::max(width, rows[0][column].size());
    const bool text = std::ranges::count(left, rows[0][column]) != 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      lines[row] +=
          text ? fmt::format("  {:<{}}", rows[row][column], width) : fmt::format("  {:>{}}", rows[row][column], width);
    }
  }
  std::string block;
  for (const std::string& line : lines) block += printable(line.substr(0, line.find_last_not_of(' ') + 1)) + '\n';
  return block;
}

}  // namespace hetbench
