// What each importer is given, and what it gives back.
#pragma once

#include <set>
#include <span>

#include "import/import.hpp"
#include "import/invocation.hpp"

namespace hetbench::importing {

using Lines = std::span<const Line>;

inline constexpr double microsecond = 1e3, megabyte = 1e6, binary_megabyte = 0x1p20, gigabit = 1e9 / 8;

/// What a file says of how a run was made, such as its peer or its MTU, by name. Runs that disagree are never pooled.
using Settings = std::map<std::string, std::string>;

/// One figure of one run. An importer fills in what the tool said; `metric` and the rest follow from that.
struct Measurement {
  const Line* line;
  Case figures;
  bool sized = true;  ///< False if the tool did not say, so that the user must.
  Settings settings;
  const Line* table = nullptr;  ///< The headings, if it is one of several rows of a run.
};

/// What has been found in one file so far.
class Findings {
 public:
  Findings(Lines file, const ImportOptions& given) : options(given), unsearched_(file.data()) {}

  /// The commands that started the output at `first`: those since the last call, or else a loop that is still running.
  Invocation invocation(const Line& first, std::string_view program);
  /// Adds a note, which also accounts for any table in `lines`.
  void leave_out(Lines lines, std::string_view cause);

  const ImportOptions& options;
  std::vector<Measurement> measurements;
  std::vector<std::string> notes;
  std::set<const Line*> accounted;  ///< Headings of tables that were read or explained. Any other gets a note.

 private:
  const Line* unsearched_;
  Environment environment_;
  std::map<std::string_view, Invocation> loops_;  ///< By program.
};

/// Records the environment and any command. One sweep may be made of runs that differ in `size_options`.
void add_command(Settings& settings, const Invocation& invocation, Invocation::Names size_options);

enum class Verb : std::uint8_t { send, write, read, atomic };
enum class Pattern : std::uint8_t { one_at_a_time, stream, both_ways };

/// Names our suite where we have one that measures the same, and otherwise makes up a name. The memory is left
/// empty, which means that the output does not say.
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

extern const Importer osu, imb, perftest, ucx_perftest, sockperf, cyclictest, iperf3;

}  // namespace hetbench::importing
