// Finds a run's history among whatever a folder holds.
#include <fmt/format.h>

#include "base/errors.hpp"
#include "contenders/catalog.hpp"
#include "gate/history.hpp"
#include "results/destination.hpp"
#include "results/hardware.hpp"
#include "stats/history.hpp"

namespace hetbench {
namespace {

std::string label_in(const StoredRun& run, const std::string& key) {
  return run.results.labels.contains(key) ? run.results.labels.at(key) : key == executable_key ? run.fact(key) : "";
}

void require_label(const StoredRun& run, const std::string& key) {
  if (run.results.labels.contains(key) || !label_in(run, key).empty()) return;
  if (const std::size_t sign = key.find('='); sign != std::string::npos) {
    throw UsageError(
        fmt::format("bad --same-label '{}'; give only the key, as in --same-label {}. The value is that of {}", key,
                    key.substr(0, sign), run.file.string()));
  }
  throw UsageError(fmt::format("--same-label '{}': {} has no such label", key, run.file.string()));
}

/// Leaves out the runs for which `unfit` holds, with a note.
void leave_out(EarlierRuns& earlier, std::string_view cause, const std::function<bool(const StoredRun&)>& unfit) {
  std::vector<std::string> names;
  std::erase_if(earlier.runs, [&](const StoredRun* run) {
    if (!unfit(*run)) return false;
    names.push_back(run->file.string());
    return true;
  });
  if (names.empty()) return;
  earlier.notes.push_back(fmt::format("left out, as {}: {}{}", cause, names.back(),
                                      names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : ""));
}

/// Runs of one second are in the order of their names. A new run that the folder does not hold is the last of them.
void leave_out_later_runs(EarlierRuns& earlier, const Archive& archive, const StoredRun& newest) {
  const auto place = std::ranges::find_if(archive.runs, [&](const StoredRun& run) {
    return !run.results.cases.empty() && (same_file(run.file, newest.file) || same_run(run, newest));
  });
  leave_out(earlier, "measured later", [&](const StoredRun& run) {
    // The time of a file stands in for that of an undated run, and says little once the folder has been copied.
    if (run.fact("time").empty()) return false;
    if (run.time != newest.time) return run.time > newest.time;
    return place != archive.runs.end() && is_older(*place, run);
  });
}

/// A CI service gives each job another machine of one kind, or only another name. Then no host has a history of its
/// own, and the differences between hosts are part of the noise that the history shows.
void leave_out_other_hardware(EarlierRuns& earlier, const StoredRun& newest) {
  const auto other_host = [&](const StoredRun& run) { return !other_hardware(run.results, newest.results).empty(); };
  const auto other_kind = [&](const StoredRun& run) {
    Results renamed{.context = run.results.context, .pinning = run.results.pinning, .hosts = run.results.hosts};
    renamed.context.erase("host");
    return !other_hardware(renamed, newest.results).empty();
  };
  std::size_t own_runs = 0;
  std::set<std::string> like_hosts;
  for (const StoredRun* run : earlier.runs) {
    if (!other_host(*run)) ++own_runs;
    if (!other_kind(*run)) like_hosts.insert(run->fact("host"));
  }
  if (own_runs >= fewest_earlier_runs || like_hosts.size() < fewest_earlier_runs) {
    return leave_out(earlier, "measured on another machine, other CPUs or another link", other_host);
  }
  leave_out(earlier, "measured on another kind of machine, other CPUs or another link", other_kind);
  earlier.notes.push_back(
      fmt::format("this host has too few runs of its own, so those of {} hosts of its kind count", like_hosts.size()));
}

/// Git abbreviates a hash to any length from seven digits. A build number is no hash.
bool same_commit(std::string_view one, std::string_view other) {
  constexpr std::size_t shortest_abbreviation = 7;
  if (one.size() > other.size()) std::swap(one, other);
  const bool is_hash = other.find_first_not_of("0123456789abcdef") == std::string_view::npos &&
                       other.find_first_not_of("0123456789") != std::string_view::npos;
  return one == other || (is_hash && one.size() >= shortest_abbreviation && other.starts_with(one));
}

/// The oldest run that has this commit or file.
const StoredRun& run_named(const std::string& name, const Archive& archive, const StoredRun* newest) {
  const auto is_it = [&](const StoredRun& run) {
    return same_commit(run.fact("commit"), name) || same_file(run.file, name) || run.file.filename() == name;
  };
  if (const auto found = std::ranges::find_if(archive.runs, is_it); found != archive.runs.end()) return *found;
  if (is_it(*newest)) return *newest;
  throw UsageError(fmt::format("--since '{}' is neither the commit nor the file of any run in the history", name));
}

}  // namespace

EarlierRuns earlier_runs(const Archive& archive, const StoredRun& newest, const HistoryFilter& filter) {
  EarlierRuns earlier;
  for (const std::string& message : archive.unreadable) earlier.notes.push_back("left out " + message);
  for (const StoredRun& run : archive.runs) {
    const auto is_copy = [&](const StoredRun* other) { return same_run(run, *other); };
    if (run.results.cases.empty() || same_file(run.file, newest.file) || is_copy(&newest) ||
        std::ranges::any_of(earlier.runs, is_copy))
      continue;
    earlier.runs.push_back(&run);
  }
  leave_out_later_runs(earlier, archive, newest);
  if (!filter.since.empty()) {
    const StoredRun& first = run_named(filter.since, archive, &newest);
    earlier.starts_here = &first == &newest || same_run(first, newest);
    std::erase_if(earlier.runs, [&](const StoredRun* run) { return earlier.starts_here || is_older(*run, first); });
  }
  for (const std::string& key : filter.same_labels) {
    require_label(newest, key);
    std::erase_if(earlier.runs, [&](const StoredRun* run) { return label_in(*run, key) != label_in(newest, key); });
  }
  leave_out(earlier, "interrupted", [](const StoredRun& run) { return run.results.incomplete; });
  const CaseIndex wanted(newest.results);
  leave_out(earlier, "of other cases or settings", [&](const StoredRun& run) {
    return std::ranges::none_of(run.results.cases, [&](const Case& one) {
      return one.via != machine_floor && wanted.find(one.key()) != nullptr;
    });
  });
  leave_out_other_hardware(earlier, newest);
  if (earlier.runs.size() > most_earlier_runs)
    earlier.runs.erase(earlier.runs.begin(), earlier.runs.end() - most_earlier_runs);
  return earlier;
}

}  // namespace hetbench
