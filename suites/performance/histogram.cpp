#include "performance/histogram.hpp"

#include <cmath>

namespace hetbench {

void Histogram::merge(const Contents& other) {
  for (const Bucket& bucket : other.buckets) counts_[index_of(bucket.lower_ns)] += bucket.count;
  sum_ += other.sum_ns;
  min_ = std::min(min_, other.min_ns);
  max_ = std::max(max_, other.max_ns);
}

Samples Histogram::contents() const {
  Samples samples{.sum_ns = sum_, .min_ns = min_, .max_ns = max_};
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    if (counts_[index] != 0) samples.buckets.push_back({lower_bound(index), counts_[index]});
  }
  return samples;
}

std::uint64_t count(const Samples& samples) {
  std::uint64_t total = 0;
  for (const Histogram::Bucket& bucket : samples.buckets) total += bucket.count;
  return total;
}

Samples pooled(const Samples& one, const Samples& other) {
  Histogram both;
  both.merge(one);
  both.merge(other);
  return both.contents();
}

double quantile(const Samples& samples, double share) {
  // Some time-stamp counters advance in steps of 10 ns, which would make a 70 ns median move in jumps of 7% or more.
  // Spreading each bucket over at least one such step recovers what lies between the steps.
  constexpr double clock_step_ns = 10;
  const auto samples_under = [&](double ns) {
    double total = 0;
    for (const auto& [lower, in_bucket] : samples.buckets) {
      const double upper = Histogram::lower_bound(Histogram::index_of(lower) + 1);
      const double spread = std::max(upper - lower, clock_step_ns);
      const double part = (ns - (lower + upper) / 2) / spread + 0.5;
      if (part <= 0) break;
      total += std::min(part, 1.0) * static_cast<double>(in_bucket);
    }
    return total;
  };
  const double wanted = share * static_cast<double>(count(samples));
  double low = samples.min_ns;
  double high = samples.max_ns;
  while (high - low > std::max(0.001, high * 1e-6)) {
    const double middle = (low + high) / 2;
    (samples_under(middle) < wanted ? low : high) = middle;
  }
  return high;
}

std::optional<double> supported_quantile(const Samples& samples, double share) {
  const double beyond = (1 - share) * static_cast<double>(count(samples));
  if (beyond < 10 - 1e-6) return std::nullopt;
  return quantile(samples, share);
}

}  // namespace hetbench
