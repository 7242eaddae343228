#include "import/import.hpp"

#include <array>
#include <set>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "import/importer.hpp"

namespace hetbench {
namespace {

using namespace importing;

/// A row takes some kilobytes once it is a case.
constexpr std::ptrdiff_t most_lines = 500'000;

/// iperf3 is last, since it takes any JSON for its own until it has looked inside.
constexpr std::array importers{&osu, &imb, &perftest, &ucx_perftest, &sockperf, &iperf3};

Findings read_lines(Lines lines) {
  Findings findings;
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
  return findings;
}

[[noreturn]] void refuse_whole(const ForeignFile& file, const Findings& findings) {
  if (!findings.notes.empty()) throw UsageError(findings.notes.front() + "; and there is nothing else to import");
  if (has(file.text, "\"hetbench-results\"")) throw UsageError(file.name + ": these are hetbench results already");
  std::vector<std::string_view> names;
  std::ranges::transform(importers, std::back_inserter(names), &Importer::name);
  throw UsageError(
      fmt::format("{}: no line is the heading of a known tool's output: {}", file.name, fmt::join(names, ", ")));
}

Case complete(const Reading& reading, const ImportOptions& options) {
  Case one = reading.figures;
  if (!reading.sized) {
    if (!options.size) reading.line->refuse("the output does not give the message size; name it with --size");
    one.size = *options.size;
  }
  if (!options.via.empty()) one.via = options.via;
  if (one.metrics.contains("messages_per_second")) {
    one.metrics.emplace("bytes_per_second", one.metrics["messages_per_second"] * static_cast<double>(one.size));
  }
  for (const char* metric : {"bytes_per_second", "p50_ns", "mean_ns"}) {
    if (one.metric.empty() && one.metrics.contains(metric)) one.metric = metric;
  }
  if (one.metric.empty()) reading.line->refuse("there is no median, mean or bandwidth here");
  if (one.metric == "bytes_per_second" && one.size != 0) {
    one.metrics.emplace("messages_per_second", one.metrics[one.metric] / static_cast<double>(one.size));
  }
  if (one.metrics.contains("p99_ns") && one.samples != 0 &&
      one.samples < (one.metrics.contains("p999_ns") ? 10'000 : 1000)) {
    one.warnings.emplace_back("the highest percentiles have fewer than ten samples beyond them");
  }
  return one;
}

/// Percentiles of several runs cannot be pooled, so the other figures are those of the middle run.
Case merge(std::vector<Case> runs) {
  std::vector<double> rounds;
  rounds.reserve(runs.size());
  for (const Case& run : runs) rounds.push_back(run.metrics.at(run.metric));
  const auto failed = std::ranges::find(runs, CaseStatus::failed, &Case::status);
  if (failed != runs.end()) return *failed;
  std::ranges::sort(runs, {}, [](const Case& run) { return run.metrics.at(run.metric); });
  Case one = runs[runs.size() / 2];
  one.estimate = median_of(rounds);
  one.metrics[one.metric] = one.estimate.value;
  one.rounds = std::move(rounds);
  if (runs.size() > 1) {
    one.warnings.emplace_back("the value is the median of several runs, and the other figures are of the middle one");
  }
  return one;
}

}  // namespace

Imported import_files(const std::vector<ForeignFile>& files, const ImportOptions& options) {
  Imported imported;
  // What was measured and how, and then the runs of it.
  using Method = std::tuple<std::string, std::string, std::string, std::string>;
  std::map<std::string, std::map<Method, std::string>> names;
  std::map<CaseKey, std::vector<Case>> runs;
  std::set<std::string> tools;
  for (const ForeignFile& file : files) {
    if (std::ranges::count(file.text, '\n') > most_lines) {
      throw UsageError(fmt::format("{}: the file has more lines than the limit of {}", file.name, most_lines));
    }
    const std::vector<Line> lines = lines_of(file.text, file.name);
    const Findings findings = read_lines(lines);
    if (findings.readings.empty()) refuse_whole(file, findings);
    imported.notes.insert(imported.notes.end(), findings.notes.begin(), findings.notes.end());
    for (const Reading& reading : findings.readings) {
      Case one = complete(reading, options);
      // Unlike measurements under one name are kept apart.
      auto& methods = names[fmt::format("{} {} {} {}", one.via, one.suite, one.variant, one.memory)];
      const auto [named, fresh] = methods.emplace(Method{one.tool, one.metric, one.transport, one.spans}, one.via);
      if (fresh && methods.size() > 1) {
        named->second += fmt::format("#{}", methods.size());
        imported.notes.push_back(
            reading.line->about(fmt::format("named {}, since another tool, version, device or peer has given {} for {}",
                                            named->second, one.suite, one.via)));
      }
      one.via = named->second;
      tools.insert(one.tool);
      runs[one.key()].push_back(std::move(one));
    }
  }
  for (auto& [key, cases] : runs) imported.results.cases.push_back(merge(std::move(cases)));
  imported.results.context["imported_from"] = fmt::format("{}", fmt::join(tools, "; "));
  return imported;
}

}  // namespace hetbench
