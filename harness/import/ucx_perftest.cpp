// ucx_perftest, as a table or from -v. Its MB is 2^20 bytes. Only the server prints the test's name and size.
#include <array>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include "import/importer.hpp"

namespace hetbench::importing {
namespace {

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
  std::string name, memory = "host";
  std::optional<double> size;
  std::optional<bool> latency;
  double percentile = 50;
  bool csv = false;
  const Line* headings = nullptr;
  std::vector<Row> rows;
};

/// The size is the bandwidth over the message rate, and the bandwidth times the time, as far as rounding lets us tell.
void derive_size(const Test& test, Reading& reading) {
  double low = 0;
  double high = 1e18;
  for (const Row& row : test.rows) {
    for (const auto& [us, mib, rate] : {std::tuple{row.average_us, row.average_mib, row.average_rate},
                                        {row.overall_us, row.overall_mib, row.overall_rate}}) {
      if (rate.low == 0) continue;
      low = std::max(low, mib.low * binary_megabyte * std::max(1 / rate.high, us.low / 1e6));
      high = std::min(high, mib.high * binary_megabyte * std::min(1 / rate.low, us.high / 1e6));
    }
  }
  reading.sized = low <= high && high - low <= std::max(1.0, low / 10'000);
  if (!reading.sized) return;
  const auto least = static_cast<std::size_t>(std::ceil(low));
  const auto most = static_cast<std::size_t>(high);
  reading.figures.size = least == most ? least : std::bit_ceil(least);
  reading.sized = reading.figures.size <= most;
  if (reading.sized && least != most) {
    reading.figures.warnings.push_back(
        fmt::format("the size is not printed: it is the power of two among the {} to {} B that fit", least, most));
  }
}

Case model_of(const Test& test) {
  if (!test.latency && test.name.empty()) {
    test.headings->refuse("this does not say if it is a latency or a stream; add the server's output, or leave out -v");
  }
  const Verb verb = test.name.starts_with("put")      ? Verb::write
                    : test.name.starts_with("get")    ? Verb::read
                    : test.name.starts_with("atomic") ? Verb::atomic
                                                      : Verb::send;
  const bool latency = test.latency.value_or(has(test.name, "latency"));
  Case one = case_of(verb, latency ? Pattern::one_at_a_time : Pattern::stream, "ucx_perftest/ucx",
                     test.name.empty() ? "ucx_perftest" : "ucx_perftest " + test.name);
  one.memory = test.memory;
  if (latency && test.name.empty()) one.spans = "not printed: half a round trip, or a whole get or atomic";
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
  Reading reading{&last, model_of(test)};
  if (test.size) {
    reading.figures.size = static_cast<std::size_t>(*test.size);
  } else {
    derive_size(test, reading);
  }
  findings.readings.push_back(reading);
  test.rows.clear();
}

bool is_csv_headings(const Line& line) { return has(line.text, "iterations,") && has(line.text, ",overall_mr"); }
bool is_headings(const Line& line) { return has(line.text, "(usec) | bandwidth (MB/s) |"); }
bool is_banner(const Line& line) { return line.text.starts_with("| API: "); }
bool opens(const Line& line) { return is_banner(line) || is_headings(line) || is_csv_headings(line); }

void read_settings(const Line& line, Test& test) {
  const auto setting = [&](std::string_view name) {
    const auto rest = after(line.text, name);
    return rest ? std::optional(std::string(rest->substr(0, rest->find(" |")))) : std::nullopt;
  };
  if (const auto name = setting("| Test:")) test.name = *name;
  if (const auto kind = setting("| Send memory:")) test.memory = *kind;
  if (const auto kind = setting("| Recv memory:"); kind && *kind != test.memory) test.memory += ":" + *kind;
  if (const auto size = line.figure_after("| Message size:")) test.size = size;
  if (is_headings(line)) test.latency = has(line.text, "latency");
  if (is_headings(line) || is_csv_headings(line)) test.headings = &line;
  test.csv = test.csv || is_csv_headings(line);
  for (const std::string_view word : split(line.text, ", ")) {
    if (word.ends_with("%ile") || word.ends_with("_percentile_lat")) {
      test.percentile = line.figure(word.substr(0, word.find_first_of("%_")));
    }
  }
}

void read(Lines lines, Findings& findings) {
  const std::size_t before = findings.readings.size();
  Test test;
  for (const Line& line : lines) {
    if (is_banner(line) || (opens(line) && test.headings != nullptr)) {
      close(test, findings);
      test = {};
    }
    if (const auto row = test.headings != nullptr ? row_of(line, test.csv) : std::nullopt) {
      if (test.csv && !test.headings->text.starts_with("iterations"))
        line.refuse("the output of -b does not say what each test measured; run them apart");
      const bool after_final = !test.rows.empty() && !test.rows.back().line->text.starts_with("[thread") && !test.csv;
      if (after_final || (!test.rows.empty() && row->iterations.value < test.rows.back().iterations.value)) {
        line.refuse(
            "a second test under one heading, as from -b, which does not say what each measured; run them apart");
      }
      test.rows.push_back(*row);
    } else {
      read_settings(line, test);
    }
  }
  close(test, findings);
  if (findings.readings.size() == before) lines.back().refuse("no figures; only the client's output has them");
}

}  // namespace

const Importer ucx_perftest{"ucx_perftest", opens, read};

}  // namespace hetbench::importing
