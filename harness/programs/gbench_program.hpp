// An unchanged Google Benchmark program, driven through the library's own flags.
#pragma once

#include "programs/launch.hpp"
#include "results/results.hpp"

namespace hetbench {

class GbenchProgram {
 public:
  using Seconds = std::chrono::duration<double>;

  /// The shortest time for which a benchmark is asked to run. A machine's speed changes within milliseconds, so many
  /// short runs of the two programs, close together, tell more than a few long ones.
  static constexpr Seconds shortest_slice = std::chrono::milliseconds(1);

  struct Listing {
    /// The lines that it printed. Any may be the program's own output and no name, or only a part of a name.
    std::vector<std::string> lines;
    std::string errors, failure;  ///< See Exit.
  };

  struct Output {
    /// By the name that the program gave, which several benchmarks may share.
    std::map<std::string, std::vector<Case>> cases;
    std::string failure;
    Seconds overhead{};  ///< The part of its time that was not measured: its start, set-up and warm-up.
  };

  /// `command` is a file, or else a shell's command line to which flags can be added. Messages name it as `option`.
  GbenchProgram(std::string option, std::string command, std::chrono::nanoseconds limit);

  /// Must come first, since it also learns which flags the program takes. Throws UsageError if it cannot be started.
  Listing list(const std::string& filter);

  /// Runs the benchmarks that match any of `patterns`, for about `min_time` each.
  [[nodiscard]] Output run(const std::vector<std::string>& patterns, Seconds min_time,
                           std::optional<int> first_cpu = {}) const;

  /// How many benchmarks should share one run, so that little of its time goes into starting the program.
  [[nodiscard]] std::size_t batch_size() const;

  /// Such as "--baseline './bench'".
  [[nodiscard]] std::string description() const;

 private:
  [[nodiscard]] std::vector<std::string> with_flags(const std::string& filter, Seconds min_time) const;
  Listing list_once(const std::string& filter);

  std::string option_, command_;
  std::chrono::nanoseconds limit_;
  std::vector<std::string> words_;
  bool time_has_unit_ = true;  ///< From version 1.8 on, as in --benchmark_min_time=0.5s.
  Seconds start_up_ = Seconds::max();
};

/// The pattern that matches this name and no other.
std::string exact_pattern(std::string_view name);

/// One that matches a name with which `line` ends, or a name of several lines whose last is `line`.
std::string loose_pattern(std::string_view line);

}  // namespace hetbench
