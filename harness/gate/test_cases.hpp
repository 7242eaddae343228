// Seeded synthetic results for the gate's tests.
#pragma once

#include <random>

#include "results/results.hpp"

namespace hetbench {

inline Case case_with(const std::string& via, std::vector<double> rounds, const std::string& metric = "p50_ns") {
  Case one{.suite = "latency", .via = via, .size = 8, .memory = "host", .wait = "spin", .metric = metric};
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

}  // namespace hetbench
