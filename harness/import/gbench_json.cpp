#include "import/gbench_json.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "results/json_input.hpp"
#include "results/named_case.hpp"
#include "results/timestamp.hpp"

namespace hetbench {
namespace {

constexpr std::string_view white_space = " \t\r\n";

/// Counters are written after the library's own keys. One that repeats such a key gets this before its name.
constexpr std::string_view repeated_key = "counter:";

const std::set<std::string, std::less<>> keys_of_a_run{"family_index", "per_family_instance_index",
                                                       "repetitions",  "repetition_index",
                                                       "threads",      "iterations",
                                                       "real_time",    "cpu_time"};

const std::set<std::string, std::less<>> keys_of_the_context{
    "date", "host_name", "executable", "library_version", "library_build_type", "json_schema_version"};

/// Takes the string that `text` begins with, and returns what stood between its quotes, fit for JSON.
std::string take_string(std::string_view& text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  std::string content;
  std::string_view rest = text.substr(1, end - 1);
  text.remove_prefix(std::min(end + 1, text.size()));
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  while (!rest.empty()) {
    const std::size_t foreign = std::ranges::find_if(rest, is_ascii) - rest.begin();
    for (const char letter : valid_utf8(rest.substr(0, foreign))) content.append(letter == '\\' ? 2 : 1, letter);
    if (foreign == 0) content += rest[0] < ' ' ? fmt::format("\\u{:04x}", int{rest[0]}) : std::string(1, rest[0]);
    rest.remove_prefix(std::max<std::size_t>(foreign, 1));
  }
  return content;
}

/// Takes the object that `text` begins with, and returns it as strict JSON. Lines keep their numbers.
std::string take_strict_json(std::string_view& text) {
  std::string json;
  std::vector<std::set<std::string>> keys;  // Of each object that is open.
  do {
    constexpr std::array<std::string_view, 4> not_numbers{"NaN", "-NaN", "Infinity", "-Infinity"};
    const auto* word = std::ranges::find_if(not_numbers, [&](std::string_view one) { return text.starts_with(one); });
    if (word != not_numbers.end()) {
      json += "null";
      text.remove_prefix(word->size());
    } else if (text[0] == '"') {
      const std::string content = take_string(text);
      const bool repeated = text.starts_with(':') && !keys.back().insert(content).second;
      json += fmt::format("\"{}{}\"", repeated ? repeated_key : "", content);
    } else {
      if (text[0] == '{') keys.emplace_back();
      if (text[0] == '}') keys.pop_back();
      json += text[0];
      text.remove_prefix(1);
    }
  } while (!text.empty() && !keys.empty() && keys.size() <= JsonDocument::deepest);
  return json;
}

double nanoseconds_in(const JsonNode& unit) {
  for (const auto& [name, factor] : {std::pair{"ns", 1.0}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}}) {
    if (unit.text() == name) return factor;
  }
  unit.refuse(fmt::format("'{:.40}' is not one of ns, us, ms, s", unit.text()));
}

std::uint64_t whole_or(const JsonNode& node, std::string_view key, std::uint64_t otherwise) {
  const auto member = node.find(key);
  return member ? member->whole() : otherwise;
}

/// A counter may have the name of a key that the library wrote none of, and is then a number.
std::optional<JsonNode> find_own(const JsonNode& node, std::string_view key) {
  const auto member = node.find(key);
  return member && !member->is_number() ? member : std::nullopt;
}

void read_status(const JsonNode& node, GbenchRun& run) {
  for (const auto& [flag, message, status] : {std::tuple{"skipped", "skip_message", CaseStatus::skipped},
                                              {"error_occurred", "error_message", CaseStatus::failed}}) {
    if (!find_own(node, flag) || !node.flag(flag)) continue;
    run.status = status;
    run.reason = node.text(message).empty() ? "the benchmark gave no reason" : node.text(message);
  }
}

void read_times(const JsonNode& node, GbenchRun& run) {
  const double unit = nanoseconds_in(node["time_unit"]);
  const auto time = [&](std::string_view key) {
    const auto member = node.find(key);
    const double ns = member ? member->number() * unit : -1;
    return std::isfinite(ns) && ns >= 0 ? std::optional(ns) : std::nullopt;
  };
  run.real_ns = time("real_time").value_or(0);
  run.cpu_ns = time("cpu_time").value_or(0);
  if (time("real_time")) return;
  run.status = CaseStatus::failed;
  run.reason = "its time is negative, or not a number";
}

GbenchRun read_run(const JsonNode& node) {
  GbenchRun run{.name = node.find("run_name") ? node["run_name"].text() : node["name"].text(),
                .family_index = whole_or(node, "family_index", 0),
                .instance_index = whole_or(node, "per_family_instance_index", 0),
                .aggregate = node.text("run_type") == "aggregate" ? node.text("aggregate_name", "unnamed") : "",
                .iterations = whole_or(node, "iterations", 0),
                .threads = whole_or(node, "threads", 1)};
  read_status(node, run);
  const bool timed = run.aggregate.empty() || run.aggregate == "mean" || run.aggregate == "median";
  if (!timed || run.status != CaseStatus::ok) return run;
  read_times(node, run);
  for (const JsonNode& member : node.members()) {
    std::string name = member.key();
    if (!member.is_number() || keys_of_a_run.contains(name)) continue;
    if (name.starts_with(repeated_key)) name.erase(0, repeated_key.size());
    run.counters[name] = member.number();
  }
  return run;
}

void read_context(const JsonNode& node, GbenchOutput& output) {
  std::vector<std::string> caches;
  for (const JsonNode& cache : node.items("caches")) {
    caches.push_back(
        fmt::format("L{} {} {} KiB", cache["level"].whole(), cache["type"].text(), cache["size"].whole() / 1024));
  }
  const std::optional<std::time_t> time = parse_timestamp(node.text("date"));
  const std::string version = node.text("library_version");
  output.context = {{"time", time ? format_timestamp(*time) : ""},
                    {"host", node.text("host_name")},
                    {"executable", node.text("executable")},
                    {"caches", fmt::format("{}", fmt::join(caches, ", "))},
                    {"imported_from", version.empty() ? "Google Benchmark" : "Google Benchmark " + version}};
  std::erase_if(output.context, [](const auto& fact) { return fact.second.empty(); });
  output.cpu_scaling = find_own(node, "cpu_scaling_enabled") && node.flag("cpu_scaling_enabled");
  for (const JsonNode& member : node.members()) {
    if (member.is_text() && !keys_of_the_context.contains(member.key())) output.labels[member.key()] = member.text();
  }
}

using Runs = std::vector<const GbenchRun*>;

/// The repetitions; or, where only aggregates were reported, the median or else the mean.
Runs figures_among(const Runs& runs) {
  for (const std::string_view aggregate : {"", "median", "mean"}) {
    Runs chosen;
    std::ranges::copy_if(runs, std::back_inserter(chosen),
                         [&](const GbenchRun* run) { return run->aggregate == aggregate; });
    if (!chosen.empty()) return chosen;
  }
  return {};
}

void add_figures(Case& one, const Runs& runs) {
  std::vector<double> real;
  std::vector<double> cpu;
  std::map<std::string, std::vector<double>> counters;
  for (const GbenchRun* run : runs) {
    real.push_back(run->real_ns);
    cpu.push_back(run->cpu_ns);
    if (run->aggregate.empty()) one.samples += run->iterations;
    for (const auto& [name, count] : run->counters) counters[name].push_back(count);
  }
  set_rounds(one, std::move(real));
  one.metrics["cpu_ns"] = median(cpu);
  for (const auto& [name, counts] : counters) one.counters[name] = median(counts);
  if (!runs[0]->aggregate.empty()) {
    one.warnings.push_back(fmt::format("only the {} of the repetitions was saved", runs[0]->aggregate));
  }
}

Case case_of(const std::string& name, Runs runs) {
  Case one = gbench_case(name);
  auto spoiled = std::ranges::find(runs, CaseStatus::failed, &GbenchRun::status);
  if (spoiled == runs.end() && std::ranges::count(runs, CaseStatus::ok, &GbenchRun::status) == 0)
    spoiled = runs.begin();
  if (spoiled != runs.end()) {
    one.status = (*spoiled)->status;
    one.reason = (*spoiled)->reason;
    return one;
  }
  if (std::erase_if(runs, [](const GbenchRun* run) { return run->status != CaseStatus::ok; }) != 0) {
    one.warnings.emplace_back("some of its repetitions were skipped");
  }
  add_figures(one, runs);
  return one;
}

}  // namespace

std::size_t find_gbench(std::string_view text) {
  // A tool that sorts the keys puts the benchmarks first.
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    const std::string_view rest = text.substr(std::min(text.find_first_not_of(white_space, at + 1), text.size()));
    if (rest.starts_with("\"context\"") || rest.starts_with("\"benchmarks\"")) {
      return rest.find("\"benchmarks\"") != std::string_view::npos ||
                     rest.find("\"num_cpus\"") != std::string_view::npos
                 ? at
                 : std::string_view::npos;
    }
  }
  return std::string_view::npos;
}

GbenchOutput take_gbench(std::string_view& text, const std::string& file) {
  const std::size_t start = find_gbench(text);
  if (start == std::string_view::npos) throw UsageError(file + ": this is not the JSON of Google Benchmark");
  const std::string lines_above(std::ranges::count(text.substr(0, start), '\n'), '\n');
  text.remove_prefix(start);
  const JsonDocument document(lines_above + take_strict_json(text), file);
  GbenchOutput output;
  if (const auto context = document.root().find("context")) read_context(*context, output);
  for (const JsonNode& item : document.root()["benchmarks"].items()) output.runs.push_back(read_run(item));
  return output;
}

std::vector<Case> cases_of(const std::vector<GbenchRun>& runs) {
  // Repetitions may be interleaved at random, so the indices give the order.
  std::map<std::tuple<std::size_t, std::size_t, std::string>, Runs> benchmarks;
  for (const GbenchRun& run : runs) benchmarks[{run.family_index, run.instance_index, run.name}].push_back(&run);
  std::vector<Case> cases;
  std::map<std::string, int> uses;
  for (const auto& [place, entries] : benchmarks) {
    const Runs figures = figures_among(entries);
    if (figures.empty()) continue;  // A family's complexity has a name of its own, and no time.
    std::string name = figures[0]->name;
    while (++uses[name] > 1) name += fmt::format(" #{}", uses[name]);
    cases.push_back(case_of(name, figures));
  }
  return cases;
}

}  // namespace hetbench
