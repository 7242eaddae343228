// A run over many hosts measures each case on every link.
#pragma once

#include "results/results.hpp"

namespace hetbench {

/// The key that the case has in common with itself on the other links.
inline CaseKey on_any_link(const Case& one) {
  CaseKey key = one.key();
  key.source = key.target = {};
  return key;
}

}  // namespace hetbench
