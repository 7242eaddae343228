#include "commands/validate.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "commands/context.hpp"
#include "commands/output.hpp"
#include "os/interrupts.hpp"
#include "os/process.hpp"
#include "profile/profile.hpp"
#include "results/format.hpp"
#include "validate/across.hpp"
#include "validate/tiers.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using validation::Case;

validation::Suite make_suite(const ValidateOptions& options) {
  if (options.filter.slow && options.soak)
    throw UsageError("--slow has no effect with --soak, which runs only the soak");
  validation::Suite suite{
      .program = options.program.empty() ? validation::suite_beside(own_executable()) : options.program,
      .options = {fmt::format("--seed={}", options.seed)},
      .limit = options.case_timeout,
  };
  if (!options.soak) return suite;
  suite.soak = *options.soak;
  suite.options.push_back(fmt::format("--soak-ms={}", suite.soak / 1ms));
  if (options.kills) suite.options.push_back(fmt::format("--soak-kills={}", *options.kills));
  return suite;
}

/// None for a local run. Between hosts, drops the cases that cannot cross.
std::vector<Host> open_hosts_for(const ValidateOptions& options, std::vector<Case>& cases, Results& results) {
  const std::vector<std::string> names =
      name_hosts(options.hosts, options.filter.vias.empty() || std::ranges::any_of(cases, validation::crosses_hosts));
  if (names.empty()) return {};
  if (names.size() > 1) std::erase_if(cases, std::not_fn(validation::crosses_hosts));
  if (cases.empty()) throw UsageError("none of these transports can be validated between two hosts");
  std::vector<Host> hosts = open_hosts(names, options.hosts);
  for (const Host& host : hosts) {
    // The list of cases is this build's, and the two sides know each other's parts by number.
    if (const std::string& commit = host.survey.facts.at("commit"); commit != results.context["commit"]) {
      throw std::runtime_error(
          fmt::format("cannot use host {}: its build is of commit {}, and this one of {}; see --bundle",
                      host.remote.host, printable(commit), results.context["commit"]));
    }
  }
  add_hosts(results, hosts);
  return hosts;
}

/// Of a profile's contenders only hetcomm's can be validated, and unlike a run this takes all its kinds of memory.
void adopt_profile(ValidateOptions& options) {
  const Profile& profile = options.profile;
  if (options.hosts.hosts.empty()) options.hosts.hosts = profile.values_of("--hosts");
  for (const std::string& launcher : profile.values_of("--launcher")) {
    if (options.hosts.launcher.empty()) options.hosts.launcher = launcher;
  }
  if (options.filter.vias.empty())
    std::ranges::copy_if(profile.values_of("--via"), std::back_inserter(options.filter.vias), is_hetcomm);
  if (options.filter.memory_kinds.empty()) options.filter.memory_kinds = profile.values_of("--memory");
}

}  // namespace

Validated validate(const ValidateOptions& options) {
  const validation::Suite suite = make_suite(options);
  Validated done{.selection = validation::select_cases(suite.program, options.filter),
                 .results = {.seed = options.seed}};
  add_context(done.results);
  const std::vector<Host> hosts = open_hosts_for(options, done.selection.cases, done.results);
  catch_interrupts();
  done.matrices = validation::run_suite(suite, hosts, done.selection);
  done.results.incomplete = pending_interrupt() != 0;
  done.results.validation = validation::to_checks(done.selection.cases);
  return done;
}

int validate_command(ValidateOptions options) {
  const Profile& profile = options.profile;
  options.filter.soak = options.soak.has_value();
  adopt_profile(options);
  Destinations outputs({profile.file, options.hosts.hostfile, make_suite(options).program});
  Destination junit = outputs.open("--junit", options.junit, FileKind::validation_junit);
  Destination out = outputs.open("--out", options.out, FileKind::validation);

  Validated done = validate(options);
  Results& results = done.results;
  const std::vector<validation::Case>& cases = done.selection.cases;
  const int signal = results.incomplete ? pending_interrupt() : 0;
  if (results.incomplete) done.matrices += "Interrupted: the other cases did not end.\n";
  // With no case, the results would not be known for a validation's, and JUnit would show a pass.
  if (cases.empty()) return 128 + signal;

  profile.sign(results);
  const int delivery = deliver(done.matrices, {{junit, [&] { return validation::to_junit(cases, results.incomplete); }},
                                               {out, [&] { return to_json(results); }}});
  if (signal != 0) return 128 + signal;
  const bool all_ran = validation::all_named_ran(done.selection, options.filter);
  return all_ran && std::ranges::count(cases, validation::Verdict::fail, &validation::Case::verdict) == 0
             ? delivery
             : exit_failure;
}

}  // namespace hetbench
