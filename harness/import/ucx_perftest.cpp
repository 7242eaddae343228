// ucx_perftest, as a table or from -v. Its MB is 2^20 bytes. Only the server prints the test's name and size,
// and old versions head every test's times "latency".
#include <array>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include "base/values.hpp"
#include "import/importer.hpp"

namespace hetbench::importing {
namespace {
namespace ucx_perftest_output {

/// A printed figure, and the values that round to it.
struct Rounded {
  double value, low, high;
};

/// "average" is since the row before, and "overall" since the start.
struct Row {
  const Line* line;
  Rounded iterations, percentile_us, average_us, overall_us, average_mib, overall_mib, average_rate, overall_rate;
};

std::optional<Row> row_of(const Line& line, bool csv) {
  const Words words = split(line.text, csv ? ", " : " ");
  std::array<Rounded, 8> cells{};
  const bool labelled = line.text.starts_with("Final:") || line.text.starts_with("[thread");
  if (words.size() < cells.size()) {
    if (labelled) line.refuse("the row lacks columns; the file may be cut short");
    return {};
  }
  for (std::size_t at = 0; at < cells.size(); ++at) {
    std::string word(words[words.size() - cells.size() + at]);
    std::erase(word, ',');  // From -N.
    if (!labelled && !number(word)) return {};
    const double value = line.figure(word);
    const double half = 0.5 / std::pow(10, after(word, ".").value_or("").size());
    cells[at] = {value, std::max(0.0, value - half), value + half};
  }
  return Row{&line, cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6], cells[7]};
}

struct Test {
  std::string name, memory;
  std::optional<double> size;
  std::optional<bool> latency;  ///< What the headings say, if they can be trusted.
  double percentile = 50;
  bool csv = false;
  bool labels_rows = true;  ///< With "Final:" or a thread. In old versions, the last row is the final one.
  const Line *banner = nullptr, *headings = nullptr;
  Settings settings;
  std::vector<Row> rows;
};

constexpr std::string_view misplaced_banner =
    "this server's output is not of the table that follows; put each server's above its client's, or leave them out";

bool is_about(double value, double expected) { return std::abs(value - expected) <= expected / 10; }

/// In old versions, the rates of a ping-pong count round trips, although its time is for half of one.
bool counts_round_trips(const Row& row) { return is_about(row.overall_rate.value * row.overall_us.value, 0.5e6); }

/// Progress is printed after a second. If the iterations' times add up to half of that, each was half a round trip.
bool is_ping_pong(const Test& test) {
  const Row& first = test.rows.front();
  return counts_round_trips(test.rows.back()) ||
         (test.rows.size() > 1 && is_about(first.iterations.value * first.overall_us.value, 0.5e6));
}

/// From a name as -t takes it, or as the server prints it.
std::optional<Pattern> pattern_of(const std::string& name) {
  if (name.ends_with("_bw") || name.ends_with("_mr") || name == "ucp_add") return Pattern::stream;
  if (name.ends_with("_lat") || has(name, "latency") || name.ends_with("get") || name.ends_with("fadd") ||
      name.ends_with("swap")) {
    return Pattern::one_at_a_time;
  }
  if (has(name, "bandwidth") || has(name, " rate")) return Pattern::stream;
  return {};
}

/// Fills in what only the server would have printed.
void add_invocation(const Invocation& invocation, const ImportOptions& options, Test& test) {
  add_command(test.settings, invocation, {"-s"});
  if (const std::string name = invocation.option({"-t"}).value_or(""); test.name.empty() && pattern_of(name)) {
    test.name = name;
  }
  if (test.name.empty() && !options.test.empty()) {
    const auto pattern = pattern_of(options.test);
    if (!pattern) throw UsageError(fmt::format("bad --test '{}'; give one such as tag_lat or tag_bw", options.test));
    const bool latency = pattern == Pattern::one_at_a_time;
    if (test.latency.value_or(latency || is_ping_pong(test)) == latency) test.name = options.test;
  }
  if (const auto kinds = invocation.option({"-m"}); kinds && test.memory.empty()) {
    Words ends = split(*kinds, ",");
    ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
    test.memory = fmt::format("{}", fmt::join(ends, ":"));
  }
}

/// The size is the bandwidth over the message rate, and the bandwidth times the time, as far as rounding lets us tell.
void derive_size(const Test& test, Measurement& measurement) {
  double low = 0;
  double high = 1e18;
  for (const Row& row : test.rows) {
    for (const auto& [us, mib, rate] : {std::tuple{row.average_us, row.average_mib, row.average_rate},
                                        {row.overall_us, row.overall_mib, row.overall_rate}}) {
      if (rate.low == 0) continue;
      const double seconds = counts_round_trips(row) ? 2e-6 : 1e-6;
      low = std::max(low, mib.low * binary_megabyte * std::max(1 / rate.high, us.low * seconds));
      high = std::min(high, mib.high * binary_megabyte * std::min(1 / rate.low, us.high * seconds));
    }
  }
  measurement.sized = low <= high && high - low <= std::max(1.0, low / 10'000);
  if (!measurement.sized) return;
  const auto least = static_cast<std::size_t>(std::ceil(low));
  const auto most = static_cast<std::size_t>(high);
  measurement.figures.size = least == most ? least : std::bit_ceil(least);
  measurement.sized = measurement.figures.size <= most;
  if (measurement.sized && least != most && !test.size) {
    measurement.figures.warnings.push_back(
        fmt::format("the size is not printed: it is the power of two among the {} to {} B that fit", least, most));
  }
}

Case model_of(const Test& test) {
  const auto named = pattern_of(test.name);
  if (!named && !test.latency && !is_ping_pong(test)) {
    test.headings->refuse("the output does not say if it is a latency or a stream; name the test, as in --test tag_bw");
  }
  const Verb verb = has(test.name, "put")                             ? Verb::write
                    : has(test.name, "get")                           ? Verb::read
                    : has(test.name, "add") || has(test.name, "swap") ? Verb::atomic
                                                                      : Verb::send;
  const bool latency = test.latency.value_or(named != Pattern::stream);
  Case one = case_of(verb, latency ? Pattern::one_at_a_time : Pattern::stream, "ucx_perftest/ucx",
                     test.name.empty() ? "ucx_perftest" : "ucx_perftest " + test.name);
  one.memory = test.memory;
  if (latency && test.name.empty() && !is_ping_pong(test)) {
    one.spans = "not printed: half a round trip, or a whole get or atomic";
  }
  const Row& last = test.rows.back();
  one.samples = static_cast<std::uint64_t>(last.iterations.value);
  if (latency) {
    one.metric = "mean_ns";
    one.metrics = {{"mean_ns", last.overall_us.value * microsecond},
                   {percentile_metric(test.percentile), last.percentile_us.value * microsecond}};
    one.warnings.emplace_back("the percentile is of the last 2,048 iterations only");
  } else {
    one.metrics = {{"bytes_per_second", last.overall_mib.value * binary_megabyte},
                   {"messages_per_second", last.overall_rate.value}};
  }
  return one;
}

void close(Test& test, Findings& findings) {
  if (test.rows.empty()) return;
  const Line& last = *test.rows.back().line;
  if (last.text.starts_with("[thread")) last.refuse("no final row; the run was stopped, or the file is cut short");
  const Row& row = test.rows.back();
  if (!last.ended && row.overall_rate.value * row.overall_us.high < 0.2e6) last.refuse("the file is cut short");
  const Invocation invocation = findings.invocation(last, "ucx_perftest");
  add_invocation(invocation, findings.options, test);
  Measurement measurement{&last, model_of(test), true, test.settings};
  derive_size(test, measurement);
  const auto named = pattern_of(test.name);
  const bool other_kind = test.latency && named && *test.latency != (named == Pattern::one_at_a_time);
  const bool other_size =
      test.size && measurement.sized && !is_about(static_cast<double>(measurement.figures.size), *test.size);
  if (test.banner != nullptr && (other_kind || other_size)) test.banner->refuse(misplaced_banner);
  const auto stated = test.size || measurement.sized ? test.size : number(invocation.option({"-s"}).value_or(""));
  if (stated) measurement.figures.size = static_cast<std::size_t>(*stated);
  measurement.sized = measurement.sized || stated;
  findings.measurements.push_back(measurement);
  test.rows.clear();
}

bool is_csv_headings(const Line& line) { return has(line.text, "iterations,") && has(line.text, ",overall_mr"); }
bool is_headings(const Line& line) { return has(line.text, "(usec) | bandwidth (MB/s) |"); }
bool is_banner(const Line& line) { return line.text.starts_with("| API: "); }
bool opens(const Line& line) { return is_banner(line) || is_headings(line) || is_csv_headings(line); }

/// From lines such as "| Data layout: (automatic) |".
void read_banner(const Line& line, Test& test) {
  const Words cells = split(line.text, "|");
  if (!line.text.starts_with("| ") || cells.size() != 1 || !has(cells[0], ": ")) return;
  const std::string name(trim(cells[0].substr(0, cells[0].find(':'))));
  const std::string value(*after(cells[0], ":"));
  if (name == "Message size") {
    test.size = line.figure(value);
    return;
  }
  test.settings[name] = value;
  if (name == "Test") test.name = value;
  if (name == "Send memory") test.memory = value;
  if (name == "Recv memory" && value != test.memory) test.memory += ":" + value;
}

void read_settings(const Line& line, Test& test) {
  read_banner(line, test);
  if (is_banner(line)) test.banner = &line;
  if (is_headings(line)) test.latency = has(line.text, "latency");
  if (is_headings(line) || is_csv_headings(line)) test.headings = &line;
  if (line.text.starts_with("| # iterations |")) {
    test.labels_rows = false;
    if (test.latency == true) test.latency.reset();
  }
  test.csv = test.csv || is_csv_headings(line);
  for (const std::string_view word : split(line.text, ", ")) {
    if (word.ends_with("%ile") || word.ends_with("_percentile_lat")) {
      test.percentile = line.figure(word.substr(0, word.find_first_of("%_")));
    }
  }
}

/// Whether `row` is a later report of the test that the rows so far are of.
bool continues(const Test& test, const Row& row) {
  const Row& last = test.rows.back();
  if (row.iterations.value < last.iterations.value) return false;
  if (test.csv || last.line->text.starts_with("[thread")) return true;
  // In a batch, each test's name is printed in a rule.
  return !test.labels_rows && std::none_of(last.line + 1, row.line, [](const Line& between) {
    return between.text.starts_with('+') && !between.text.starts_with("+Overall");
  });
}

void read(Lines lines, Findings& findings) {
  const std::size_t before = findings.measurements.size();
  Test test;
  for (const Line& line : lines) {
    // Where both sides share a terminal, the server's banner comes between the client's headings and its rows.
    const bool again = is_banner(line) ? test.banner != nullptr : test.headings != nullptr;
    if (opens(line) && (again || !test.rows.empty())) {
      close(test, findings);
      test = {};
    }
    if (const auto row = test.headings != nullptr ? row_of(line, test.csv) : std::nullopt) {
      if (test.csv && !test.headings->text.starts_with("iterations"))
        line.refuse("the output of -b does not say what each test measured; run them apart");
      if (!test.rows.empty() && !continues(test, *row)) {
        line.refuse(
            "a second test under one heading, as from -b, which does not say what each measured; run them apart");
      }
      test.rows.push_back(*row);
    } else {
      if (test.headings != nullptr && has(line.text, "# iterations")) findings.accounted.insert(&line);
      read_settings(line, test);
    }
  }
  // If each server's output follows its client's, the last is left over, and the others were taken for the wrong test.
  const auto banner = std::ranges::find_if(lines, is_banner);
  const bool left_over = test.banner != nullptr && test.headings == nullptr && test.banner != &*banner;
  if (left_over && findings.measurements.size() > before && findings.measurements[before].line < &*banner) {
    banner->refuse(misplaced_banner);
  }
  close(test, findings);
  if (findings.measurements.size() == before) lines.back().refuse("no figures; only the client's output has them");
}

}  // namespace ucx_perftest_output
}  // namespace

const Importer ucx_perftest{"ucx_perftest", ucx_perftest_output::opens, ucx_perftest_output::read};

}  // namespace hetbench::importing
