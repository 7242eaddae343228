#include "programs/discovery.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "results/named_case.hpp"

namespace hetbench {
namespace {

using Lines = std::vector<std::string>;
using PatternOf = std::string (*)(std::string_view line);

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
    return std::move(found_);
  }

 private:
  void try_in_batches(const Lines& lines, PatternOf pattern_of) {
    Lines batch;
    std::size_t bytes = 0;
    for (const std::string& line : lines) {
      const std::size_t size = pattern_of(line).size();
      if (!fits_in_batch(batch.size(), bytes, size, program_.batch_size())) {
        try_batch(std::exchange(batch, {}), pattern_of);
        bytes = 0;
      }
      batch.push_back(line);
      bytes += size;
    }
    if (!batch.empty()) try_batch(batch, pattern_of);
  }

  void try_batch(const Lines& lines, PatternOf pattern_of) {
    if (!has_announced_ && std::chrono::steady_clock::now() > began_ + std::chrono::seconds(3)) {
      has_announced_ = true;
      tell_user(fmt::format("hetbench: running each benchmark of {} once, before the rounds; {} of about {} so far\n",
                            program_.description(), found_.size(), spellings_.size()));
    }
    Lines patterns;
    std::ranges::transform(lines, std::back_inserter(patterns), pattern_of);
    const GbenchProgram::Output output = program_.run({patterns});
    if (output.failure.empty()) {
      for (const auto& [name, cases] : output.cases) add(name, cases);
    } else if (lines.size() == 1) {
      Case failed = gbench_case(lines[0]);
      failed.status = CaseStatus::failed;
      failed.reason = valid_utf8(output.failure);
      add(valid_utf8(lines[0]), {failed});
    } else {
      for (const std::string& line : lines) try_batch({line}, pattern_of);
    }
  }

  void add(const std::string& name, const std::vector<Case>& cases) {
    if (!known_.insert(name).second) return;
    const std::string pattern = exact_pattern(spellings_.contains(name) ? spellings_.at(name) : name);
    for (std::size_t occurrence = 0; occurrence < cases.size(); ++occurrence) {
      Case first = cases[occurrence];
      while (++uses_[first.name] > 1) first.name += fmt::format(" #{}", uses_[first.name]);
      found_.push_back({std::move(first), name, occurrence, pattern});
    }
  }

  GbenchProgram& program_;
  std::map<std::string, std::string> spellings_;  ///< The bytes of each line, by its form in valid UTF-8.
  std::set<std::string> known_;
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
