// Results files, named one by one or by their folder.
#pragma once

#include <ctime>

#include "results/results.hpp"

namespace hetbench {

struct StoredRun {
  std::filesystem::path file;
  Results results;
  std::time_t time = 0;          ///< When it was measured or, if it does not say, when its file was written.
  std::time_t gate_time = 0;     ///< When its gate gave the verdict, which for stored runs may be long after.
  bool has_judged_copy = false;  ///< Another file holds it with a verdict, and has lent it its commit and labels.

  /// Empty if the context lacks it.
  [[nodiscard]] std::string fact(const std::string& name) const;
  /// Such as "0,1", or "0,1 (load cpu)": runs that differ in this never share a chart or a series.
  [[nodiscard]] std::string cpus() const;
};

/// Both throw UsageError.
StoredRun read_run(const std::filesystem::path& file);
StoredRun stored_run(const std::filesystem::path& file, Results results);

std::vector<const StoredRun*> pointers_to(const std::vector<StoredRun>& runs);

/// Whether one is a copy of the other: it has the same time, figures, commit and labels. A gate that saved the copy may
/// have added labels, and a commit if the user had given none.
bool same_run(const StoredRun& one, const StoredRun& other);

/// By time, and then by the name of the file, in which 9 comes before 10.
bool is_older(const StoredRun& one, const StoredRun& other);

/// Those that have a gate, the newest verdict first. Of verdicts of the same second, the worst is first.
std::vector<const StoredRun*> newest_gates_first(const std::vector<const StoredRun*>& runs);

/// The `*.json` at any depth, but for what is hidden. Throws UsageError if the folder cannot be listed.
std::vector<std::filesystem::path> results_files_in(const std::filesystem::path& folder);

struct Archive {
  std::vector<StoredRun> runs;          ///< The oldest first.
  std::vector<std::string> unreadable;  ///< A message for each file of a folder that was left out.
};

/// A bad file throws UsageError if it is named. In a folder it is only listed as unreadable.
Archive read_whatever_is_in(const std::vector<std::string>& paths);

/// The same, but it names the unreadable files on standard error, and throws UsageError if there is no run.
Archive read_archive(const std::vector<std::string>& paths);

/// Such as "blocks: 16"; empty in a suite that has no variants.
std::string variant_name(const std::string& axis, std::size_t variant);

/// How much longer it takes than the contender `via`, which must be a key of its ratios: over 1 is always worse.
std::optional<Estimate> slowdown_against(const Case& one, const std::string& via);

}  // namespace hetbench
