// What a run says, as Prometheus's gauges. docs/reference/hetbench.md lists them.
#pragma once

#include "results/archive.hpp"

namespace hetbench::metrics {

/// As in Prometheus, an empty value is the same as none, and is left out.
using Labels = std::map<std::string, std::string>;

struct Gauge {
  const char* name;
  const char* help;
};

struct Sample {
  const Gauge* gauge;
  Labels labels;  ///< Besides those of its topic.
  double value;
};

/// Samples that a newer run replaces all together: those of a case, of a gate, of a rule, or of the run itself. So a
/// case that has since failed does not keep its old figure.
struct Topic {
  Labels group;   ///< Where it goes in a Pushgateway. These labels are also in `labels`.
  Labels labels;  ///< What every sample has, and what makes it the same topic in another run.
  std::vector<Sample> samples{};
};

/// All but its gate's, which has a time of its own.
std::vector<Topic> topics_of(const StoredRun& run);

/// What the report of these runs advises. They are given oldest first.
std::vector<Topic> advice_topics(const std::vector<const StoredRun*>& runs);

/// The run must have a gate.
Topic gate_topic(const StoredRun& run);

/// The state of a served folder.
Topic folder_topic(std::size_t read, std::size_t unreadable);

}  // namespace hetbench::metrics
