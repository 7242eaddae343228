#include "export/archive.hpp"

#include <sys/stat.h>

#include <cstring>
#include <numeric>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/in_parallel.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;

/// RFC 3339, which is what the schema asks for.
std::time_t parse_time(const StoredRun& run, const std::string& key) {
  const std::string text = run.fact(key);
  std::tm parts{};
  const bool spaced = text.find('T') == std::string::npos;
  const char* rest = strptime(text.c_str(), spaced ? "%F %T" : "%FT%T", &parts);
  if (rest != nullptr && *rest == '.') rest += std::strspn(rest, ".0123456789");
  if (rest != nullptr) rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') {
    throw UsageError(fmt::format("{}: at .context.{}: expected a time such as 2025-01-31T09:30:00Z, and found '{:.40}'",
                                 run.file.string(), key, text));
  }
  const long offset = parts.tm_gmtoff;
  return timegm(&parts) - offset;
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

/// A gate on stored runs saves its candidate again, with the verdict. Beside the original, that is no second run.
void drop_copied_cases(std::vector<StoredRun>& runs) {
  const auto context_of = [](const StoredRun& run) {
    std::map<std::string, std::string> context = run.results.context;
    context.erase("gate_time");
    return context;
  };
  for (StoredRun& copy : runs) {
    const auto is_original = [&](const StoredRun& run) {
      return &run != &copy && run.time == copy.time && run.results.seed == copy.results.seed &&
             context_of(run) == context_of(copy) && run.results.cases.size() == copy.results.cases.size();
    };
    if (copy.results.gate && std::ranges::any_of(runs, is_original)) copy.results.cases.clear();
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

std::string StoredRun::cpus() const { return fmt::format("{}", fmt::join(results.pinning, ",")); }

StoredRun read_run(const fs::path& file) {
  StoredRun run{file, read_results(file)};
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

bool is_older(const StoredRun& one, const StoredRun& other) {
  return std::tie(one.time, one.file) < std::tie(other.time, other.file);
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

Archive read_archive(const std::vector<std::string>& paths) {
  std::vector<InputFile> inputs = inputs_for(paths);
  read_in_parallel(inputs);

  Archive archive;
  for (InputFile& input : inputs) {
    if (input.run) {
      archive.runs.push_back(std::move(*input.run));
      continue;
    }
    if (input.named) throw UsageError(input.error);
    fmt::print(stderr, "hetbench: left out {}\n", archive.unreadable.emplace_back(input.error));
  }
  if (archive.runs.empty()) throw UsageError(fmt::format("no results in {}", fmt::join(paths, ", ")));
  std::ranges::sort(archive.runs, is_older);
  drop_copied_cases(archive.runs);
  return archive;
}

void check_out_option(const std::string& out) {
  if (out.empty()) throw UsageError("--out needs a file, or - for standard output");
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
