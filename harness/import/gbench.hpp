// Files of Google Benchmark's JSON, as results.
//
// `real_time` becomes the figure, repetitions become rounds, and aggregates count only if nothing else was saved.
// `cpu_time` and each finite counter are the medians of the repetitions. An error fails its case, and a second
// benchmark of one name gets " #2". The file's date and host become the run's, and the program's own context becomes
// labels.
#pragma once

#include "import/import.hpp"

namespace hetbench::importing {

/// Adds a case for each benchmark. Runs of one program on one host are pooled, and a benchmark that another program has
/// too gets another contender there. `alone` says that no other tool's figures are imported, so that the files' host
/// and time are those of the results.
void add_gbench_files(const std::vector<const ForeignFile*>& files, const ImportOptions& options, bool alone,
                      Imported& imported);

}  // namespace hetbench::importing
