// The list of suites, and the one place where an adapter meets them.
#pragma once

#include "performance/devices/any_stack.hpp"
#include "performance/fanout.hpp"
#include "performance/flows.hpp"
#include "performance/idle.hpp"
#include "performance/incast.hpp"
#include "performance/jitter.hpp"
#include "performance/latency.hpp"
#include "performance/lifecycle.hpp"
#include "performance/loaded.hpp"
#include "performance/one_sided.hpp"
#include "performance/overlap.hpp"
#include "performance/random.hpp"
#include "performance/throughput.hpp"

namespace hetbench {

template <class... Suite>
struct SuiteList {
  static std::vector<SuiteInfo> infos() { return {Suite::info()...}; }

  template <class Stack>
  static Outcome run(const Site& site) {
    return site.slice.uses_device() ? run_on_device(site, ErasedStack<Stack>::make) : run_named<Stack>(site);
  }

  template <class Stack>
  static Outcome run_named(const Site& site) {
    Outcome outcome;
    if (!(run_if_named<Suite, Stack>(site, outcome) || ...)) {
      throw Unsupported("this build has no suite '" + site.slice.suite + "'");
    }
    return outcome;
  }

 private:
  template <class One, class Stack>
  static bool run_if_named(const Site& site, Outcome& outcome) {
    if (One::info().name != site.slice.suite) return false;
    if constexpr (requires { One::template run<Stack>(site); }) {
      outcome = One::template run<Stack>(site);
      return true;
    } else if constexpr (!MessageStack<Stack>) {
      throw Unsupported("it has only one-sided operations");
    } else {
      throw Unsupported("the " + site.slice.suite + " suite does not apply to it");
    }
  }
};

/// A suite is a class with `info()` and a function template `run`, whose constraint says which stacks it takes.
using Suites = SuiteList<Latency, Throughput, Jitter, Flows, Bidirectional, Write, Read, Atomic, Random, Handoff,
                         Blocks, Overlap, Loaded, Incast, Fanout, Idle, Setup, Recovery>;

}  // namespace hetbench
