// The inverse of json.cpp.
#include <span>

#include <fmt/format.h>

#include "results/json_input.hpp"
#include "results/results.hpp"

namespace hetbench {
namespace {

constexpr std::uint64_t newest_version = 1;

template <class Choice>
Choice read_choice(const JsonNode& node, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, node.text());
  if (found == names.end()) node.refuse(fmt::format("'{:.40}' is not one of {}", node.text(), fmt::join(names, ", ")));
  return static_cast<Choice>(found - names.begin());
}

std::vector<std::string> read_texts(const JsonNode& object, std::string_view key) {
  std::vector<std::string> texts;
  for (const JsonNode& item : object.items(key)) texts.push_back(item.text());
  return texts;
}

/// The members that are text. Any other is read apart, or belongs to a later release.
std::map<std::string, std::string> read_facts(const JsonNode& object, std::string_view key) {
  std::map<std::string, std::string> facts;
  for (const JsonNode& member : object.members(key)) {
    if (member.is_text()) facts[member.key()] = member.text();
  }
  return facts;
}

Estimate read_estimate(const JsonNode& node) {
  Estimate estimate{node["value"].figure()};
  if (const auto interval = node.find("interval")) {
    const std::vector<double> ends = interval->figures();
    if (ends.size() != 2 || ends[0] > ends[1]) interval->refuse("expected two numbers, the lower first");
    estimate.interval = {ends[0], ends[1]};
  }
  return estimate;
}

CaseKey read_key(const JsonNode& node) {
  CaseKey key{.suite = node["suite"].text(),
              .size = node["size"].whole(),
              .via = node["via"].text(),
              .memory = node.text("memory", "host"),
              .wait = node.text("wait", "unknown"),
              .touch = node.flag("touch"),
              .source = node.text("source"),
              .target = node.text("target"),
              .name = node.text("name")};
  for (const char* axis : {"blocks", "targets", "senders", "endpoints", "pairs", "flow"}) {
    if (const auto variant = node.find(axis)) {
      key.axis = axis;
      key.variant = variant->whole();
    }
  }
  return key;
}

void read_histogram(const JsonNode& node, Case& one) {
  const std::vector<double> lower_ns = node["lower_ns"].figures();
  const std::vector<JsonNode> counts = node["counts"].items();
  if (lower_ns.size() != counts.size()) node.refuse("'lower_ns' and 'counts' differ in length");
  if (!std::ranges::is_sorted(lower_ns)) node["lower_ns"].refuse("the buckets are not in rising order");
  Samples& samples = one.histogram;
  for (std::size_t at = 0; at < counts.size(); ++at) {
    if (counts[at].whole() != 0) samples.buckets.push_back({lower_ns[at], counts[at].whole()});
  }
  if (samples.buckets.empty()) return;
  const auto metric = [&](const char* name, double otherwise) {
    return one.metrics.contains(name) ? one.metrics[name] : otherwise;
  };
  samples.min_ns = metric("min_ns", samples.buckets.front().lower_ns);
  samples.max_ns = std::max(samples.min_ns, metric("max_ns", samples.buckets.back().lower_ns));
  samples.sum_ns = metric("mean_ns", 0) * static_cast<double>(count(samples));
}

std::vector<TimePoint> read_timeline(const JsonNode& node) {
  std::vector<TimePoint> points(node["seconds"].items().size());
  for (const auto& [key, member] : time_point_keys) {
    const std::vector<double> figures = node[key].figures();
    if (figures.size() != points.size()) node.refuse(fmt::format("'seconds' and '{}' differ in length", key));
    for (std::size_t at = 0; at < points.size(); ++at) points[at].*member = figures[at];
  }
  return points;
}

Spike read_spike(const JsonNode& node) {
  Spike spike{node["seconds"].figure() * 1e9, node["unix_seconds"].figure() * 1e9, node["length_ns"].figure(),
              node["messages"].whole()};
  for (const JsonNode& side : node.items("sides")) {
    std::map<std::string, double>& counts = spike.sides.emplace_back();
    for (const JsonNode& count : side.members()) counts[count.key()] = count.figure();
  }
  return spike;
}

PairLatency read_pair(const JsonNode& node) {
  constexpr std::uint64_t most_cpus = 1 << 16;
  const std::vector<JsonNode> cpus = node["cpus"].items();
  if (cpus.size() != 2 || std::max(cpus[0].whole(), cpus[1].whole()) >= most_cpus)
    node["cpus"].refuse("expected the numbers of two CPUs");
  return {static_cast<int>(cpus[0].whole()), static_cast<int>(cpus[1].whole()), node.text("distance"),
          node["p50_ns"].figure()};
}

void read_figures(const JsonNode& node, Case& one) {
  one.metric = node["metric"].text();
  one.estimate = one.status == CaseStatus::ok ? read_estimate(node) : Estimate{node["metrics"][one.metric].figure()};
  if (const auto rounds = node.find("rounds")) one.rounds = rounds->figures();
  for (const JsonNode& metric : node.members("round_metrics")) one.round_metrics[metric.key()] = metric.figures();
  if (const auto samples = node.find("samples")) one.samples = samples->whole();
  for (const JsonNode& metric : node.members("metrics")) one.metrics[metric.key()] = metric.figure();
  one.metrics.emplace(one.metric, one.estimate.value);
  for (const JsonNode& counter : node.members("counters")) one.counters[counter.key()] = counter.number();
  one.spans = node.text("spans");
  one.transport = node.text("transport");
  one.route = node.text("route");
  one.adapters = read_texts(node, "adapters");
  one.tool = node.text("tool");
  for (const JsonNode& ratio : node.members("ratios")) one.ratios[ratio.key()] = read_estimate(ratio);
  for (const auto& [key, via] : {std::pair{"baseline", &one.baseline}, {"floor", &one.floor}}) {
    *via = node.text(key);
    if (!via->empty() && !one.ratios.contains(*via)) node[key].refuse("'ratios' does not have this contender");
  }
  if (const auto ratio = node.find("variant_ratio")) one.variant_ratio = read_estimate(*ratio);
  for (const JsonNode& time : node.items("cpu")) {
    one.cpu.push_back({time["cpu_seconds"].figure(), time["wall_seconds"].figure(), time["queued_seconds"].figure()});
  }
  if (const auto histogram = node.find("histogram")) read_histogram(*histogram, one);
  for (const JsonNode& spike : node.items("spikes")) one.spikes.push_back(read_spike(spike));
  for (const JsonNode& pair : node.items("cpu_pairs")) one.cpu_pairs.push_back(read_pair(pair));
}

Case read_case(const JsonNode& node) {
  const CaseKey key = read_key(node);
  Case one{.suite = key.suite,
           .via = key.via,
           .size = key.size,
           .axis = key.axis,
           .variant = key.variant,
           .memory = key.memory,
           .locality = node.text("locality", "unknown"),
           .wait = key.wait,
           .touch = key.touch,
           .source = key.source,
           .target = key.target,
           .name = key.name,
           .status = read_choice<CaseStatus>(node["status"], case_status_names),
           .reason = node.text("reason"),
           .warnings = read_texts(node, "warnings")};
  if (const auto timeline = node.find("timeline")) one.timeline = read_timeline(*timeline);
  if (one.has_figures()) read_figures(node, one);
  return one;
}

RunIdentity read_identity(const JsonNode& node) {
  return {node["file"].text(), node.text("commit"), node.text("time"), read_facts(node, "labels")};
}

Judgement read_judgement(const JsonNode& node) {
  Judgement judgement{.key = read_key(node),
                      .metric = node.text("metric"),
                      .verdict = read_choice<Verdict>(node["verdict"], verdict_names),
                      .reason = node.text("reason")};
  if (const auto reference = node.find("reference")) judgement.reference = reference->figure();
  if (const auto value = node.find("value")) judgement.value = value->figure();
  if (const auto slowdown = node.find("slowdown")) judgement.slowdown = read_estimate(*slowdown);
  if (const auto rounds = node.find("rounds")) judgement.rounds = rounds->whole();
  if (const auto runs = node.find("runs")) judgement.runs = runs->whole();
  if (const auto own = node.find("own_slowdown")) judgement.own = read_estimate(*own);
  if (const auto relative = node.find("relative_slowdown")) judgement.relative = read_estimate(*relative);
  judgement.baseline = node.text("baseline");
  if (const auto first_bad = node.find("first_bad")) {
    judgement.step = {read_identity(*first_bad), read_identity(node["last_good"]), node["bad_runs"].whole()};
  }
  return judgement;
}

Check read_check(const JsonNode& node) {
  Check check{.verdict = read_choice<Verdict>(node["verdict"], verdict_names),
              .headline = node["headline"].text(),
              .explanation = node.text("explanation")};
  for (const JsonNode& part : node["parts"].items()) {
    check.parts.push_back({part["name"].text(), part["title"].text(),
                           read_choice<Verdict>(part["verdict"], verdict_names), part.text("summary"),
                           read_texts(part, "findings")});
  }
  return check;
}

Gate read_gate(const JsonNode& node) {
  Gate gate{.form = node["form"].text(),
            .threshold = node["threshold"].figure(),
            .verdict = read_choice<Verdict>(node["verdict"], verdict_names),
            .notes = read_texts(node, "notes")};
  for (const JsonNode& item : node["cases"].items()) gate.cases.push_back(read_judgement(item));
  return gate;
}

void read_context(const JsonNode& root, Results& results) {
  results.context = read_facts(root, "context");
  const JsonNode context = root["context"];
  // Before `labels` meant anything, a user may have added that key in any form.
  if (const auto labels = context.find("labels"); labels && labels->is_object())
    results.labels = read_facts(context, "labels");
  results.libraries = read_facts(context, "libraries");
  for (const JsonNode& cpu : context.items("pinning")) results.pinning.push_back(static_cast<int>(cpu.whole()));
  if (const auto seed = context.find("seed")) results.seed = seed->whole();
  for (const JsonNode& host : root.members("hosts")) results.hosts[host.key()] = read_facts(root["hosts"], host.key());
}

}  // namespace

Results parse_results(std::string_view text, const std::string& file) {
  const JsonDocument document(text, file);
  const JsonNode root = document.root();
  const auto format = root.is_object() ? root.find("format") : std::nullopt;
  if (!format || !format->is_text() || format->text() != "hetbench-results") {
    root.refuse("not hetbench results: 'format' is not \"hetbench-results\". For other tools, see hetbench import");
  }
  if (const std::uint64_t version = root["version"].whole(); version == 0 || version > newest_version) {
    root["version"].refuse(fmt::format("the results are of version {}, and this hetbench reads version {}{}", version,
                                       newest_version, version == 0 ? "" : "; use a newer hetbench"));
  }
  Results results{.incomplete = root.flag("incomplete")};
  read_context(root, results);
  for (const JsonNode& item : root["cases"].items()) results.cases.push_back(read_case(item));
  if (const auto check = root.find("check"); check && check->is_object() && check->find("parts"))
    results.check = read_check(*check);
  if (const auto gate = root.find("gate")) results.gate = read_gate(*gate);
  for (const JsonNode& item : root.items("validation")) {
    results.validation.push_back({item["name"].text(), item["rule"].text(), item["via"].text(), item["memory"].text(),
                                  item["verdict"].text(), item.text("detail"), item["seconds"].figure()});
  }
  for (const JsonNode& item : root.items("outliers")) {
    results.outliers.push_back({item["source"].text(), item.text("target"), item.text("reason")});
  }
  return results;
}

Results read_results(const std::filesystem::path& path) {
  return parse_results(read_input(path, most_mebibytes_of_results), path.string());
}

}  // namespace hetbench
