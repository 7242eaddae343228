#include "results/destination.hpp"

#include <csignal>
#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "contenders/catalog.hpp"
#include "contenders/posix.hpp"
#include "results/checksum.hpp"
#include "results/results.hpp"

namespace hetbench {
namespace {

namespace fs = std::filesystem;

struct KindInfo {
  std::string_view name;
  std::string_view opening{};  ///< How every file of the kind begins.
  std::string_view mark{};     ///< What it holds further on, where other programs' files begin in the same way.
};

constexpr std::string_view report_opening = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>hetbench report</title>
)";

/// By the value of FileKind.
constexpr std::array<KindInfo, 12> kinds{{
    {"the results of a run or a gate"},
    {"the results of a validation"},
    {"imported results"},
    {"a draft of a profile that nobody has edited"},
    {"a hetbench report", report_opening},
    {"a gate's verdict in Markdown that nobody has edited"},
    {"a gate's verdict in JUnit XML",
     "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites><testsuite name=\"hetbench gate\""},
    {"a validation in JUnit XML",
     "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites><testsuite name=\"hetcomm conformance\""},
    {"hetbench's metrics", "# HELP hetbench_"},
    {"hetbench's CSV", "time,host,commit,cpus,suite,via,size,variant,memory,wait,touch,locality,"},
    {"hetbench's export for Google Benchmark", "{\n  \"benchmarks\": [", "\n    \"executable\": \"hetbench\",\n"},
    {"a check's verdict in JUnit XML",
     "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites><testsuite name=\"hetbench check\""},
}};

const KindInfo& info_of(FileKind kind) { return kinds.at(static_cast<std::size_t>(kind)); }

bool is_results(FileKind kind) { return kind <= FileKind::imports; }

FileKind kind_of(const Results& results) {
  if (results.gate) return FileKind::measurements;
  if (!results.validation.empty()) return FileKind::validation;
  return results.context.contains("imported_from") ? FileKind::imports : FileKind::measurements;
}

/// A device, a pipe or an empty file has nothing to lose.
bool has_content(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent) && fs::file_size(path, absent) != 0;
}

bool is_of_kind(const fs::path& path, FileKind kind) {
  try {
    if (is_results(kind)) return kind_of(read_results(path)) == kind;
    const std::string text = read_input(path, most_mebibytes_of_results);
    if (kind == FileKind::profile_draft) return draft_checksum.matches(text);
    if (kind == FileKind::gate_markdown) return markdown_checksum.matches(text);
    return text.starts_with(info_of(kind).opening) && text.find(info_of(kind).mark) != std::string::npos;
  } catch (const UsageError&) {
    return false;
  }
}

/// The floor runs without being asked for, so it counts only where it ran alone.
bool measured_anything(const Results& results) {
  const auto ran = [](const RuleCheck& check) { return check.verdict == "pass" || check.verdict == "fail"; };
  const bool only_floor = std::ranges::all_of(results.cases, [](const Case& one) { return one.via == machine_floor; });
  return std::ranges::any_of(results.validation, ran) || std::ranges::any_of(results.cases, [&](const Case& one) {
           return one.status == CaseStatus::ok && (only_floor || one.via != machine_floor);
         });
}

/// Why `fresh` is no substitute for `stored`, or nothing if it is one.
std::string shortfall_of(const Results& fresh, const Results& stored) {
  if (!measured_anything(stored)) return {};
  if (fresh.incomplete) return "this run was interrupted";
  if (!measured_anything(fresh)) return "this run measured nothing";
  std::set<CaseKey> failed;
  for (const Case& one : fresh.cases) {
    if (one.status == CaseStatus::failed) failed.insert(one.key());
  }
  const auto would_be_lost = [&](const Case& one) {
    return one.status == CaseStatus::ok && failed.contains(one.key());
  };
  return std::ranges::any_of(stored.cases, would_be_lost) ? "it has figures for cases that failed in this run" : "";
}

/// Why a file may not simply be replaced.
struct Objection {
  std::string reason;     ///< Empty if it may.
  bool is_stale = false;  ///< It has an older verdict, which must not pass for the new one.
};

Objection objection_to(const std::string& content, FileKind kind, const fs::path& path) {
  if (!has_content(path)) return {};
  if (!is_of_kind(path, kind)) return {fmt::format("it is no longer {}", info_of(kind).name)};
  if (!is_results(kind)) return {};
  const Results fresh = parse_results(content, "the new results");
  const Results stored = read_results(path);
  const bool is_stale = fresh.gate && stored.gate;
  // To judge the same run again loses nothing.
  if (is_stale && to_json({.cases = fresh.cases}) == to_json({.cases = stored.cases})) return {};
  return {shortfall_of(fresh, stored), is_stale};
}

/// With the `label` "partial", "run.partial.json" for "run.json", then "run.partial-2.json", and so on.
fs::path unused_name_beside(const fs::path& path, std::string_view label) {
  for (int number = 1;; ++number) {
    const std::string suffix = number == 1 ? fmt::format(".{}", label) : fmt::format(".{}-{}", label, number);
    fs::path name = fs::path(path).replace_extension().concat(suffix + path.extension().string());
    if (!fs::exists(fs::symlink_status(name))) return name;
  }
}

void write_standard_output(const std::string& content) {
  if (std::fwrite(content.data(), 1, content.size(), stdout) != content.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "standard output");
  }
}

/// Results may have taken hours, so when their own file cannot be written they go wherever they can.
void rescue(const std::string& results) {
  std::string name;
  try {
    constexpr int extension_length = 5;
    std::string pattern = fs::temp_directory_path() / "hetbench-XXXXXX.json";
    const Descriptor file(mkstemps(pattern.data(), extension_length), "mkstemps");
    name = pattern;
    write_atomically(name, results);
    tell_user(fmt::format("hetbench: the results are saved in '{}' instead\n", name));
  } catch (const std::system_error&) {
    unlink(name.c_str());
    tell_user("hetbench: no file can take the results, so they go to standard output\n");
    write_standard_output(results);
  }
}

}  // namespace

bool same_file(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(one, other, absent);
}

Destination Destinations::open(std::string_view option, const std::string& path, FileKind kind,
                               const std::string& kept_input) {
  Destination destination(path, kind);
  if (!destination.wanted() || destination.is_standard_output()) return destination;
  try {
    check_writable(path);
    if (fs::is_other(path)) return destination;
    outputs_.push_back(fs::weakly_canonical(fs::absolute(path)));
  } catch (const std::system_error& error) {
    throw UsageError(fmt::format("cannot write {} '{}': {}", option, path, error.code().message()));
  }
  if (std::ranges::count(outputs_, outputs_.back()) > 1) {
    throw UsageError(fmt::format("{} '{}' would overwrite another output of this command", option, path));
  }
  destination.is_kept_input_ = same_file(path, kept_input);
  if (destination.is_kept_input_) return destination;
  if (std::ranges::any_of(inputs_, [&](const std::string& input) { return same_file(path, input); })) {
    throw UsageError(fmt::format("{} '{}' would overwrite a file that is being read", option, path));
  }
  if (has_content(path) && !is_of_kind(path, kind)) {
    throw UsageError(fmt::format("{} '{}' would overwrite a file that is not {}; choose another name, or remove it",
                                 option, path, info_of(kind).name));
  }
  if (const fs::path ending = fs::path(path).extension(); is_results(kind) && (ending == ".html" || ending == ".csv")) {
    tell_user(fmt::format("hetbench: '{}' will hold JSON; {} turns that into {}\n", path,
                          ending == ".csv" ? "hetbench export --format csv" : "hetbench report",
                          ending == ".csv" ? "CSV" : "a page"));
  }
  return destination;
}

std::string Destination::save(const std::string& content) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on the size of files is then an error, like a full disk.
  std::error_code absent;
  if (fs::last_write_time(saved_, absent) != saved_at_) saved_.clear();
  const auto [reason, is_stale] = is_kept_input_ || saved_ == path_ ? Objection{} : objection_to(content, kind_, path_);
  fs::path target = path_;
  std::string remark;
  if (!reason.empty() && is_stale) {
    const fs::path previous = unused_name_beside(path_, "previous");
    fs::copy_file(path_, previous);
    remark = fmt::format("'{}' has the new verdict. Its old results are kept in '{}', since {}.", path_,
                         previous.string(), reason);
  } else if (!reason.empty()) {
    target = saved_.empty() ? unused_name_beside(path_, "partial") : saved_;
    remark = fmt::format("'{}' is kept as it was, since {}. The new file is '{}'.", path_, reason, target.string());
  }
  write_atomically(target, content);
  if (target != saved_) fs::remove(saved_, absent);
  saved_ = target;
  saved_at_ = fs::last_write_time(saved_, absent);
  return remark;
}

void Destination::write(const std::string& content) {
  if (is_standard_output()) return write_standard_output(content);
  try {
    if (const std::string remark = save(content); !remark.empty()) tell_user(fmt::format("hetbench: {}\n", remark));
  } catch (const std::system_error&) {
    if (kind_ == FileKind::measurements || kind_ == FileKind::validation) rescue(content);
    throw;
  }
}

void Destination::checkpoint(const std::string& content) {
  try {
    if (wanted() && !is_standard_output() && !fs::is_other(path_)) save(content);
  } catch (const std::runtime_error& error) {
    if (std::exchange(checkpoint_failed_, true)) return;
    tell_user(fmt::format("\nhetbench: cannot save the results so far: {}. The run goes on.\n", error.what()));
  }
}

}  // namespace hetbench
