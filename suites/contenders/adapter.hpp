// A stack with its type erased: all that a worker needs of it.
#pragma once

#include <string>

#include "performance/slice.hpp"

namespace hetbench {

struct Adapter {
  /// Called once in a worker's life, after pinning, on every rank at once. Returns the library's name and version.
  std::string (*start)(const Place& place, Peers& peers);
  /// `Suites::run<Stack>`.
  Outcome (*run)(const Site& site);
};

/// The adapter of a worker program that holds only one, so that hetbench itself need not link its library.
extern const Adapter linked_adapter;

}  // namespace hetbench
