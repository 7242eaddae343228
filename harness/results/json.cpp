#include <array>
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

void put_figures(Json& object, const Case& one) {
  object["metric"] = one.metric;
  put(object, one.estimate);
  object["rounds"] = one.rounds;
  object["samples"] = one.samples;
  object["metrics"] = Json::object();
  for (const auto& [name, figure] : one.metrics) {
    if (std::isfinite(figure)) object["metrics"][name] = figure;
  }
  for (const auto& [key, text] : {std::pair{"spans", one.spans},
                                  {"transport", one.transport},
                                  {"route", one.route},
                                  {"baseline", one.baseline},
                                  {"floor", one.floor}}) {
    if (!text.empty()) object[key] = text;
  }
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

Json describe(const Case& one) {
  constexpr std::array statuses{"ok", "skipped", "failed"};
  Json object{{"suite", one.suite}, {"via", one.via}, {"size", one.size}};
  if (!one.axis.empty()) object[one.axis] = one.variant;
  object.update({{"memory", one.memory},
                 {"locality", one.locality},
                 {"wait", one.wait},
                 {"touch", one.touch},
                 {"status", statuses.at(static_cast<std::size_t>(one.status))},
                 {"warnings", one.warnings}});
  if (one.status == CaseStatus::ok) {
    put_figures(object, one);
  } else {
    object["reason"] = one.reason;
  }
  return object;
}

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

std::string to_json(const Results& results) {
  Json context = results.context;
  context["pinning"] = results.pinning;
  context["libraries"] = results.libraries;
  context["seed"] = results.seed;
  // A line for each case, for grep and diff: indenting would give a line to every bucket.
  std::string text = R"({"format":"hetbench-results","version":1,"incomplete":)" + dump(results.incomplete) +
                     ",\n\"context\":" + dump(context) + ",\n\"cases\":[";
  for (const Case& one : results.cases) text += (&one == results.cases.data() ? "\n" : ",\n") + dump(describe(one));
  return text + "\n]}\n";
}

}  // namespace hetbench
