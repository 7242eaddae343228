#include <cmath>

#include <nlohmann/json.hpp>

#include "results/results.hpp"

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

void put_figures(Json& object, const Case& one) {
  object["metric"] = one.metric;
  put(object, one.estimate);
  if (!one.rounds.empty()) object["rounds"] = one.rounds;
  if (!one.round_metrics.empty()) object["round_metrics"] = one.round_metrics;
  if (one.tool.empty() || one.samples != 0) object["samples"] = one.samples;
  object["metrics"] = Json::object();
  for (const auto& [name, figure] : one.metrics) {
    if (std::isfinite(figure)) object["metrics"][name] = figure;
  }
  put_texts(object, {{"spans", one.spans},
                     {"transport", one.transport},
                     {"route", one.route},
                     {"tool", one.tool},
                     {"baseline", one.baseline},
                     {"floor", one.floor}});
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
}

Json describe(const CaseKey& key) {
  Json object{{"suite", key.suite}, {"via", key.via}, {"size", key.size}};
  if (!key.axis.empty()) object[key.axis] = key.variant;
  object.update({{"memory", key.memory}, {"wait", key.wait}, {"touch", key.touch}});
  put_texts(object, {{"source", key.source}, {"target", key.target}});
  return object;
}

Json describe(const Case& one) {
  Json object = describe(one.key());
  object.update({{"locality", one.locality},
                 {"status", case_status_names.at(static_cast<std::size_t>(one.status))},
                 {"warnings", one.warnings}});
  if (one.status == CaseStatus::ok) {
    put_figures(object, one);
  } else {
    object["reason"] = one.reason;
  }
  return object;
}

Json describe(const Judgement& judgement) {
  Json object = describe(judgement.key);
  object["verdict"] = verdict_names.at(static_cast<std::size_t>(judgement.verdict));
  put_texts(object, {{"metric", judgement.metric}, {"reason", judgement.reason}});
  if (judgement.reference) object["reference"] = *judgement.reference;
  if (judgement.value) object["value"] = *judgement.value;
  if (judgement.slowdown) put(object["slowdown"], *judgement.slowdown);
  if (judgement.rounds != 0) object["rounds"] = judgement.rounds;
  return object;
}

Json describe(const RuleCheck& check) {
  Json object{{"name", check.name},     {"rule", check.rule},       {"via", check.via},
              {"memory", check.memory}, {"verdict", check.verdict}, {"seconds", check.seconds}};
  put_texts(object, {{"detail", check.detail}});
  return object;
}

Json describe(const Outlier& outlier) {
  Json object;
  put_texts(object, {{"source", outlier.source}, {"target", outlier.target}, {"reason", outlier.reason}});
  return object;
}

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// A line for each item, for grep and diff: indenting would give a line to every bucket.
template <class Item>
void append_list(std::string& text, std::string_view key, const std::vector<Item>& items) {
  text += ",\n" + dump(key) + ":[";
  for (const Item& item : items) text += (&item == items.data() ? "\n" : ",\n") + dump(describe(item));
  text += "\n]";
}

void append_gate(std::string& text, const Gate& gate) {
  text += ",\n\"gate\":" + dump({{"form", gate.form},
                                 {"threshold", gate.threshold},
                                 {"verdict", verdict_names.at(static_cast<std::size_t>(gate.verdict))},
                                 {"notes", gate.notes}});
  text.pop_back();  // Opens the object again.
  append_list(text, "cases", gate.cases);
  text += '}';
}

}  // namespace

std::string to_json(const Results& results) {
  Json context = results.context;
  context["pinning"] = results.pinning;
  context["libraries"] = results.libraries;
  context["seed"] = results.seed;
  std::string text = R"({"format":"hetbench-results","version":1,"incomplete":)" + dump(results.incomplete) +
                     ",\n\"context\":" + dump(context);
  if (!results.hosts.empty()) text += ",\n\"hosts\":" + dump(results.hosts);
  if (!results.outliers.empty()) append_list(text, "outliers", results.outliers);
  if (results.gate) append_gate(text, *results.gate);
  if (!results.validation.empty()) append_list(text, "validation", results.validation);
  append_list(text, "cases", results.cases);
  return text + "}\n";
}

}  // namespace hetbench
