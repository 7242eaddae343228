#include "export/exposition.hpp"

#include <prometheus/text_serializer.h>

#include <ranges>
#include <set>

namespace hetbench::metrics {
namespace {

/// Samples in the order that both formats ask for: by gauge, then by series, then by time.
class SampleSet {
 public:
  /// A time of 0 is none. Of samples that coincide, the first stays.
  void add(const Topic& topic, std::int64_t time) {
    for (const Sample& sample : topic.samples) {
      Labels labels = sample.labels;
      labels.insert(topic.labels.begin(), topic.labels.end());
      std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
      Family& family = families_[sample.gauge->name];
      family.gauge = sample.gauge;
      family.series[std::move(labels)].emplace(time, sample.value);
    }
  }

  [[nodiscard]] Families families() const {
    Families all;
    for (const auto& [name, family] : families_) {
      all.push_back({family.gauge->name, family.gauge->help, prometheus::MetricType::Gauge});
      for (const auto& [labels, values] : family.series) {
        prometheus::ClientMetric sample;
        for (const auto& [label, text] : labels) sample.label.push_back({label, text});
        for (const auto& [time, value] : values) {
          sample.timestamp_ms = time;
          sample.gauge.value = value;
          all.back().metric.push_back(sample);
        }
      }
    }
    return all;
  }

 private:
  struct Family {
    const Gauge* gauge = nullptr;
    std::map<Labels, std::map<std::int64_t, double>> series;
  };
  std::map<std::string_view, Family> families_;
};

}  // namespace

std::vector<Topic> newest_topics(const std::vector<const StoredRun*>& runs) {
  std::vector<Topic> topics;
  std::set<Labels> seen;
  const auto offer = [&](Topic topic) {
    if (seen.insert(topic.labels).second) topics.push_back(std::move(topic));
  };
  for (const StoredRun* run : std::views::reverse(runs)) {
    for (Topic& topic : topics_of(*run)) offer(std::move(topic));
  }
  for (Topic& topic : advice_topics(runs)) offer(std::move(topic));
  for (const StoredRun* run : newest_gates_first(runs)) offer(gate_topic(*run));
  return topics;
}

Families families_of(const std::vector<Topic>& topics) {
  SampleSet samples;
  for (const Topic& topic : topics) samples.add(topic, 0);
  return samples.families();
}

std::string to_prometheus(const std::vector<Topic>& topics) {
  return prometheus::TextSerializer().Serialize(families_of(topics));
}

std::string to_openmetrics(const std::vector<const StoredRun*>& runs) {
  // For gauges, OpenMetrics differs from the text format only in its last line, and in counting time in seconds.
  SampleSet samples;
  for (const StoredRun* run : std::views::reverse(runs)) {
    for (const Topic& topic : topics_of(*run)) samples.add(topic, run->time);
  }
  for (const StoredRun* run : newest_gates_first(runs)) samples.add(gate_topic(*run), run->gate_time);
  return prometheus::TextSerializer().Serialize(samples.families()) + "# EOF\n";
}

}  // namespace hetbench::metrics
