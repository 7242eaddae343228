#include <cmath>

#include <nlohmann/json.hpp>

#include "results/resave.hpp"
#include "results/spikes.hpp"

namespace hetbench {
namespace {

using Json = nlohmann::ordered_json;

void put(Json& object, const Estimate& estimate) {
  object["value"] = estimate.value;
  if (estimate.interval) object["interval"] = {estimate.interval->low, estimate.interval->high};
}

/// Those that are not empty.
void put_texts(Json& object, std::initializer_list<std::pair<const char*, std::string_view>> texts) {
  for (const auto& [key, text] : texts) {
    if (!text.empty()) object[key] = text;
  }
}

Json json_of(const Spike& spike, const Case& one) {
  const auto [cause, side] = diagnose(spike, one);
  Json object{{"seconds", std::round(spike.due_ns / 1e3) / 1e6},
              {"time", time_of(spike)},
              {"unix_seconds", std::round(spike.unix_ns / 1e3) / 1e6},
              {"length_ns", std::round(spike.length_ns)},
              {"messages", spike.messages},
              {"cause", cause->name}};
  if (side) object["side"] = *side;
  object["sides"] = spike.sides;
  return object;
}

void put_series(Json& object, const Case& one) {
  for (const TimePoint& point : one.timeline) {
    for (const auto& [key, member] : time_point_keys) object["timeline"][key].push_back(point.*member);
  }
  if (one.metrics.contains("spikes")) object["spikes"] = Json::array();
  for (const Spike& spike : one.spikes) object["spikes"].push_back(json_of(spike, one));
  for (const auto& [first, second, distance, ns] : one.cpu_pairs) {
    Json& pair = object["cpu_pairs"].emplace_back(Json{{"cpus", {first, second}}, {"p50_ns", ns}});
    put_texts(pair, {{"distance", distance}});
  }
}

void put_figures(Json& object, const Case& one) {
  object["metric"] = one.metric;
  if (one.status == CaseStatus::ok) put(object, one.estimate);
  if (!one.rounds.empty()) object["rounds"] = one.rounds;
  if (!one.round_metrics.empty()) object["round_metrics"] = one.round_metrics;
  if (one.tool.empty() || one.samples != 0) object["samples"] = one.samples;
  object["metrics"] = Json::object();
  for (const auto& [name, figure] : one.metrics) {
    if (std::isfinite(figure)) object["metrics"][name] = figure;
  }
  if (!one.counters.empty()) object["counters"] = one.counters;
  put_texts(object, {{"spans", one.spans},
                     {"transport", one.transport},
                     {"route", one.route},
                     {"tool", one.tool},
                     {"baseline", one.baseline},
                     {"floor", one.floor}});
  if (!one.adapters.empty()) object["adapters"] = one.adapters;
  for (const auto& [via, ratio] : one.ratios) put(object["ratios"][via], ratio);
  if (one.variant_ratio) put(object["variant_ratio"], *one.variant_ratio);
  for (const CpuTime& time : one.cpu) {
    object["cpu"].push_back({{"cpu_seconds", time.cpu_seconds},
                             {"wall_seconds", time.wall_seconds},
                             {"queued_seconds", time.queued_seconds}});
  }
  for (const auto& [lower_ns, count] : one.histogram.buckets) {
    object["histogram"]["lower_ns"].push_back(lower_ns);
    object["histogram"]["counts"].push_back(count);
  }
  put_series(object, one);
}

Json json_of(const CaseKey& key) {
  Json object{{"suite", key.suite}, {"via", key.via}, {"size", key.size}};
  put_texts(object, {{"name", key.name}});
  if (!key.axis.empty()) object[key.axis] = key.variant;
  object.update({{"memory", key.memory}, {"wait", key.wait}, {"touch", key.touch}});
  put_texts(object, {{"source", key.source}, {"target", key.target}});
  return object;
}

Json json_of(const Case& one) {
  Json object = json_of(one.key());
  object.update({{"locality", one.locality},
                 {"status", case_status_names.at(static_cast<std::size_t>(one.status))},
                 {"warnings", one.warnings}});
  if (one.status != CaseStatus::ok) object["reason"] = one.reason;
  if (one.has_figures()) put_figures(object, one);
  return object;
}

std::string_view name_of(Verdict verdict) { return verdict_names.at(static_cast<std::size_t>(verdict)); }

Json json_of(const RunIdentity& run) {
  Json object{{"file", run.file}};
  put_texts(object, {{"commit", run.commit}, {"time", run.time}});
  if (!run.labels.empty()) object["labels"] = run.labels;
  return object;
}

Json json_of(const Judgement& judgement) {
  Json object = json_of(judgement.key);
  object["verdict"] = name_of(judgement.verdict);
  put_texts(object, {{"metric", judgement.metric}, {"reason", judgement.reason}});
  if (judgement.reference) object["reference"] = *judgement.reference;
  if (judgement.value) object["value"] = *judgement.value;
  if (judgement.slowdown) put(object["slowdown"], *judgement.slowdown);
  if (judgement.rounds != 0) object["rounds"] = judgement.rounds;
  if (judgement.runs != 0) object["runs"] = judgement.runs;
  put_texts(object, {{"baseline", judgement.baseline}});
  if (judgement.own) put(object["own_slowdown"], *judgement.own);
  if (judgement.relative) put(object["relative_slowdown"], *judgement.relative);
  if (const auto& step = judgement.step) {
    object.update({{"first_bad", json_of(step->first_bad)},
                   {"last_good", json_of(step->last_good)},
                   {"bad_runs", step->bad_runs}});
  }
  return object;
}

Json json_of(const CheckPart& part) {
  return {{"name", part.name},
          {"title", part.title},
          {"verdict", name_of(part.verdict)},
          {"summary", part.summary},
          {"findings", part.findings}};
}

Json json_of(const RuleCheck& check) {
  Json object{{"name", check.name},     {"rule", check.rule},       {"via", check.via},
              {"memory", check.memory}, {"verdict", check.verdict}, {"seconds", check.seconds}};
  put_texts(object, {{"detail", check.detail}});
  return object;
}

Json json_of(const Outlier& outlier) {
  Json object;
  put_texts(object, {{"source", outlier.source}, {"target", outlier.target}, {"reason", outlier.reason}});
  return object;
}

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

template <class Item>
Json json_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const Results& results) {
  Json context = results.context;
  if (!results.labels.empty()) context["labels"] = results.labels;
  context["pinning"] = results.pinning;
  context["libraries"] = results.libraries;
  context["seed"] = results.seed;
  Json document{{"format", "hetbench-results"}, {"version", 1}, {"incomplete", results.incomplete}};
  document["context"] = std::move(context);
  if (!results.hosts.empty()) document["hosts"] = results.hosts;
  if (!results.outliers.empty()) document["outliers"] = json_of(results.outliers);
  if (const auto& check = results.check) {
    document["check"] = {{"verdict", name_of(check->verdict)},
                         {"headline", check->headline},
                         {"explanation", check->explanation},
                         {"parts", json_of(check->parts)}};
  }
  if (const auto& gate = results.gate) {
    document["gate"] = {{"form", gate->form},
                        {"threshold", gate->threshold},
                        {"verdict", name_of(gate->verdict)},
                        {"notes", gate->notes},
                        {"cases", json_of(gate->cases)}};
  }
  if (!results.validation.empty()) document["validation"] = json_of(results.validation);
  document["cases"] = json_of(results.cases);
  return document;
}

/// A line for each item of a list, for grep and diff: indenting would give a line to every bucket.
void append_object(std::string& text, const Json& object) {
  text += '{';
  for (const auto& [key, value] : object.items()) {
    const bool is_list = value.is_array() && key != "notes";
    if (&value != &object.front()) text += is_list || value.is_object() ? ",\n" : ",";
    text += dump(key) + ':';
    if (is_list) {
      text += '[';
      for (const Json& item : value) text += (&item == &value.front() ? "\n" : ",\n") + dump(item);
      text += "\n]";
    } else if (key == "gate" || key == "check") {
      append_object(text, value);
    } else {
      text += dump(value);
    }
  }
  text += '}';
}

std::string text_of(const Json& document) {
  std::string text;
  append_object(text, document);
  return text + '\n';
}

void add_missing_keys(Json& value, const Json& original) {
  if (value.is_array() && original.is_array() && value.size() == original.size()) {
    for (std::size_t at = 0; at < value.size(); ++at) add_missing_keys(value[at], original[at]);
  } else if (value.is_object() && original.is_object()) {
    for (const auto& [key, member] : original.items()) {
      if (const auto [own, added] = value.emplace(key, Json(member)); !added) add_missing_keys(*own, member);
    }
  }
}

}  // namespace

std::string to_json(const Results& results) { return text_of(json_of(results)); }

std::string to_json_keeping_keys(const Results& results, std::string_view original) {
  Json kept = Json::parse(original);
  kept.erase("gate");
  Json document = json_of(results);
  add_missing_keys(document, kept);
  return text_of(document);
}

}  // namespace hetbench
