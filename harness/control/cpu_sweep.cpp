#include "control/cpu_sweep.hpp"

#include <cmath>
#include <numeric>
#include <random>

namespace hetbench {
namespace {

void add_to(Outcome& sum, const Outcome& part) {
  for (const auto& [name, total] : part.totals) sum.totals[name] += total;
  for (const std::string& warning : part.warnings) {
    if (std::ranges::count(sum.warnings, warning) == 0) sum.warnings.push_back(warning);
  }
  sum.transport = part.transport;
  sum.route = part.route;
  sum.adapter = part.adapter;
  sum.is_rdma = part.is_rdma;
  sum.wall_ns += part.wall_ns;
  sum.cpu_ns += part.cpu_ns;
  sum.queued_ns += part.queued_ns;
}

}  // namespace

CpuSweep::Round CpuSweep::run_round(Slice slice, const std::function<std::vector<Outcome>(const Slice&)>& measure) {
  std::vector<std::size_t> order(pairs_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(slice.seed));
  slice.suite = "latency";
  std::vector<Outcome> sums(2);
  std::vector<double> medians(pairs_.size());
  Histogram all;
  for (const std::size_t at : order) {
    slice.cpus = {pairs_[at].first, pairs_[at].second};
    const std::vector<Outcome> outcomes = measure(slice);
    const Samples& samples = outcomes.at(0).samples;
    if (samples.buckets.empty()) throw std::runtime_error("no message of a slice arrived");
    medians[at] = quantile(samples, 0.5);
    all.merge(samples);
    for (std::size_t rank = 0; rank < sums.size(); ++rank) add_to(sums[rank], outcomes.at(rank));
  }
  sums[0].samples = all.contents();
  for (std::size_t at = 0; at < pairs_.size(); ++at) {
    if (rounds_[at].size() > most_figures_kept / pairs_.size()) rounds_[at].erase(rounds_[at].begin());
    rounds_[at].push_back(medians[at]);
  }
  return {std::move(sums), median(medians)};
}

void CpuSweep::put_in(Case& one) const {
  one.cpu_pairs = pairs_;
  for (std::size_t at = 0; at < pairs_.size(); ++at)
    one.cpu_pairs[at].p50_ns = std::round(median(rounds_[at]) * 10) / 10;
  const auto [best, worst] = std::ranges::minmax(one.cpu_pairs, {}, &PairLatency::p50_ns);
  one.metrics["best_pair_ns"] = best.p50_ns;
  one.metrics["worst_pair_ns"] = worst.p50_ns;
}

}  // namespace hetbench
