// cyclictest's summary, histogram and JSON. It times how late a sleeping thread wakes, which is the least that a paced
// message can be late by. So it joins the `jitter` suite. The threads of one run are pooled.
#include "import/cyclictest.hpp"

#include <fmt/format.h>

#include "results/figures.hpp"
#include "results/json_input.hpp"

namespace hetbench::importing {
namespace {

/// In the run's own unit.
struct Thread {
  double cycles = 0, least = 0, mean = 0, most = 0;
};

struct Wakeups {
  std::map<std::string, Thread> threads;
  std::map<double, double> counts;  ///< By latency. Those past the histogram's end are missing.
};

/// Absent unless ten wake-ups lie beyond it, or if it is past the histogram's end.
std::optional<double> percentile(const Wakeups& wakeups, double cycles, double share) {
  double under = 0;
  for (const auto& [latency, count] : wakeups.counts) {
    under += count;
    if (under >= share * cycles && (1 - share) * cycles > 9.999) return latency;
  }
  return {};
}

Measurement measurement_of(const Line& line, const Wakeups& wakeups, double unit, const ImportOptions& options) {
  Thread all{.least = std::numeric_limits<double>::max()};
  for (const auto& [name, thread] : wakeups.threads) {
    if (thread.cycles == 0) continue;
    all = {all.cycles + thread.cycles, std::min(all.least, thread.least), all.mean + thread.mean * thread.cycles,
           std::max(all.most, thread.most)};
  }
  if (all.cycles == 0) line.refuse("cyclictest timed no wake-up");
  Case one{.suite = "jitter",
           .via = "cyclictest/timer",
           .size = options.size.value_or(8),
           .locality = "unknown",
           .wait = "sleep",
           .spans = "a timer's wake-up alone, from when it was due",
           .tool = "cyclictest",
           .samples = static_cast<std::uint64_t>(all.cycles)};
  one.metrics = {{"min_ns", all.least * unit}, {"mean_ns", all.mean / all.cycles * unit}, {"max_ns", all.most * unit}};
  for (const Figure& figure : all_figures) {
    const auto latency = figure.share != 0 ? percentile(wakeups, all.cycles, figure.share) : std::nullopt;
    if (latency) one.metrics[std::string(figure.metric)] = *latency * unit;
  }
  return {&line, one, true, {{"threads", std::to_string(wakeups.threads.size())}}};
}

/// "T: 0 (10620) P: 0 I:1000 C: 300 Min: 59 Act: 67 Avg: 83 Max: 4128"
bool is_summary(const Line& line) {
  return line.text.starts_with("T:") && has(line.text, ") P:") && has(line.text, " I:");
}
bool opens_histogram(const Line& line) { return line.text == "# Histogram"; }
bool is_cyclictest(const Line& line) { return is_summary(line) || opens_histogram(line); }

/// Without -q it prints each thread's line again and again, and the last counts.
Wakeups read_summary(Lines lines, Settings& settings) {
  Wakeups wakeups;
  for (const Line& line : lines) {
    if (!is_summary(line)) continue;
    const auto figure = [&](std::string_view mark) {
      const std::optional<double> found = line.figure_after(mark);
      if (!found) line.refuse("the line is cut short");
      if (!line.ended) line.refuse("its last figure may be cut short; if it is whole, end the file with a newline");
      return *found;
    };
    const double cycles = figure(" C:");
    wakeups.threads[word_after(line.text, "T:")] =
        cycles == 0 ? Thread{} : Thread{cycles, figure(" Min:"), figure(" Avg:"), figure(" Max:")};
    settings.emplace("priority", word_after(line.text, " P:"));
    settings.emplace("interval", word_after(line.text, " I:"));
  }
  return wakeups;
}

Wakeups read_histogram(Lines lines) {
  const auto footer = [&](std::string_view mark) {
    const auto line = std::ranges::find_if(lines, [&](const Line& any) { return any.text.starts_with(mark); });
    if (line == lines.end() || !line->ended) lines.back().refuse("the histogram is cut short");
    std::vector<double> figures;
    for (const std::string_view word : split(*after(line->text, mark))) figures.push_back(line->figure(word));
    return figures;
  };
  const std::vector<double> least = footer("# Min Latencies:");
  const std::vector<double> mean = footer("# Avg Latencies:");
  const std::vector<double> most = footer("# Max Latencies:");
  std::vector<double> cycles = footer("# Histogram Overflows:");
  // With -H, some lines have one more column, for all threads together.
  const std::size_t threads = least.size();
  if (std::min({mean.size(), most.size(), cycles.size()}) < threads)
    lines.back().refuse("a thread's column is missing");

  Wakeups wakeups;
  for (const Line& line : lines.subspan(1)) {
    if (line.text.starts_with('#')) break;
    const Words words = split(line.text);
    if (words.empty()) continue;
    if (words.size() <= threads) line.refuse("a thread's column is missing");
    for (std::size_t thread = 0; thread < threads; ++thread) {
      cycles[thread] += line.figure(words[thread + 1]);
      wakeups.counts[line.figure(words[0])] += line.figure(words[thread + 1]);
    }
  }
  for (std::size_t at = 0; at < threads; ++at) {
    wakeups.threads[std::to_string(at)] = {cycles[at], least[at], mean[at], most[at]};
  }
  return wakeups;
}

/// The text is the same with -N as without.
double unit_of(const Line& line, const Wakeups& wakeups, const Invocation& invocation) {
  if (!invocation.empty()) {
    // Flags may share a dash, as in -qmN. What follows an option with a value is that value.
    const std::string command = invocation.text_without({});
    const auto is_nanoseconds = [](std::string_view word) {
      const std::size_t other = std::min(word.find_first_not_of("MmqRrSsuvx", 1), word.size());
      return word.starts_with("--nsec") || (word.starts_with('-') && word.substr(other).starts_with('N'));
    };
    return std::ranges::any_of(split(*after(command, "cyclictest")), is_nanoseconds) ? 1 : microsecond;
  }
  // No machine wakes a thread within so many nanoseconds.
  const auto is_short = [](const auto& thread) { return thread.second.cycles != 0 && thread.second.least < 200; };
  if (std::ranges::any_of(wakeups.threads, is_short)) return microsecond;
  line.refuse("these may be microseconds or, with -N, nanoseconds; put the command line above them, or use --json");
}

/// A run has a summary, a histogram, or the one and then the other. Its first thread's id tells it from the next.
Lines first_run(Lines lines) {
  std::string first_thread;
  bool has_histogram = false;
  for (const Line& line : lines) {
    const std::string thread = line.text.starts_with("T: 0 (") ? word_after(line.text, "(") : first_thread;
    const bool is_another = has_histogram ? is_cyclictest(line) : !first_thread.empty() && thread != first_thread;
    if (is_another) return lines.first(&line - lines.data());
    first_thread = thread;
    has_histogram = has_histogram || opens_histogram(line);
  }
  return lines;
}

void read(Lines lines, Findings& findings) {
  while (!lines.empty()) {
    const Lines run = first_run(lines);
    const Invocation invocation = findings.invocation(run.front(), "cyclictest");
    Settings settings;
    const auto histogram = std::ranges::find_if(run, opens_histogram);
    const Wakeups wakeups =
        histogram != run.end() ? read_histogram({histogram, run.end()}) : read_summary(run, settings);
    Measurement& measurement = findings.measurements.emplace_back(
        measurement_of(run.front(), wakeups, unit_of(run.front(), wakeups, invocation), findings.options));
    measurement.settings.merge(settings);
    add_command(measurement.settings, invocation, {});
    lines = lines.subspan(run.size());
  }
}

}  // namespace

const Importer cyclictest{"cyclictest", is_cyclictest, read};

bool is_cyclictest_json(std::string_view text) { return has(text, "\"rt_test_version:\""); }

Findings read_cyclictest_json(const ForeignFile& file, Lines lines, const ImportOptions& options) {
  const JsonDocument document(file.text, file.name);
  const JsonNode root = document.root();
  const std::string command = root["cmdline:"].text();
  if (!has(command, "cyclictest")) root["cmdline:"].refuse("of rt-tests, only cyclictest is read");
  Wakeups wakeups;
  for (const JsonNode& thread : root["thread"].members()) {
    wakeups.threads[thread.key()] = {thread["cycles"].figure(), thread["min"].figure(), thread["avg"].figure(),
                                     thread["max"].figure()};
    for (const JsonNode& bucket : thread.members("histogram")) {
      const std::optional<double> latency = number(bucket.key());
      if (!latency) bucket.refuse("the key is not a latency");
      wakeups.counts[*latency] += bucket.figure();
    }
  }
  Findings findings(lines, options);
  const double unit = root["resolution_in_ns"].whole() != 0 ? 1 : microsecond;
  Measurement& measurement = findings.measurements.emplace_back(measurement_of(lines.front(), wakeups, unit, options));
  // The name of the output is all that differs between repeats.
  for (const std::string_view word : split(command)) {
    if (!has(word, "json")) measurement.settings["command"] += fmt::format("{} ", word);
  }
  return findings;
}

}  // namespace hetbench::importing
