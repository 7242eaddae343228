// The workers of one contender, as the controller drives them.
#pragma once

#include <deque>

#include "contenders/catalog.hpp"
#include "control/placement.hpp"
#include "os/interrupts.hpp"

namespace hetbench {

/// A worker crashed or talked nonsense. Nothing more is asked of its contender.
class WorkerLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The workers are there, but one did not answer in time. It may have hung, or be waiting for the network.
class DeadlineMissed : public WorkerLost {
 public:
  using WorkerLost::WorkerLost;
};

/// Every step has a deadline, and may throw WorkerLost or Interrupted. A refusal is thrown as Unsupported if the
/// contender is missing or the case does not apply, and otherwise as std::runtime_error. After any of them the ranks
/// may be out of step, and the team must be replaced, unless `in_step()`.
class Team {
 public:
  Team(const Contender& contender, const std::vector<Placement>& ranks, Wait wait, const protocol::Setup& setup = {});
  ~Team();

  /// Returns each rank's outcome. Of a continuous slice, each call returns the next interval's, until it is over.
  std::vector<Outcome> measure(const Slice& slice, nanoseconds grace = protocol::usual_grace);
  /// Checks that the workers are still there, so that one killed while idle does not go unnoticed.
  void stop();

  [[nodiscard]] const std::string& library() const { return library_; }
  [[nodiscard]] bool in_step() const { return in_step_; }
  /// Whether the workers are in the middle of a continuous slice, and can be asked for nothing else.
  [[nodiscard]] bool is_under_way() const { return is_under_way_; }

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  void tell(const protocol::Message& message);
  /// Keeps a standalone worker's threads off the CPUs while other contenders are measured.
  void pause();
  void check_alive(std::chrono::milliseconds patience) const;
  /// One message from each worker; or, as soon as it comes, an interval alone.
  std::vector<protocol::Message> gather(Deadline deadline);
  /// The same, after passing on every exchange.
  std::vector<protocol::Message> gather_answers(Deadline deadline);
  /// If what `rank` said completes a swap, answers both ranks and forgets what they said.
  void pass_on_swap(std::size_t rank);
  /// Throws for the failure that one rank has reported, or for the better reason that another has.
  [[noreturn]] void throw_failure(std::string reason);
  void await_input(Deadline deadline);

  std::deque<PlacedProcess> workers_;
  std::vector<std::optional<protocol::Message>> heard_;  ///< By worker: what `gather` has yet to return.
  std::string library_, warning_;
  bool standalone_, monitors_ = true, in_step_ = false, is_under_way_ = false;
};

}  // namespace hetbench
