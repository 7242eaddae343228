// Why a spike happened, as far as the kernel's counts tell.
//
// A spike is the slowest of a run of consecutive round trips that are all over the threshold; one that outlasts an
// interval of a continuous run counts again in a later one. Its time is when that message was due. A lost message is
// late, and no spike. The cause is the first that accounts for a third of its length, unless a later one accounts for
// twice as much.
#pragma once

#include "results/results.hpp"

namespace hetbench {

struct Cause {
  std::string_view name, meaning;
};

/// In the order in which they are tried.
inline constexpr std::array<Cause, 10> all_causes{{{"stopped", "stopped by a signal"},
                                                   {"throttled", "throttled by a CPU quota"},
                                                   {"preempted", "preempted by another thread"},
                                                   {"woke_late", "waited for its CPU after waking"},
                                                   {"page_fault", "page faults"},
                                                   {"blocked", "blocked in the kernel"},
                                                   {"stolen", "its CPU was taken by a hypervisor or by interrupts"},
                                                   {"running", "ran all the while, in the library or the kernel"},
                                                   {"interrupts", "a burst of interrupts"},
                                                   {"unknown", "nothing that the kernel counts"}}};

struct Diagnosis {
  const Cause* cause = &all_causes.back();
  std::optional<std::size_t> side{};  ///< The rank that it befell.
};

Diagnosis diagnose(const Spike& spike, const Case& one);

/// "responder: preempted by another thread". Between hosts, the side has its host's name.
std::string describe_cause(const Spike& spike, const Case& one);

/// "2 preemptions, 3.10 ms queued; in 20.0 ms: 14 interrupts": what one side counted, without the zeros.
std::string describe_counts(const std::map<std::string, double>& side);

/// Such as "2025-01-31T09:30:00.123456Z".
std::string time_of(const Spike& spike);

/// A table of the worst few of each case. Empty if spikes were not looked for.
std::string spikes_table(const std::vector<const Case*>& cases);

}  // namespace hetbench
