#include "programs/discovery.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

using Lines = std::vector<std::string>;
using PatternOf = std::string (*)(std::string_view line);

/// A program's own output may change from run to run, and so look like a name by chance, but hardly this often.
constexpr int listings_that_prove_a_name = 5;

Case failed_case(const std::string& line, const std::string& reason) {
  Case failed = gbench_case(line);
  failed.status = CaseStatus::failed;
  failed.reason = valid_utf8(reason);
  return failed;
}

std::vector<Lines> in_batches(const Lines& lines, PatternOf pattern_of, std::size_t most) {
  std::vector<Lines> batches;
  std::size_t bytes = 0;
  for (const std::string& line : lines) {
    const std::size_t size = pattern_of(line).size();
    if (batches.empty() || !fits_in_batch(batches.back().size(), bytes, size, most)) {
      batches.emplace_back();
      bytes = 0;
    }
    batches.back().push_back(line);
    bytes += size;
  }
  return batches;
}

Lines patterns_of(const Lines& lines, PatternOf pattern_of) {
  Lines patterns;
  std::ranges::transform(lines, std::back_inserter(patterns), pattern_of);
  return patterns;
}

/// The program's own output may run into the start of a line, so only the end counts.
std::size_t times_in(const Lines& lines, const std::string& name) {
  return std::ranges::count_if(
      lines, [&](const std::string& line) { return name.empty() ? line.empty() : line.ends_with(name); });
}

class Discovery {
 public:
  explicit Discovery(GbenchProgram& program) : program_(program) {}

  std::vector<FoundBenchmark> run(const Lines& listed) {
    Lines lines;
    for (const std::string& line : listed) {
      if (spellings_.emplace(valid_utf8(line), line).second) lines.push_back(line);
    }
    try_in_batches(lines, exact_pattern);
    // What is left is the program's own output, a name that such output ran into, or a part of a name with a newline.
    std::erase_if(lines, [&](const std::string& line) { return known_.contains(valid_utf8(line)); });
    try_in_batches(lines, loose_pattern);
    fail_those_without_results(listed);
    return std::move(found_);
  }

 private:
  void try_in_batches(const Lines& lines, PatternOf pattern_of) {
    for (const Lines& batch : in_batches(lines, pattern_of, program_.batch_size())) try_batch(batch, pattern_of);
  }

  void try_batch(const Lines& lines, PatternOf pattern_of) {
    if (!has_announced_ && std::chrono::steady_clock::now() > began_ + std::chrono::seconds(3)) {
      has_announced_ = true;
      tell_user(fmt::format("hetbench: running each benchmark of {} once, before the rounds; {} of about {} so far\n",
                            program_.description(), found_.size(), spellings_.size()));
    }
    const GbenchProgram::Output output = program_.run({patterns_of(lines, pattern_of)});
    if (output.failure.empty()) {
      for (const auto& [name, cases] : output.cases) add(name, cases);
    } else if (lines.size() == 1) {
      add(valid_utf8(lines[0]), {failed_case(lines[0], output.failure)});
    } else {
      for (const std::string& line : lines) try_batch({line}, pattern_of);
    }
  }

  /// A line that gave no result is a benchmark all the same if the program lists it when asked for just that name.
  void fail_those_without_results(const Lines& listed) {
    constexpr std::size_t most_in_listing = 256;
    std::map<std::string, std::size_t> counts;
    for (const std::string& line : listed) ++counts[line];
    const auto is_missing = [&](const std::string& line) { return counts[line] > known_[valid_utf8(line)]; };
    for (int listing = 0; listing < listings_that_prove_a_name; ++listing) {
      Lines missing;
      for (const auto& [line, count] : counts) {
        if (is_missing(line)) missing.push_back(line);
      }
      for (const Lines& batch : in_batches(missing, exact_pattern, most_in_listing)) {
        const Lines again = program_.lines_listed_for(patterns_of(batch, exact_pattern));
        const Lines own = program_.lines_listed_for({});
        for (const std::string& line : batch) {
          const std::size_t times = times_in(again, line);
          counts[line] = std::min(counts[line], times - std::min(times, times_in(own, line)));
        }
      }
    }
    for (const std::string& line : listed) {
      if (!is_missing(line)) continue;
      add_one(valid_utf8(line), failed_case(line,
                                            "the program lists it, but gave no result for it; if a script runs several "
                                            "programs, gate each by itself"));
    }
  }

  void add(const std::string& name, const std::vector<Case>& cases) {
    if (known_.contains(name)) return;
    for (const Case& one : cases) add_one(name, one);
  }

  void add_one(const std::string& name, Case first) {
    while (++uses_[first.name] > 1) first.name += fmt::format(" #{}", uses_[first.name]);
    // Short slices may time other work than a long run does, so stored gates must be able to tell the two apart.
    if (program_.obeys_min_time(name)) first.spans += ", in short slices";
    found_.push_back({std::move(first), name, known_[name]++,
                      exact_pattern(spellings_.contains(name) ? spellings_.at(name) : name)});
  }

  GbenchProgram& program_;
  std::map<std::string, std::string> spellings_;  ///< The bytes of each line, by its form in valid UTF-8.
  std::map<std::string, std::size_t> known_;      ///< How many benchmarks have each name.
  std::map<std::string, int> uses_;
  std::vector<FoundBenchmark> found_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  bool has_announced_ = false;
};

}  // namespace

std::vector<FoundBenchmark> discover(GbenchProgram& program, const std::vector<std::string>& lines) {
  return Discovery(program).run(lines);
}

}  // namespace hetbench
