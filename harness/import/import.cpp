#include "import/import.hpp"

#include <array>
#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "import/cyclictest.hpp"
#include "import/gbench.hpp"
#include "import/gbench_json.hpp"
#include "import/pooling.hpp"

namespace hetbench {
namespace {

using namespace importing;

/// A row takes some kilobytes once it is a case.
constexpr std::ptrdiff_t most_lines = 500'000;

/// iperf3 is last, since it takes any JSON for its own until it has looked inside.
constexpr std::array importers{&osu, &imb, &perftest, &ucx_perftest, &sockperf, &cyclictest, &iperf3};

bool heads_table(const Line& line) {
  return line.text.starts_with("#bytes ") || line.text.starts_with("# Size ") || has(line.text, "| # iterations |");
}

Findings read_lines(Lines lines, const ImportOptions& options) {
  Findings findings(lines, options);
  const Importer* current = nullptr;
  std::size_t start = 0;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const auto* found =
        std::ranges::find_if(importers, [&](const Importer* one) { return one->recognises(lines[at]); });
    if (found == importers.end() || *found == current) continue;
    if (current != nullptr) current->read(lines.subspan(start, at - start), findings);
    current = *found;
    start = at;
  }
  if (current != nullptr) current->read(lines.subspan(start), findings);
  for (const Line& line : lines) {
    if (heads_table(line) && !findings.accounted.contains(&line)) {
      findings.leave_out({&line, 1}, "the table has no title above it to say what was measured");
    }
  }
  return findings;
}

[[noreturn]] void refuse_whole(const ForeignFile& file, const Findings& findings) {
  if (!findings.notes.empty()) throw UsageError(findings.notes.front() + "; and there is nothing else to import");
  if (has(file.text, "\"hetbench-results\"")) throw UsageError(file.name + ": these are hetbench results already");
  if (has(file.text, " Iterations") && has(file.text, "Benchmark ")) {
    throw UsageError(file.name +
                     ": Google Benchmark's table is rounded; run the program with --benchmark_out=FILE.json");
  }
  if (has(file.text, "name,iterations,real_time,cpu_time,")) {
    throw UsageError(
        file.name +
        ": Google Benchmark's CSV is not read; save JSON, with --benchmark_out=FILE.json --benchmark_out_format=json");
  }
  std::vector<std::string_view> names{"Google Benchmark (JSON)"};
  std::ranges::transform(importers, std::back_inserter(names), &Importer::name);
  throw UsageError(
      fmt::format("{}: no line is the heading of a known tool's output: {}", file.name, fmt::join(names, ", ")));
}

Case complete(const Measurement& measurement, const ImportOptions& options) {
  Case one = measurement.figures;
  if (!measurement.sized) {
    if (!options.size) measurement.line->refuse("the output does not give the message size; name it with --size");
    one.size = *options.size;
  }
  if (one.memory.empty()) one.memory = options.memory.empty() ? "host" : options.memory;
  if (!options.via.empty()) one.via = options.via;
  if (one.metrics.contains("messages_per_second")) {
    one.metrics.emplace("bytes_per_second", one.metrics["messages_per_second"] * static_cast<double>(one.size));
  }
  for (const char* metric : {"bytes_per_second", "p50_ns", "mean_ns"}) {
    if (one.metric.empty() && one.metrics.contains(metric)) one.metric = metric;
  }
  if (one.metric.empty()) measurement.line->refuse("there is no median, mean or bandwidth here");
  if (one.metric == "bytes_per_second" && one.size != 0) {
    one.metrics.emplace("messages_per_second", one.metrics[one.metric] / static_cast<double>(one.size));
  }
  if (one.metrics.contains("p99_ns") && one.samples != 0 &&
      one.samples < (one.metrics.contains("p999_ns") ? 10'000 : 1000)) {
    one.warnings.emplace_back("the highest percentiles have fewer than ten samples beyond them");
  }
  return one;
}

void add_runs(const Findings& findings, std::vector<Run>& runs) {
  const Line* table = nullptr;
  for (const Measurement& measurement : findings.measurements) {
    Case one = complete(measurement, findings.options);
    if (measurement.table == nullptr || measurement.table != table || runs.back().by_size.contains(one.size)) {
      runs.push_back({.place = measurement.line->where(),
                      .settings = {{"tool", one.tool}, {"statistic", one.metric}, {"timing", one.spans}}});
    }
    table = measurement.table;
    runs.back().settings.insert(measurement.settings.begin(), measurement.settings.end());
    runs.back().by_size.emplace(one.size, std::move(one));
  }
}

/// An option fills in what a file leaves open, and never overrules it.
void note_idle_options(const ImportOptions& options, Imported& imported) {
  const auto note_unless = [&](std::string_view option, const auto& taken) {
    if (std::ranges::any_of(imported.results.cases, taken)) return;
    imported.notes.push_back(fmt::format("{} was not used, since the files say it themselves", option));
  };
  if (options.size) note_unless("--size", [&](const Case& one) { return one.size == options.size; });
  if (!options.memory.empty()) note_unless("--memory", [&](const Case& one) { return one.memory == options.memory; });
  if (!options.test.empty()) note_unless("--test", [&](const Case& one) { return one.tool.ends_with(options.test); });
}

}  // namespace

Imported import_files(const std::vector<ForeignFile>& files, const ImportOptions& options) {
  Imported imported;
  std::vector<Run> runs;
  std::vector<const ForeignFile*> of_gbench;
  for (const ForeignFile& file : files) {
    if (find_gbench(file.text) != std::string_view::npos) {
      of_gbench.push_back(&file);
      continue;
    }
    if (std::ranges::count(file.text, '\n') > most_lines) {
      throw UsageError(fmt::format("{}: the file has more lines than the limit of {}", file.name, most_lines));
    }
    const std::vector<Line> lines = lines_of(file.text, file.name);
    const Findings findings =
        is_cyclictest_json(file.text) ? read_cyclictest_json(file, lines, options) : read_lines(lines, options);
    if (findings.measurements.empty()) refuse_whole(file, findings);
    imported.notes.insert(imported.notes.end(), findings.notes.begin(), findings.notes.end());
    add_runs(findings, runs);
  }
  pool(runs, imported);
  if (!of_gbench.empty()) add_gbench_files(of_gbench, options, runs.empty(), imported);
  note_idle_options(options, imported);
  std::set<std::string> tools;
  for (const Case& one : imported.results.cases) tools.insert(one.tool);
  imported.results.context.try_emplace("imported_from", fmt::format("{}", fmt::join(tools, "; ")));
  return imported;
}

}  // namespace hetbench
