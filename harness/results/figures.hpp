// The figures of a case, by the names that people give them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hetbench {

struct Figure {
  std::string_view name;    ///< As typed.
  std::string_view metric;  ///< Its key in results.
  double share = 0;         ///< For a percentile: the share of samples under it.
};

inline const std::vector<Figure> all_figures{
    {"p50", "p50_ns", 0.5},
    {"p99", "p99_ns", 0.99},
    {"p99.9", "p999_ns", 0.999},
    {"p99.99", "p9999_ns", 0.9999},
    {"round-p99", "round_p99_ns"},
    {"mean", "mean_ns"},
    {"max", "max_ns"},
    {"rate", "bytes_per_second"},
    {"messages", "messages_per_second"},
    {"overlap", "overlap_share"},
    {"late", "late"},
    {"lost", "lost"},
    {"spikes", "spikes"},
    {"best-pair", "best_pair_ns"},
    {"worst-pair", "worst_pair_ns"},
};

/// Messages that missed their deadline, over all that were due. Only a gate's judgements have it.
inline constexpr std::string_view late_share = "late_share";

/// In place of a tail: a gate is to judge only the median.
inline constexpr std::string_view no_tail = "none";

inline bool more_is_better(std::string_view metric) {
  if (metric == late_share || metric == "lost_share") return false;
  return metric.ends_with("_per_second") || metric.ends_with("_share");
}

inline bool is_count(std::string_view metric) { return !metric.ends_with("_ns") && !more_is_better(metric); }

/// For any other metric, a figure that has the metric for its name.
inline Figure figure_of(std::string_view metric) {
  for (const Figure& figure : all_figures) {
    if (figure.metric == metric) return figure;
  }
  if (metric == "time_ns") return {"time", metric};
  return {metric == late_share ? "late" : metric == "lost_share" ? "lost" : metric, metric};
}

inline bool is_tail(std::string_view metric) { return figure_of(metric).share > 0.5; }

/// "p99.9", or a key of the results such as "p999_ns". Returns the key, or throws UsageError.
std::string parse_figure(std::string_view text);

/// The same, for a percentile past the median.
std::string parse_tail(std::string_view text);

}  // namespace hetbench
