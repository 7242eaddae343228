#include "export/gauges.hpp"

#include <fmt/format.h>

#include "export/setups.hpp"
#include "results/any_link.hpp"
#include "results/format.hpp"
#include "results/headline.hpp"
#include "results/named_case.hpp"
#include "results/spikes.hpp"

namespace hetbench::metrics {
namespace {

constexpr Gauge latency{"hetbench_latency_seconds", "The time of one operation, by statistic."};
constexpr Gauge latency_interval{"hetbench_latency_interval_seconds", "The 95% interval of a case's main time."};
constexpr Gauge data_rate{"hetbench_throughput_bytes_per_second", "The data rate of a stream."};
constexpr Gauge data_rate_interval{"hetbench_throughput_interval_bytes_per_second", "The 95% interval of a data rate."};
constexpr Gauge message_rate{"hetbench_throughput_messages_per_second", "The message rate of a stream."};
constexpr Gauge offered_rate{"hetbench_offered_messages_per_second", "The rate that was asked for."};
constexpr Gauge achieved_rate{"hetbench_achieved_messages_per_second", "The rate at which messages were sent."};
constexpr Gauge offered{"hetbench_offered_messages", "Messages that were due."};
constexpr Gauge late{"hetbench_late_messages", "Messages that missed the deadline."};
constexpr Gauge lost{"hetbench_lost_messages", "Messages that an unreliable contender lost."};
constexpr Gauge deadline{"hetbench_deadline_seconds", "The time past which a message is late."};
constexpr Gauge spikes{"hetbench_spikes", "Runs of round trips that took longer than the threshold."};
constexpr Gauge spike_threshold{"hetbench_spike_threshold_seconds", "The time past which a round trip is a spike."};
constexpr Gauge worst_spike{"hetbench_worst_spike_seconds", "The longest of the spikes that were kept, by cause."};
constexpr Gauge kept_spikes{"hetbench_kept_spikes", "The spikes that were kept, which are the worst, by cause."};
constexpr Gauge pair_latency{"hetbench_cpu_pair_latency_seconds", "The median latency between two CPUs."};
constexpr Gauge share{"hetbench_share_ratio", "A figure that is a share, from 0 to 1."};
constexpr Gauge other_figure{"hetbench_other_figure", "A figure that has no gauge of its own, as the results give it."};
constexpr Gauge benchmark{"hetbench_benchmark_seconds", "The time of one of the user's benchmarks or commands."};
constexpr Gauge benchmark_interval{"hetbench_benchmark_interval_seconds", "The 95% interval of a benchmark's time."};
constexpr Gauge benchmark_counter{"hetbench_benchmark_counter", "A counter that a benchmark set."};
constexpr Gauge slowdown{"hetbench_slowdown_ratio", "Time over the baseline's or the floor's. Over 1 is worse."};
constexpr Gauge slowdown_interval{"hetbench_slowdown_interval_ratio", "The 95% interval of a slowdown."};
constexpr Gauge case_info{"hetbench_case_info", "The baseline of a case, and the route that it took."};
constexpr Gauge case_samples{"hetbench_case_samples", "Operations that were timed."};
constexpr Gauge case_failed{"hetbench_case_failed", "1 if the case failed."};
constexpr Gauge case_skipped{"hetbench_case_skipped", "1 if the case was skipped."};
constexpr Gauge case_warnings{"hetbench_case_warnings", "Warnings that cast doubt on the case's figures."};
constexpr Gauge case_emulated{"hetbench_case_emulated", "1 if the device was emulated, and the figures are no guide."};
constexpr Gauge case_time{"hetbench_case_timestamp_seconds", "When the case was measured."};
constexpr Gauge advice_info{"hetbench_advice_info", "A contender to use: no other beats it at this locality."};
constexpr Gauge run_info{"hetbench_run_info", "The commit and the machine of the newest run."};
constexpr Gauge label_info{"hetbench_label_info", "Each label that the user gave the newest run."};
constexpr Gauge library_info{"hetbench_library_info", "The version of each stack in the newest run."};
constexpr Gauge outlier_info{"hetbench_outlier_info", "A link, or with no target a host, much worse than the rest."};
constexpr Gauge run_time{"hetbench_run_timestamp_seconds", "When the newest run was measured."};
constexpr Gauge run_incomplete{"hetbench_run_incomplete", "1 if the newest run was interrupted, or is under way."};
constexpr Gauge gate_verdict{"hetbench_gate_verdict", "1 for the verdict of the newest gate, and 0 for the others."};
constexpr Gauge gate_cases{"hetbench_gate_cases", "Figures that the newest gate judged, by verdict."};
constexpr Gauge gate_slowdown{"hetbench_gate_slowdown_ratio", "A figure over its baseline or budget. Over 1 is worse."};
constexpr Gauge first_bad_info{"hetbench_gate_first_bad_info",
                               "The run of a history from which on a case is too slow."};
constexpr Gauge check_verdict{"hetbench_check_verdict", "1 for the verdict of a check, or of a part of it."};
constexpr Gauge gate_time{"hetbench_gate_timestamp_seconds", "When the newest gate gave its verdict."};
constexpr Gauge checks{"hetbench_validation_checks", "Checks of a rule of the API, by verdict."};
constexpr Gauge files{"hetbench_served_files", "Files in the served folder, by whether they could be read."};

const std::map<std::string, const Gauge*> gauges_by_metric{{"bytes_per_second", &data_rate},
                                                           {"messages_per_second", &message_rate},
                                                           {"offered_per_second", &offered_rate},
                                                           {"achieved_per_second", &achieved_rate},
                                                           {"offered", &offered},
                                                           {"late", &late},
                                                           {"lost", &lost},
                                                           {"spikes", &spikes},
                                                           {"spike_threshold_ns", &spike_threshold},
                                                           {"deadline_ns", &deadline}};

constexpr double flag(bool holds) { return holds ? 1 : 0; }

std::string without_unit(const std::string& metric) { return metric.substr(0, metric.rfind('_')); }

Labels with(Labels labels, const Labels& more) {
  labels.insert(more.begin(), more.end());
  return labels;
}

Labels host_of(const StoredRun& run) { return {{"host", run.fact("host").empty() ? "unknown" : run.fact("host")}}; }

Labels settings_of(const CaseKey& key) {
  return {{"suite", key.suite}, {"memory", key.memory}, {"wait", key.wait}, {"touch", fmt::to_string(key.touch)}};
}

Labels labels_of(const CaseKey& key) {
  return with(settings_of(key), {{"via", key.via},
                                 {"size", fmt::to_string(key.size)},
                                 {"variant", variant_name(key.axis, key.variant)},
                                 {"source", key.source},
                                 {"target", key.target},
                                 {"name", key.name}});
}

Sample sample_of(const std::string& metric, double figure) {
  const double value = metric.ends_with("_ns") ? figure / 1e9 : figure;
  if (gauges_by_metric.contains(metric)) return {gauges_by_metric.at(metric), {}, value};
  if (metric.ends_with("_ns")) return {&latency, {{"statistic", without_unit(metric)}}, value};
  if (metric.ends_with("_share")) return {&share, {{"figure", without_unit(metric)}}, value};
  return {&other_figure, {{"figure", metric}}, value};
}

void add_bounds(Topic& topic, const Gauge& gauge, const Labels& labels, double low, double high) {
  topic.samples.push_back({&gauge, with(labels, {{"bound", "low"}}), low});
  topic.samples.push_back({&gauge, with(labels, {{"bound", "high"}}), high});
}

/// With a deadline, the stored ratio is of a usual round, and not of the figure by which the case is ranked.
std::optional<Estimate> slowdown_in(const Results& results, const Case& one, const std::string& via) {
  if (!lateness_of(one)) return slowdown_against(one, via);
  CaseKey key = one.key();
  key.via = via;
  const auto other = std::ranges::find_if(results.cases, [&](const Case& beside) {
    return beside.source == key.source && beside.target == key.target && beside.key() == key;
  });
  return other == results.cases.end() ? slowdown_against(one, via) : headline_ratio(one, *other);
}

/// Its time is no latency of a message, and must not appear among those.
void add_benchmark_figures(Topic& topic, const Case& one) {
  for (const auto& [metric, figure] : one.metrics) {
    Sample& sample = topic.samples.emplace_back(sample_of(metric, figure));
    if (sample.gauge == &latency) sample.gauge = &benchmark;
  }
  if (const auto& interval = one.estimate.interval) {
    add_bounds(topic, benchmark_interval, {}, interval->low / 1e9, interval->high / 1e9);
  }
  for (const auto& [name, count] : one.counters)
    topic.samples.push_back({&benchmark_counter, {{"counter", name}}, count});
}

void add_figures(Topic& topic, const Case& one, const Results& results) {
  for (const auto& [metric, figure] : one.metrics) topic.samples.push_back(sample_of(metric, figure));
  if (const auto& interval = one.estimate.interval) {
    const Sample low = sample_of(one.metric, interval->low);
    const Sample high = sample_of(one.metric, interval->high);
    if (low.gauge == &latency) add_bounds(topic, latency_interval, low.labels, low.value, high.value);
    if (low.gauge == &data_rate) add_bounds(topic, data_rate_interval, low.labels, low.value, high.value);
  }
  for (const auto& [role, via] : {std::pair{"baseline", one.baseline}, {"floor", one.floor}}) {
    const auto ratio = via.empty() ? std::nullopt : slowdown_in(results, one, via);
    if (!ratio) continue;
    const Labels against{{"against", role}};
    topic.samples.push_back({&slowdown, against, ratio->value});
    if (ratio->interval) add_bounds(topic, slowdown_interval, against, ratio->interval->low, ratio->interval->high);
  }
  if (one.samples != 0) topic.samples.push_back({&case_samples, {}, static_cast<double>(one.samples)});
  topic.samples.push_back({&case_emulated, {}, flag(is_emulated(one))});
}

void add_spikes_and_pairs(Topic& topic, const Case& one) {
  std::map<std::string, std::vector<double>> lengths;
  for (const Spike& spike : one.spikes)
    lengths[std::string(diagnose(spike, one).cause->name)].push_back(spike.length_ns);
  for (const auto& [cause, own] : lengths) {
    topic.samples.push_back({&worst_spike, {{"cause", cause}}, std::ranges::max(own) / 1e9});
    topic.samples.push_back({&kept_spikes, {{"cause", cause}}, static_cast<double>(own.size())});
  }
  for (const auto& [first, second, distance, ns] : one.cpu_pairs) {
    const Labels pair{{"first", std::to_string(first)}, {"second", std::to_string(second)}, {"distance", distance}};
    topic.samples.push_back({&pair_latency, pair, ns / 1e9});
  }
}

Labels group_of(const StoredRun& run, const Case& one) {
  return with(with(host_of(run), settings_of(one.key())), {{"cpus", run.cpus()}, {"tool", one.tool}});
}

Topic case_topic(const StoredRun& run, const Case& one) {
  const Labels group = group_of(run, one);
  Topic topic{group, with(with(group, labels_of(one.key())), {{"locality", one.locality}})};
  topic.samples = {{&case_failed, {}, flag(one.status == CaseStatus::failed)},
                   {&case_skipped, {}, flag(one.status == CaseStatus::skipped)},
                   {&case_warnings, {}, static_cast<double>(one.warnings.size())},
                   {&case_time, {}, static_cast<double>(run.time)}};
  add_spikes_and_pairs(topic, one);
  if (one.status != CaseStatus::ok) return topic;
  is_named(one) ? add_benchmark_figures(topic, one) : add_figures(topic, one, run.results);
  Labels facts{{"baseline", one.baseline}, {"route", one.route}};
  // Another tool's figure is seldom of the host's newest run, so it says itself which run it is of.
  if (!one.tool.empty()) facts.insert({{"commit", run.fact("commit")}, {"labels", format_labels(run.results.labels)}});
  topic.samples.push_back({&case_info, facts, 1});
  return topic;
}

Topic run_topic(const StoredRun& run) {
  Topic topic{host_of(run), host_of(run)};
  Labels facts{{"labels", format_labels(run.results.labels)}};
  for (const char* name : {"commit", "cpu", "kernel", "profile"}) facts[name] = run.fact(name);
  topic.samples = {{&run_info, facts, 1},
                   {&run_time, {}, static_cast<double>(run.time)},
                   {&run_incomplete, {}, flag(run.results.incomplete)}};
  for (const auto& [key, value] : run.results.labels) {
    topic.samples.push_back({&label_info, {{"key", key}, {"value", value}}, 1});
  }
  for (const auto& [stack, version] : run.results.libraries) {
    topic.samples.push_back({&library_info, {{"stack", stack}, {"version", version}}, 1});
  }
  for (const Outlier& outlier : run.results.outliers) {
    topic.samples.push_back({&outlier_info, {{"source", outlier.source}, {"target", outlier.target}}, 1});
  }
  return topic;
}

void add_validation_topics(std::vector<Topic>& topics, const StoredRun& run) {
  std::map<Labels, std::map<std::string, double>> cells;
  for (const RuleCheck& check : run.results.validation) {
    ++cells[{{"via", check.via}, {"memory", check.memory}, {"rule", check.rule}}][check.verdict];
  }
  for (auto& [cell, counts] : cells) {
    Topic topic{with(host_of(run), {{"via", cell.at("via")}}), with(host_of(run), cell)};
    for (const char* verdict : {"pass", "fail", "unsupported", "not_available"}) {
      topic.samples.push_back({&checks, {{"verdict", verdict}}, counts[verdict]});
    }
    topics.push_back(std::move(topic));
  }
}

Topic check_topic(const StoredRun& run) {
  const Labels labels = with(host_of(run), {{"profile", run.fact("profile")}, {"form", "check"}});
  Topic topic{labels, labels};
  const auto add = [&](const std::string& part, Verdict given) {
    for (std::size_t index = 0; index < verdict_names.size(); ++index) {
      topic.samples.push_back({&check_verdict,
                               {{"part", part}, {"verdict", std::string(verdict_names[index])}},
                               flag(given == static_cast<Verdict>(index))});
    }
  };
  add("all", run.results.check->verdict);
  for (const CheckPart& part : run.results.check->parts) add(part.name, part.verdict);
  return topic;
}

}  // namespace

std::vector<Topic> topics_of(const StoredRun& run) {
  const Results& results = run.results;
  std::vector<Topic> topics;
  topics.reserve(results.cases.size() + 1);
  for (const Case& one : results.cases) topics.push_back(case_topic(run, one));
  // Neither an import that does not say its time nor a validation may make old measurements look fresh.
  const auto is_dated = [&](const Case& one) {
    return one.tool.empty() || (is_named(one) && !run.fact("time").empty());
  };
  if (std::ranges::any_of(results.cases, is_dated)) topics.push_back(run_topic(run));
  if (results.check) topics.push_back(check_topic(run));
  add_validation_topics(topics, run);
  return topics;
}

std::vector<Topic> advice_topics(const std::vector<const StoredRun*>& runs) {
  std::vector<Topic> topics;
  for (const history::Setup& setup : history::setups_of(runs)) {
    for (const Advice& advice : history::advice_for(setup)) {
      if (advice.all_late()) continue;
      for (const auto& [run, contender, measured] : advice.leaders) {
        const Labels group = group_of(*runs[run], *measured);
        const Labels advised{{"between", advice.locality}, {"contender", contender}};
        topics.push_back(
            {group, with(with(group, advised), labels_of(on_any_link(*measured))), {{&advice_info, {}, 1}}});
      }
    }
  }
  return topics;
}

Topic gate_topic(const StoredRun& run) {
  const Gate& gate = *run.results.gate;
  const Labels labels = with(host_of(run), {{"form", gate.form}});
  Topic topic{labels, labels, {{&gate_time, {}, static_cast<double>(run.gate_time)}}};
  for (std::size_t index = 0; index < verdict_names.size(); ++index) {
    const auto verdict = static_cast<Verdict>(index);
    const Labels named{{"verdict", std::string(verdict_names[index])}};
    const auto cases = std::ranges::count(gate.cases, verdict, &Judgement::verdict);
    topic.samples.push_back({&gate_verdict, named, flag(gate.verdict == verdict)});
    topic.samples.push_back({&gate_cases, named, static_cast<double>(cases)});
  }
  for (const Judgement& one : gate.cases) {
    if (!one.slowdown) continue;
    const Labels judged = with(labels_of(one.key), {{"figure", one.metric}});
    topic.samples.push_back({&gate_slowdown, judged, one.slowdown->value});
    if (!one.step) continue;
    const RunIdentity& bad = one.step->first_bad;
    const Labels named{{"file", bad.file}, {"commit", bad.commit}, {"labels", format_labels(bad.labels)}};
    topic.samples.push_back({&first_bad_info, with(judged, named), 1});
  }
  return topic;
}

Topic folder_topic(std::size_t read, std::size_t unreadable) {
  return {.samples = {{&files, {{"state", "read"}}, static_cast<double>(read)},
                      {&files, {{"state", "unreadable"}}, static_cast<double>(unreadable)}}};
}

}  // namespace hetbench::metrics
