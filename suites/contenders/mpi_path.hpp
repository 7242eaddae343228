// The way that an MPI library really took between ranks 0 and 1. The standard has no call that tells.
#pragma once

#include <mpi.h>

#include <string>

#include "performance/slice.hpp"

namespace hetbench {

class MpiPath {
 public:
  /// Collective, after `MPI_Init`. It passes a message, and sees what carried it.
  static MpiPath find();

  void describe(const Place& place, Outcome& outcome) const;

 private:
  std::string layer_;      ///< Open MPI's PML, or the MTL under it. Empty for ob1, and in another library.
  std::string interface_;  ///< If TCP carried the message.
  bool is_on_one_host_ = false;
  bool is_known_ = false;
};

/// Collective.
bool is_on_one_host(MPI_Comm pair);

}  // namespace hetbench
