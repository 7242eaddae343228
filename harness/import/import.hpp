// The output of other benchmark tools, as results.
#pragma once

#include "results/results.hpp"

namespace hetbench {

struct ForeignFile {
  std::string name, text;
};

struct ImportOptions {
  std::string via;                  ///< Empty to name each contender after its tool.
  std::optional<std::size_t> size;  ///< For figures whose own cannot be told.
  std::string memory;               ///< The same.
  std::string test;                 ///< The same, as ucx_perftest's -t.
};

struct Imported {
  Results results;
  std::vector<std::string> notes;  ///< On what was left out, pooled or renamed.
};

/// Repeats of one measurement become the rounds of one case. Throws UsageError, naming the file, the line and the
/// cause.
Imported import_files(const std::vector<ForeignFile>& files, const ImportOptions& options);

}  // namespace hetbench
