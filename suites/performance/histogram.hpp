// Every sample, in bounded memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace hetbench {

/// Times in nanoseconds, from 1 ns to over an hour, in buckets under 0.8% wide. All histograms share their buckets,
/// so merging loses nothing.
class Histogram {
 public:
  struct Bucket {
    double lower_ns;
    std::uint64_t count;
    friend bool operator==(const Bucket&, const Bucket&) = default;
  };
  /// The whole content, as it is stored and sent: only the buckets that hold samples, in rising order.
  struct Contents {
    std::vector<Bucket> buckets;
    double sum_ns = 0;
    double min_ns = std::numeric_limits<double>::max();
    double max_ns = 0;
  };

  void record(double ns, std::uint64_t times = 1) {
    counts_[index_of(ns)] += times;
    sum_ += ns * static_cast<double>(times);
    min_ = std::min(min_, ns);
    max_ = std::max(max_, ns);
  }

  void merge(const Contents& other);
  [[nodiscard]] Contents contents() const;

 private:
  // A positive double's leading bits are its octave and then its place in the octave: a ready-made bucket number.
  static constexpr int bits_per_octave = 7;
  static constexpr int dropped_bits = 52 - bits_per_octave;
  static constexpr std::int64_t first = std::bit_cast<std::int64_t>(1.0) >> dropped_bits;
  static constexpr std::int64_t size = 42 << bits_per_octave;

  static std::size_t index_of(double ns) {
    return std::clamp<std::int64_t>((std::bit_cast<std::int64_t>(ns) >> dropped_bits) - first, 0, size - 1);
  }
  static double lower_bound(std::size_t index) {
    return std::bit_cast<double>((static_cast<std::int64_t>(index) + first) << dropped_bits);
  }
  friend double quantile(const Contents& samples, double share);

  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(size);
  double sum_ = 0;
  double min_ = std::numeric_limits<double>::max();
  double max_ = 0;
};

using Samples = Histogram::Contents;

std::uint64_t count(const Samples& samples);

/// The samples of both.
Samples pooled(const Samples& one, const Samples& other);

/// The time under which `share` of the samples lie. There must be at least one.
double quantile(const Samples& samples, double share);

/// The same, but absent unless ten samples lie beyond it.
std::optional<double> supported_quantile(const Samples& samples, double share);

}  // namespace hetbench
