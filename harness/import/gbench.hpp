// Files of Google Benchmark's JSON, as results.
#pragma once

#include "import/import.hpp"

namespace hetbench::importing {

/// Adds a case for each benchmark. Runs of one program on one host are pooled, and a benchmark that another program has
/// too gets another contender there. `alone` says that no other tool's figures are imported, so that the files' host
/// and time are those of the results.
void add_gbench_files(const std::vector<const ForeignFile*>& files, const ImportOptions& options, bool alone,
                      Imported& imported);

}  // namespace hetbench::importing
