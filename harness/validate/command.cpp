// hetbench validate
#include <algorithm>

#include <fmt/format.h>

#include "cli/context.hpp"
#include "cli/output.hpp"
#include "cli/values.hpp"
#include "control/interrupts.hpp"
#include "control/process.hpp"
#include "profile/profile.hpp"
#include "results/format.hpp"
#include "validate/across.hpp"
#include "validate/tiers.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using validation::Case;
using validation::Verdict;

class ValidateCommand : public Command {
  std::vector<Option> options() override {
    std::vector<Option> all{
        {"--via", "LIST", "Transports, such as hetcomm/shm [all but hetcomm/ofi]", &wishes_.vias},
        {"--memory", "LIST", "Kinds of memory, such as opencl, window or host:cuda [host,heap]", &wishes_.memory_kinds},
        {"--only", "TEXT", "Only the cases whose name contains this, such as R8.", &wishes_.only},
        {"--junit", "FILE", "Saves every case's verdict as JUnit XML", &junit_},
        {"--out", "FILE", "Saves them as JSON results; - for standard output", &out_},
        {"--profile", "FILE", "A hardware profile: its hetcomm contenders and memory kinds must be present", &profile_},
        {"--slow", "", "Also sends messages over 4 GiB, and kills a thousand peers", &wishes_.slow},
        {"--soak", "TIME", "Instead, runs checksummed traffic with random kills, stops and reconnects", &soak_},
        {"--kills", "N", "Ends the soak sooner, after this many kills on each transport", &kills_},
        {"--seed", "N", "For the random cases", &seed_},
        {"--case-timeout", "TIME", "The time after which a case counts as hung", &limit_},
        {"--program", "FILE", "The suite [hetcomm-conformance, beside hetbench]", &program_}};
    std::ranges::copy(hosts_.declare(), std::back_inserter(all));
    return all;
  }

  int run() override {
    const validation::Suite suite = make_suite();
    wishes_.soak = !soak_.empty();
    const Profile profile = read_profile(profile_);
    adopt(profile);
    Destinations outputs({profile.file, hosts_.hostfile, suite.program});
    Destination junit = outputs.open("--junit", junit_, FileKind::validation_junit);
    Destination out = outputs.open("--out", out_, FileKind::validation);
    validation::Selection selection = validation::select_cases(suite.program, wishes_);

    Results results{.seed = parse_whole("--seed", seed_)};
    add_context(results);
    const std::vector<Host> hosts = open_hosts_for(selection.cases, results);
    catch_interrupts();
    std::string matrices = validation::run_suite(suite, hosts, selection);
    const int signal = pending_interrupt();
    results.incomplete = signal != 0;
    if (results.incomplete) matrices += "Interrupted: the other cases did not end.\n";
    // With no case, the results would not be known for a validation's, and JUnit would show a pass.
    if (selection.cases.empty()) return 128 + signal;

    const std::vector<Case>& cases = selection.cases;
    results.validation = validation::to_checks(cases);
    profile.sign(results);
    deliver(matrices, {{junit, [&] { return validation::to_junit(cases, results.incomplete); }},
                       {out, [&] { return to_json(results); }}});
    if (signal != 0) return 128 + signal;
    const bool all_ran = validation::all_named_ran(selection, wishes_);
    return all_ran && std::ranges::count(cases, Verdict::fail, &Case::verdict) == 0 ? exit_success : exit_failure;
  }

  [[nodiscard]] validation::Suite make_suite() const {
    if (!kills_.empty() && soak_.empty()) throw UsageError("--kills needs --soak");
    if (wishes_.slow && !soak_.empty()) throw UsageError("--slow has no effect with --soak, which runs only the soak");
    validation::Suite suite{
        .program = program_.empty() ? validation::suite_beside(own_executable()) : program_,
        .options = {fmt::format("--seed={}", parse_whole("--seed", seed_))},
        .limit = parse_duration("--case-timeout", limit_),
    };
    if (soak_.empty()) return suite;
    suite.soak = parse_duration("--soak", soak_);
    suite.options.push_back(fmt::format("--soak-ms={}", suite.soak / 1ms));
    if (!kills_.empty()) suite.options.push_back(fmt::format("--soak-kills={}", parse_whole("--kills", kills_)));
    return suite;
  }

  /// None for a local run. Between hosts, drops the cases that cannot cross.
  std::vector<Host> open_hosts_for(std::vector<Case>& cases, Results& results) const {
    const std::vector<std::string> names =
        name_hosts(hosts_, wishes_.vias.empty() || std::ranges::any_of(cases, validation::crosses_hosts));
    if (names.empty()) return {};
    if (names.size() > 1) std::erase_if(cases, std::not_fn(validation::crosses_hosts));
    if (cases.empty()) throw UsageError("none of these transports can be validated between two hosts");
    std::vector<Host> hosts = open_hosts(names, hosts_);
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

  void adopt(const Profile& profile) {
    profile.apply_to(hosts_.declare());
    if (wishes_.vias.empty()) {
      std::ranges::copy_if(profile.values_of("--via"), std::back_inserter(wishes_.vias), is_hetcomm);
    }
    if (wishes_.memory_kinds.empty()) wishes_.memory_kinds = profile.values_of("--memory");
  }

  HostOptions hosts_;
  validation::Wishes wishes_;
  std::string junit_, out_, profile_, soak_, kills_, program_;
  std::string seed_ = "1";
  std::string limit_ = "90s";
};

}  // namespace

std::unique_ptr<Command> validate_command() { return std::make_unique<ValidateCommand>(); }

}  // namespace hetbench
