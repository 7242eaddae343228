#include "results/archive.hpp"

#include <sys/stat.h>

#include <cstring>
#include <numeric>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/in_parallel.hpp"
#include "results/hardware.hpp"
#include "results/timestamp.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;

std::time_t parse_time(const StoredRun& run, const std::string& key) {
  if (const auto time = parse_timestamp(run.fact(key))) return *time;
  throw UsageError(fmt::format("{}: at .context.{}: expected a time such as 2025-01-31T09:30:00Z, and found '{:.40}'",
                               run.file.string(), key, run.fact(key)));
}

struct InputFile {
  fs::path file;
  bool named = false;
  std::optional<StoredRun> run{};
  std::string error{};
};

std::vector<InputFile> inputs_for(const std::vector<std::string>& paths) {
  if (paths.empty()) throw UsageError("name a results file, or a folder of them; hetbench run --out FILE makes one");
  std::vector<InputFile> inputs;
  std::set<fs::path> seen;
  for (const fs::path path : paths) {
    std::error_code left_to_the_reader;
    const bool folder = fs::is_directory(path, left_to_the_reader);
    for (const fs::path& file : folder ? results_files_in(path) : std::vector{path}) {
      if (seen.insert(fs::current_path() / file.lexically_normal()).second) inputs.push_back({file, !folder});
    }
  }
  return inputs;
}

bool same_figures(const StoredRun& one, const StoredRun& other) {
  const auto same_case = [](const Case& ours, const Case& theirs) {
    return ours.rounds == theirs.rounds && ours.estimate.value == theirs.estimate.value && ours.key() == theirs.key();
  };
  return std::ranges::equal(one.results.cases, other.results.cases, same_case);
}

/// Whether `copy` has the commit and labels of `original`, and besides only what a gate may have added.
bool is_named_after(const StoredRun& copy, const StoredRun& original) {
  const std::string commit = original.fact("commit");
  if (!copy.results.gate && !copy.has_judged_copy) {
    return copy.fact("commit") == commit && copy.results.labels == original.results.labels;
  }
  return (commit.empty() || commit == copy.fact("commit") || commit == copy.fact("hetbench_commit")) &&
         std::ranges::includes(copy.results.labels, original.results.labels);
}

/// A gate on stored runs saves its candidate again, with the verdict. Beside the original, that is no second run. Any
/// commit or labels that the gate was given are the original's too.
void drop_copied_cases(std::vector<StoredRun>& runs) {
  for (StoredRun& copy : runs) {
    if (!copy.results.gate || copy.results.cases.empty()) continue;
    const auto original = std::ranges::find_if(runs, [&](const StoredRun& run) {
      return &run != &copy && run.time == copy.time && run.fact("host") == copy.fact("host") && same_run(run, copy);
    });
    if (original == runs.end()) continue;
    copy.results.cases.clear();
    original->has_judged_copy = true;
    original->results.labels.insert(copy.results.labels.begin(), copy.results.labels.end());
    const bool renamed = !copy.fact("hetbench_commit").empty() || original->fact("commit").empty();
    if (renamed && !copy.fact("commit").empty()) original->results.context["commit"] = copy.fact("commit");
  }
}

/// Parsing is most of the time that many files take.
void read_in_parallel(std::vector<InputFile>& inputs) {
  constexpr unsigned most_threads = 8;
  in_parallel(inputs.size(), std::clamp(std::thread::hardware_concurrency(), 1U, most_threads), [&](std::size_t at) {
    try {
      inputs[at].run = read_run(inputs[at].file);
    } catch (const std::exception& error) {
      inputs[at].error = error.what();
    }
  });
}

}  // namespace

std::string StoredRun::fact(const std::string& name) const {
  return results.context.contains(name) ? results.context.at(name) : "";
}

std::string StoredRun::cpus() const {
  const std::string conditions = real_time_conditions(results);
  return fmt::format("{}{}", fmt::join(results.pinning, ","), conditions.empty() ? "" : " (" + conditions + ")");
}

StoredRun read_run(const fs::path& file) { return stored_run(file, read_results(file)); }

StoredRun stored_run(const fs::path& file, Results results) {
  StoredRun run{file, std::move(results)};
  if (!run.fact("time").empty()) {
    run.time = parse_time(run, "time");
  } else if (struct stat status{}; stat(file.c_str(), &status) == 0) {
    run.time = status.st_mtime;
  }
  run.gate_time = run.fact("gate_time").empty() ? run.time : parse_time(run, "gate_time");
  return run;
}

std::vector<const StoredRun*> pointers_to(const std::vector<StoredRun>& runs) {
  std::vector<const StoredRun*> pointers(runs.size());
  std::iota(pointers.begin(), pointers.end(), runs.data());
  return pointers;
}

bool same_run(const StoredRun& one, const StoredRun& other) {
  return one.fact("time") == other.fact("time") && same_figures(one, other) &&
         (is_named_after(one, other) || is_named_after(other, one));
}

bool is_older(const StoredRun& one, const StoredRun& other) {
  return one.time != other.time ? one.time < other.time : strverscmp(one.file.c_str(), other.file.c_str()) < 0;
}

std::vector<const StoredRun*> newest_gates_first(const std::vector<const StoredRun*>& runs) {
  std::vector<const StoredRun*> gated;
  std::ranges::copy_if(runs, std::back_inserter(gated),
                       [](const StoredRun* run) { return run->results.gate.has_value(); });
  std::ranges::sort(gated, std::greater(), [](const StoredRun* run) {
    return std::tie(run->gate_time, run->results.gate->verdict, run->time, run->file);
  });
  return gated;
}

std::vector<fs::path> results_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  const fs::directory_iterator listable(folder, error);
  fs::recursive_directory_iterator entry;
  if (!error) entry = {folder, fs::directory_options::skip_permission_denied, error};
  for (; !error && entry != end(entry); entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code vanished;
    if (name.starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (strcasecmp(entry->path().extension().c_str(), ".json") == 0 && !name.ends_with(".schema.json") &&
               entry->is_regular_file(vanished)) {
      files.push_back(entry->path());
    }
  }
  if (error) throw UsageError(fmt::format("cannot list the folder '{}': {}", folder.string(), error.message()));
  std::ranges::sort(files);
  return files;
}

Archive read_whatever_is_in(const std::vector<std::string>& paths) {
  std::vector<InputFile> inputs = inputs_for(paths);
  read_in_parallel(inputs);

  Archive archive;
  for (InputFile& input : inputs) {
    if (input.run) {
      archive.runs.push_back(std::move(*input.run));
    } else if (input.named) {
      throw UsageError(input.error);
    } else {
      archive.unreadable.push_back(input.error);
    }
  }
  std::ranges::sort(archive.runs, is_older);
  drop_copied_cases(archive.runs);
  return archive;
}

Archive read_archive(const std::vector<std::string>& paths) {
  Archive archive = read_whatever_is_in(paths);
  for (const std::string& message : archive.unreadable) fmt::print(stderr, "hetbench: left out {}\n", message);
  if (archive.runs.empty()) throw UsageError(fmt::format("no results in {}", fmt::join(paths, ", ")));
  return archive;
}

std::string variant_name(const std::string& axis, std::size_t variant) {
  return axis.empty() ? "" : fmt::format("{}: {}", axis, variant);
}

std::optional<Estimate> slowdown_against(const Case& one, const std::string& via) {
  const Estimate& ratio = one.ratios.at(via);
  if (one.lower_is_better()) return ratio;
  if (ratio.value <= 0) return {};
  Estimate inverse{1 / ratio.value};
  if (ratio.interval && ratio.interval->low > 0) inverse.interval = {1 / ratio.interval->high, 1 / ratio.interval->low};
  return inverse;
}

}  // namespace hetbench
