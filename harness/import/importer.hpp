// What each importer is given, and what it gives back.
#pragma once

#include <span>

#include "import/log.hpp"
#include "results/results.hpp"

namespace hetbench::importing {

using Lines = std::span<const Line>;

inline constexpr double microsecond = 1e3, megabyte = 1e6, binary_megabyte = 0x1p20, gigabit = 1e9 / 8;

/// One figure of one run. An importer fills in what the tool said; `metric` and the rest follow from that.
struct Reading {
  const Line* line;
  Case figures;
  bool sized = true;  ///< False if the tool did not say, so that the user must.
};

struct Findings {
  std::vector<Reading> readings;
  std::vector<std::string> notes;  ///< On what was recognised and left out.
};

enum class Verb : std::uint8_t { send, write, read, atomic };
enum class Pattern : std::uint8_t { one_at_a_time, stream, both_ways };

/// Names our suite where we have one that measures the same, and otherwise makes up a name.
Case case_of(Verb verb, Pattern pattern, std::string via, std::string tool);

/// For a test that runs several pairs of ranks at once, and gives their sum.
void set_pairs(Case& model, double pairs);

/// 99.9 gives "p999_ns".
std::string percentile_metric(double rank);

/// Splits before each line for which `opens` holds.
std::vector<Lines> sections(Lines lines, bool (*opens)(const Line&));

struct Importer {
  const char* name;
  /// Whether this line shows that the tool's output has begun. It lasts until another tool's does.
  bool (*recognises)(const Line&);
  void (*read)(Lines, Findings&);
};

extern const Importer osu, imb, perftest, ucx_perftest, sockperf, iperf3;

}  // namespace hetbench::importing
