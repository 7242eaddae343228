#include "programs/gbench_program.hpp"

#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "import/gbench_json.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// A longer line than this is no name, and would not fit in an argument.
constexpr std::size_t longest_line = 16384;
constexpr std::size_t most_in_batch = 64;

constexpr std::string_view matches_nothing = "^hetbench looks for no such benchmark$";

/// The library's regular expressions are POSIX's extended ones, in which only these may be escaped.
std::string escaped(std::string_view text) {
  constexpr std::string_view special = R"(.[\()*+?{|^$)";
  std::string pattern;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) {
    line.erase(0, line.rfind('\0') + 1);  // No argument can hold one.
    lines.push_back(line.substr(line.size() - std::min(line.size(), longest_line)));
  }
  return lines;
}

void read_into(GbenchProgram::Output& output, const std::string& json) {
  std::map<std::string, std::vector<GbenchRun>> by_name;
  for (GbenchRun& run : read_gbench(json, "its output").runs) by_name[run.name].push_back(std::move(run));
  for (const auto& [name, runs] : by_name) {
    std::vector<Case> cases = cases_of(runs);
    if (!cases.empty()) output.cases[name] = std::move(cases);
  }
}

}  // namespace

std::string exact_pattern(std::string_view name) { return '^' + escaped(name) + '$'; }

std::string loose_pattern(std::string_view line) {
  constexpr std::size_t longest = 200;
  if (line.empty()) return "\n$";
  line.remove_prefix(line.size() - std::min(line.size(), longest));
  // For "abc", the ends are ((a)?b)?c.
  std::string ends(line.size() - 1, '(');
  for (std::size_t at = 0; at < line.size(); ++at) ends += (at == 0 ? "" : ")?") + escaped(line.substr(at, 1));
  return fmt::format("^{}$|\n{}$", ends, escaped(line));
}

GbenchProgram::GbenchProgram(std::string option, std::string command, std::chrono::nanoseconds limit)
    : option_(std::move(option)), command_(std::move(command)), limit_(limit) {
  std::error_code ignored;
  if (!std::filesystem::exists(command_, ignored)) {
    words_ = {"/bin/sh", "-c", command_.substr(0, command_.find_last_not_of(" \t\r\n") + 1) + " \"$@\"", "sh"};
  } else if (access(command_.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(command_, ignored)) {
    words_ = {std::filesystem::absolute(command_)};
  } else {
    throw UsageError(description() +
                     " is not an executable file; a program may need chmod +x, and saved JSON is for hetbench import");
  }
}

std::string GbenchProgram::description() const { return fmt::format("{} '{}'", option_, printable(command_)); }

std::vector<std::string> GbenchProgram::with_flags(const std::string& filter, const Request& request) const {
  std::vector<std::string> words = words_;
  const auto add_unless_given = [&](const std::string& flag, const std::string& value) {
    if (command_.find(flag) == std::string::npos) words.push_back(flag + value);
  };
  add_unless_given("--benchmark_min_time=",
                   fmt::format("{:.6f}{}", request.min_time.count(), time_has_unit_ ? "s" : ""));
  // One untimed iteration keeps first use, such as filling a table, out of a slice that has time for only one.
  add_unless_given("--benchmark_min_warmup_time=", "1e-9");
  add_unless_given("--benchmark_repetitions=", std::to_string(request.repetitions));
  if (!filter.empty()) words.push_back("--benchmark_filter=" + filter);
  return words;
}

GbenchProgram::Listing GbenchProgram::list_once(const std::string& filter) {
  const MemoryFile output;
  Launch launch{.command = with_flags(filter, {}), .limit = limit_, .output = &output};
  launch.command.emplace_back("--benchmark_list_tests=true");
  const Exit exit = run_to_end(launch);
  if (exit.status == 126 || exit.status == 127) {
    throw UsageError(fmt::format("{} cannot be started: {}", description(), printable(exit.errors)));
  }
  start_up_ = std::min<Seconds>(start_up_, exit.time);
  return {lines_of(output.whole()), exit.errors, exit.failure};
}

GbenchProgram::Listing GbenchProgram::list(const std::string& filter) {
  Listing listing = list_once(filter);
  // Version 1.7 refuses a time with a unit, and later ones complain of a time without.
  const bool failed_at_once = !listing.failure.empty() && start_up_ < limit_;
  if (failed_at_once || listing.errors.find("benchmark_min_time") != std::string::npos) {
    time_has_unit_ = false;
    listing = list_once(filter);
  }
  if (!listing.failure.empty()) return listing;
  // What it also prints when it has nothing to list is its own.
  std::map<std::string, std::size_t> own;
  for (const std::string& line : lines_listed_for({})) ++own[line];
  std::vector<std::string> lines;
  for (std::string& line : listing.lines) {
    if (own[line] == 0) {
      lines.push_back(std::move(line));
    } else {
      --own[line];
    }
  }
  listing.lines = std::move(lines);
  return listing;
}

std::vector<std::string> GbenchProgram::lines_listed_for(const std::vector<std::string>& patterns) {
  return list_once(patterns.empty() ? std::string(matches_nothing) : fmt::format("{}", fmt::join(patterns, "|"))).lines;
}

bool GbenchProgram::obeys_min_time(std::string_view benchmark) const {
  return command_.find("--benchmark_min_time=") == std::string::npos &&
         benchmark.find("/min_time:") == std::string_view::npos &&
         benchmark.find("/iterations:") == std::string_view::npos;
}

bool GbenchProgram::Output::has_fault() const {
  const auto is_spoilt = [](const auto& named) {
    return std::ranges::any_of(named.second, [](const Case& one) { return one.status != CaseStatus::ok; });
  };
  return !failure.empty() || std::ranges::any_of(cases, is_spoilt);
}

GbenchProgram::Output GbenchProgram::run(const Request& request) {
  const MemoryFile json;
  return output_of(run_to_end(launch_for(request, json)), json);
}

Launch GbenchProgram::launch_for(const Request& request, const MemoryFile& json) const {
  Launch launch{with_flags(fmt::format("{}", fmt::join(request.patterns, "|")), request), limit_, request.first_cpu};
  // The console's format would fill standard error with a description of the machine, and hide why a run failed.
  launch.command.insert(launch.command.end(),
                        {"--benchmark_format=json", "--benchmark_out_format=json", "--benchmark_out=" + json.path()});
  return launch;
}

GbenchProgram::Output GbenchProgram::output_of(const Exit& exit, const MemoryFile& json) {
  Output output{.failure = exit.failure, .time = exit.time - start_up_};
  if (json.size() == 0 && exit.errors.find("Failed to match any benchmarks") != std::string::npos) return {};
  if (!output.failure.empty() || json.size() == 0) return output;
  longest_run_ = std::max(longest_run_, exit.time);
  try {
    read_into(output, json.whole());
  } catch (const UsageError& error) {
    output.failure = error.what();
  }
  return output;
}

std::size_t GbenchProgram::batch_size() const {
  // A benchmark that runs alone is nearest in time to its counterpart, and is disturbed by no other.
  if (start_up_ < 25ms) return 1;
  return static_cast<std::size_t>(std::min<double>(start_up_ / 4ms, most_in_batch));
}

}  // namespace hetbench
