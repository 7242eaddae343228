// What a command shows while it works, and when it ends.
#pragma once

#include <string>
#include <vector>

#include "control/run.hpp"
#include "results/destination.hpp"

namespace hetbench {

/// Calls `measure` with Ctrl-C caught and progress on standard error: a bar on a terminal, elsewhere a line for each
/// tenth. If it will take much longer than `budget`, the user is told. One that `may_end_early` is a gate.
Measured with_progress(std::optional<Pace::Seconds> budget, bool may_end_early,
                       const std::function<Measured(const Progress&)>& measure);

/// The same, for all that the plan asks for.
Measured measure_with_progress(const Plan& plan);

/// Saves the results so far now and then, so that SIGKILL or a power cut costs little. A short run needs none.
class Checkpoints {
 public:
  explicit Checkpoints(Destination& destination) : destination_(destination) {}
  void offer(const Results& so_far);

 private:
  using Clock = std::chrono::steady_clock;

  Destination& destination_;
  Clock::time_point next_ = Clock::now() + std::chrono::seconds(4);
};

struct Document {
  Destination& destination;
  std::function<std::string()> content;
};

/// Prints `summary`, on standard error if a document takes standard output, and writes the documents that are wanted.
/// Neither a full disk nor a closed standard output costs another copy: the first error is thrown after all were tried.
/// Returns the exit code of a command that has otherwise succeeded. It is a failure if a document had to go beside its
/// file, since a script would go on to read the old one.
[[nodiscard]] int deliver(const std::string& summary, const std::vector<Document>& documents);

}  // namespace hetbench
