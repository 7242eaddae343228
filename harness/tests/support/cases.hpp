// Seeded synthetic results for the tests of rankings and verdicts.
#pragma once

#include <random>

#include "results/results.hpp"

namespace hetbench {

inline Case case_with(const std::string& via, std::vector<double> rounds, const std::string& metric = "p50_ns") {
  Case one{.suite = "latency", .via = via, .size = 8, .memory = "host", .wait = "spin", .metric = metric};
  one.locality = via.ends_with("/tcp") || via.ends_with("/udp") ? "host" : "process";
  one.estimate = median_of(rounds);
  one.metrics[metric] = one.estimate.value;
  one.rounds = std::move(rounds);
  return one;
}

/// Rounds around `level`, whose logarithms have the standard deviation `noise`.
inline std::vector<double> rounds_around(double level, double noise, std::mt19937& random, std::size_t count = 30) {
  std::lognormal_distribution<double> factor(0, noise);
  std::vector<double> rounds(count);
  for (double& round : rounds) round = level * factor(random);
  return rounds;
}

/// Nine rounds of 1,000 messages, at 5,000 a second with a deadline of 500 us.
inline Case jitter_case(const std::string& via, double p99_ns, double late) {
  Case one = case_with(via, std::vector<double>(9, p99_ns), "round_p99_ns");
  one.suite = "jitter";
  one.samples = 9000;
  one.round_metrics["p50_ns"].assign(one.rounds.size(), 900);
  one.metrics.insert({{"p50_ns", 900},
                      {"p99_ns", p99_ns},
                      {"late", late},
                      {"offered", 9000},
                      {"offered_per_second", 5000},
                      {"deadline_ns", 500e3}});
  return one;
}

/// Makes it slower, late more often, or lossier. `unevenly` slows only some of its rounds.
inline void worsen(Case& one, std::mt19937& random, bool unevenly) {
  const double factor = 1 + std::exponential_distribution(5.0)(random);
  const bool has_deadline = one.metrics.contains("late");
  switch (random() % 4) {
    case 0:
      one.metrics["lost"] += 100;
      one.metrics["lost_share"] += 0.03;
      if (has_deadline) one.samples -= 100;
      [[fallthrough]];
    case 1:
      if (has_deadline) one.metrics["late"] += 100 + static_cast<double>(random() % 1000);
      return;
    default:
      for (double& round : one.rounds) {
        if (!unevenly || random() % 2 == 0) round *= one.lower_is_better() ? factor : 1 / factor;
      }
      one.estimate = median_of(one.rounds);
      one.metrics[one.metric] = one.estimate.value;
      if (has_deadline) one.metrics["p99_ns"] *= factor;
  }
}

}  // namespace hetbench
