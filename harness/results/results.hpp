// The results of a run, as results/hetbench-results.schema.json describes them.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>

#include "performance/slice.hpp"
#include "stats/estimate.hpp"

namespace hetbench {

inline constexpr std::size_t most_mebibytes_of_results = 256;

enum class CaseStatus : std::uint8_t { ok, skipped, failed };
inline constexpr std::array<std::string_view, 3> case_status_names{"ok", "skipped", "failed"};

/// What makes a case the same case in another run.
struct CaseKey {
  std::string suite;
  std::size_t size = 0;
  std::string axis;
  std::size_t variant = 1;
  std::string via, memory, wait;
  bool touch = false;
  std::string source, target;
  std::string name;

  friend auto operator<=>(const CaseKey&, const CaseKey&) = default;
};

struct CpuTime {
  double cpu_seconds = 0, wall_seconds = 0, queued_seconds = 0;

  [[nodiscard]] bool contended() const { return queued_seconds > wall_seconds / 10; }
};

/// A stretch of a case with a deadline: one round, or several neighbours.
struct TimePoint {
  double seconds = 0;  ///< When it ended, since the case began.
  double offered = 0, late = 0;
  double p50_ns = 0, max_ns = 0;  ///< The highest of its rounds'. They are 0 if no message came back.
};
inline constexpr std::array time_point_keys{
    std::pair{"seconds", &TimePoint::seconds}, std::pair{"offered", &TimePoint::offered},
    std::pair{"late", &TimePoint::late}, std::pair{"p50_ns", &TimePoint::p50_ns},
    std::pair{"max_ns", &TimePoint::max_ns}};

struct PairLatency {
  int first = 0, second = 0;  ///< CPUs.
  std::string distance{};     ///< Such as "shared L3 cache". Empty if it is not known.
  double p50_ns = 0;
};

struct Case {
  std::string suite, via;
  std::size_t size = 0;
  std::string axis;  ///< What `variant` counts; empty in most suites.
  std::size_t variant = 1;
  std::string memory, locality, wait;
  bool touch = false;
  std::string source, target;  ///< The hosts of the two sides; empty in a local run.
  std::string name;            ///< Of one of the user's own benchmarks. See named_case.hpp.
  CaseStatus status = CaseStatus::ok;
  std::string reason;
  std::vector<std::string> warnings;

  std::string metric, spans, transport, route;
  std::string tool;            ///< What measured it, if it was imported.
  std::vector<double> rounds;  ///< If it was imported: one for each run of the tool, and not shared with other cases.
  Estimate estimate;           ///< Of `rounds`.
  std::uint64_t samples = 0;   ///< 0 if the tool did not say.
  std::map<std::string, double> metrics;
  std::map<std::string, std::vector<double>> round_metrics;  ///< Other percentiles that every round supports.
  std::map<std::string, double> counters;                    ///< A benchmark's own, whose meaning only it knows.
  Samples histogram;
  std::vector<CpuTime> cpu;  ///< By rank.
  std::vector<TimePoint> timeline;
  std::vector<Spike> spikes;           ///< The worst, in the order of time.
  std::vector<PairLatency> cpu_pairs;  ///< Of the `cores` suite.

  std::string baseline, floor;             ///< Keys of `ratios`, or empty.
  std::map<std::string, Estimate> ratios;  ///< This case's figure over another contender's.
  std::optional<Estimate> variant_ratio;   ///< And over its own at the suite's first variant.

  /// By rank: the RDMA device or network interface that it used, or nothing. The list is empty if no rank used one.
  std::vector<std::string> adapters;
  bool is_rdma = false;  ///< They are RDMA devices. This is not saved.

  [[nodiscard]] bool lower_is_better() const { return metric.ends_with("_ns"); }
  /// A case that was watched over time keeps what was measured before it failed.
  [[nodiscard]] bool has_figures() const { return status == CaseStatus::ok || !timeline.empty(); }
  [[nodiscard]] CaseKey key() const {
    return {suite, size, axis, variant, via, memory, wait, touch, source, target, name};
  }
};

/// From best to worst.
enum class Verdict : std::uint8_t { pass, inconclusive, failed, over_budget, regression };
inline constexpr std::array<std::string_view, 5> verdict_names{"pass", "inconclusive", "failed", "over_budget",
                                                               "regression"};

/// The user's own names for a run.
using RunLabels = std::map<std::string, std::string>;

/// What tells one stored run from the others.
struct RunIdentity {
  std::string file, commit, time;
  RunLabels labels;
};

/// Where in a history a case became too slow.
struct BadStreak {
  RunIdentity first_bad, last_good;
  std::size_t bad_runs = 0;  ///< From the first bad run to the judged one, with both.
};

/// What a gate found of one figure of one case.
struct Judgement {
  CaseKey key;
  std::string metric;
  Verdict verdict = Verdict::inconclusive;
  std::optional<double> reference, value;  ///< The baseline's figure or the budget, and the candidate's figure.
  std::optional<Estimate> slowdown;        ///< A ratio of the two, in which more than 1 is always worse.
  std::string reason;
  std::size_t rounds = 0;  ///< In a live gate, how many comparisons it took.
  std::size_t runs = 0;    ///< Against a history, how many runs `reference` is the median of.
  std::optional<BadStreak> step;

  /// Of stored runs that share the contender `baseline`: the slowdown of the case's own figure, and that of its figure
  /// over the baseline's. `slowdown` is the one that decided.
  std::optional<Estimate> own, relative;
  std::string baseline;
};

struct Gate {
  std::string form;  ///< "live", "stored", "history" or "budgets".
  double threshold = 0;
  Verdict verdict = Verdict::inconclusive;
  std::vector<Judgement> cases;  ///< The worst first.
  std::vector<std::string> notes;
};

/// One case of the conformance suite.
struct RuleCheck {
  std::string name, rule, via, memory;
  std::string verdict;  ///< "pass", "fail", "unsupported" or "not_available".
  std::string detail;
  double seconds = 0;
};

/// One of the questions that `hetbench check` answers.
struct CheckPart {
  std::string name;  ///< "probe", "validate", "run" or "budgets".
  std::string title;
  Verdict verdict = Verdict::inconclusive;
  std::string summary;
  std::vector<std::string> findings;
};

struct Check {
  Verdict verdict = Verdict::inconclusive;
  std::string headline, explanation;
  std::vector<CheckPart> parts;
};

/// A link that is much worse than the others; or, with no `target`, a host whose links all are.
struct Outlier {
  std::string source, target;
  std::string reason;
};

struct Results {
  std::map<std::string, std::string> context;
  std::map<std::string, std::string> libraries;  ///< Versions, by stack.
  RunLabels labels;
  std::vector<int> pinning;
  std::uint64_t seed = 0;
  bool incomplete = false;
  std::vector<Case> cases;  ///< Those that share a suite, size and variant are next to each other.

  std::optional<Check> check;
  std::optional<Gate> gate;
  std::vector<RuleCheck> validation;
  std::map<std::string, std::map<std::string, std::string>> hosts;  ///< The context of each, in a run over several.
  std::vector<Outlier> outliers;
};

std::string to_json(const Results& results);

/// Throws UsageError, naming the file, the place and the cause.
Results read_results(const std::filesystem::path& path);
Results parse_results(std::string_view text, const std::string& file);

/// A user's text file, with no byte-order mark or carriage returns. Throws UsageError, naming the file and the cause,
/// if it cannot be read, is empty, is not text, or is longer than `most_mebibytes`.
std::string read_input(const std::filesystem::path& path, std::size_t most_mebibytes);

/// Throws std::system_error if `write_atomically` could not write there. Leaves nothing behind.
void check_writable(const std::filesystem::path& path);

/// Readers see the old content or the new. A device or pipe is simply written to, and a link is followed.
void write_atomically(const std::filesystem::path& path, const std::string& content);

}  // namespace hetbench
