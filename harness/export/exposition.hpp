// Samples, in the forms that Prometheus takes.
#pragma once

#include <prometheus/metric_family.h>

#include "export/gauges.hpp"

namespace hetbench::metrics {

using Families = std::vector<prometheus::MetricFamily>;

/// Each topic as the newest run that has it gives it. `runs` has the oldest first.
std::vector<Topic> newest_topics(const std::vector<const StoredRun*>& runs);

Families families_of(const std::vector<Topic>& topics);

/// The text format, with no timestamps, which node_exporter would refuse.
std::string to_prometheus(const std::vector<Topic>& topics);

/// Every run's samples, each at the time of its run.
std::string to_openmetrics(const std::vector<const StoredRun*>& runs);

}  // namespace hetbench::metrics
