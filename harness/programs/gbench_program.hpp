// An unchanged Google Benchmark program, driven through the library's own flags.
#pragma once

#include "programs/launch.hpp"
#include "results/results.hpp"

namespace hetbench {

/// The shortest time for which a benchmark is asked to run. Many short turns of two programs, close together, tell more
/// than a few long ones.
inline constexpr std::chrono::duration<double> shortest_slice = std::chrono::microseconds(500);

class GbenchProgram {
 public:
  using Seconds = std::chrono::duration<double>;

  /// What one run is to measure.
  struct Request {
    std::vector<std::string> patterns;  ///< The benchmarks that match any of these.
    Seconds min_time = shortest_slice;  ///< Of each repetition.
    std::size_t repetitions = 1;
    std::optional<int> first_cpu{};
  };

  struct Listing {
    /// The lines that it printed. Any may be the program's own output and no name, or only a part of a name.
    std::vector<std::string> lines;
    std::string errors, failure;  ///< See Exit.
  };

  struct Output {
    /// By the name that the program gave, which several benchmarks may share.
    std::map<std::string, std::vector<Case>> cases;
    std::string failure;
    Seconds time{};  ///< Of the whole run, less the program's start.

    [[nodiscard]] bool has_fault() const;
  };

  /// `command` is a file, or else a shell's command line to which flags can be added. Messages name it as `option`.
  GbenchProgram(std::string option, std::string command, std::chrono::nanoseconds limit);

  /// Must come first, since it also learns which flags the program takes. Throws UsageError if it cannot be started.
  Listing list(const std::string& filter);

  /// All that it prints when it lists the benchmarks that match any of these. With none, that is its own output alone.
  std::vector<std::string> lines_listed_for(const std::vector<std::string>& patterns);

  /// False if its command line or the benchmark itself sets a length, which then overrules that of a request.
  [[nodiscard]] bool obeys_min_time(std::string_view benchmark) const;

  Output run(const Request& request);

  /// The two halves of `run`, for a caller that starts the program itself. `json` takes its results.
  [[nodiscard]] Launch launch_for(const Request& request, const MemoryFile& json) const;
  Output output_of(const Exit& exit, const MemoryFile& json);

  [[nodiscard]] Seconds start_up() const { return start_up_; }
  /// Of those that have succeeded.
  [[nodiscard]] std::chrono::nanoseconds longest_run() const { return longest_run_; }

  /// How many benchmarks should share one run, so that little of its time goes into starting the program.
  [[nodiscard]] std::size_t batch_size() const;

  /// Such as "--baseline './bench'".
  [[nodiscard]] std::string description() const;

 private:
  [[nodiscard]] std::vector<std::string> with_flags(const std::string& filter, const Request& request) const;
  Listing list_once(const std::string& filter);

  std::string option_, command_;
  std::chrono::nanoseconds limit_;
  std::vector<std::string> words_;
  bool time_has_unit_ = true;  ///< From version 1.8 on, as in --benchmark_min_time=0.5s.
  Seconds start_up_ = Seconds::max();
  std::chrono::nanoseconds longest_run_{};
};

/// The pattern that matches this name and no other.
std::string exact_pattern(std::string_view name);

/// One that matches a name with which `line` ends, or a name of several lines whose last is `line`.
std::string loose_pattern(std::string_view line);

}  // namespace hetbench
