#include "import/gbench.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "import/gbench_json.hpp"
#include "results/named_case.hpp"

namespace hetbench::importing {
namespace {

using Facts = std::map<std::string, std::string>;

/// The runs of one executable on one host, with one --benchmark_context.
struct Program {
  std::string file;  ///< The first that has it.
  Facts identity;
  std::vector<Case> cases;
  std::map<std::string, std::size_t> places;  ///< In `cases`, by name.
  std::size_t runs = 0;
};

/// The other figures stay those of the first run, and a failure in any run is the case's.
void pool_into(Case& pooled, const Case& one) {
  if (pooled.status == CaseStatus::failed || one.status == CaseStatus::skipped) return;
  if (pooled.status == CaseStatus::skipped || one.status == CaseStatus::failed) {
    pooled = one;
    return;
  }
  std::vector<double> rounds = pooled.rounds;
  rounds.insert(rounds.end(), one.rounds.begin(), one.rounds.end());
  set_rounds(pooled, std::move(rounds));
  pooled.samples += one.samples;
}

void add_run(std::vector<Program>& programs, const GbenchOutput& output, const std::string& file) {
  Facts identity;
  for (const auto& [key, value] : output.labels) identity["label " + key] = value;
  for (const char* fact : {"host", "executable"}) {
    if (output.context.contains(fact)) identity[fact] = output.context.at(fact);
  }
  auto program = std::ranges::find(programs, identity, &Program::identity);
  if (program == programs.end()) program = programs.insert(program, {file, identity});
  ++program->runs;
  for (Case& one : cases_of(output.runs)) {
    if (output.cpu_scaling)
      one.warnings.emplace_back("the CPU's frequency was scaling, which makes times less repeatable");
    const auto [place, added] = program->places.try_emplace(one.name, program->cases.size());
    if (added) {
      program->cases.push_back(std::move(one));
    } else {
      pool_into(program->cases[place->second], one);
    }
  }
}

/// What tells `program` from the others that have a benchmark of the same name. It owes nothing to the order of the
/// files, so that a case is the same case in the next night's import.
std::string distinction_of(const Program& program, const std::vector<const Program*>& namesakes) {
  const auto base_name = [](const Program& one) {
    return one.identity.contains("executable")
               ? std::filesystem::path(one.identity.at("executable")).filename().string()
               : "";
  };
  const auto same_base = [&](const Program* other) { return base_name(*other) == base_name(program); };
  if (std::ranges::count_if(namesakes, same_base) == 1 && !base_name(program).empty()) return base_name(program);
  std::vector<std::string> facts;
  for (const auto& [name, fact] : program.identity) {
    const auto agrees = [&, &key = name, &value = fact](const Program* other) {
      return other->identity.contains(key) && other->identity.at(key) == value;
    };
    if (!std::ranges::all_of(namesakes, agrees))
      facts.push_back(name.starts_with("label ") ? name.substr(name.find(' ') + 1) + '=' + fact : fact);
  }
  return fmt::format("{}", fmt::join(facts, ","));
}

void add_cases(const std::vector<Program>& programs, const std::string& via, Imported& imported) {
  std::map<std::string, std::vector<const Program*>> owners;
  for (const Program& program : programs) {
    for (const Case& one : program.cases) owners[one.name].push_back(&program);
  }
  for (const Program& program : programs) {
    std::string renamed;
    for (const Case& one : program.cases) {
      const std::vector<const Program*>& namesakes = owners.at(one.name);
      std::string& own_via = imported.results.cases.emplace_back(one).via = via;
      if (namesakes.size() > 1) renamed = own_via += '#' + distinction_of(program, namesakes);
    }
    if (!renamed.empty()) {
      imported.notes.push_back(fmt::format(
          "{}: where another program has a benchmark of the same name, its contender is {}", program.file, renamed));
    }
    if (program.runs > 1) {
      imported.notes.push_back(fmt::format("{}: pooled {} runs of this program; to compare them, import each by itself",
                                           program.file, program.runs));
    }
  }
}

void keep_what_agrees(Facts& kept, const Facts& other) {
  std::erase_if(kept,
                [&](const auto& fact) { return !other.contains(fact.first) || other.at(fact.first) != fact.second; });
}

}  // namespace

void add_gbench_files(const std::vector<const ForeignFile*>& files, const ImportOptions& options, bool alone,
                      Imported& imported) {
  std::vector<Program> programs;
  Results& results = imported.results;
  std::string latest;
  for (const ForeignFile* file : files) {
    for (std::string_view rest = file->text; find_gbench(rest) != std::string_view::npos;) {
      GbenchOutput output = take_gbench(rest, file->name);
      if (output.runs.empty())
        throw UsageError(file->name + ": it lists no benchmark; the filter may have matched none");
      if (alone && programs.empty())
        std::tie(results.context, results.labels) = std::tie(output.context, output.labels);
      keep_what_agrees(results.context, output.context);
      keep_what_agrees(results.labels, output.labels);
      add_run(programs, output, file->name);
      latest = std::max(latest, output.context["time"]);
    }
  }
  if (alone && !latest.empty()) results.context["time"] = latest;
  add_cases(programs, options.via.empty() ? std::string(user_program) : options.via, imported);
  if (results.cases.empty()) throw UsageError(files.front()->name + ": no benchmark in it has a time");
}

}  // namespace hetbench::importing
