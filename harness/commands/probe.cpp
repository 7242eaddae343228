// hetbench probe
#include <fmt/format.h>
#include <hetcomm/hetcomm.hpp>

#include "commands/machine_commands.hpp"
#include "commands/output.hpp"
#include "control/rehearsal.hpp"
#include "machine/machine.hpp"
#include "machine/real_time.hpp"
#include "machine/tuning.hpp"
#include "os/quota.hpp"
#include "profile/draft.hpp"
#include "profile/presence.hpp"

namespace hetbench {
namespace {

class Probe {
 public:
  explicit Probe(std::FILE* screen) : screen_(screen) {}

  /// Prints each finding as it is made.
  Survey run() {
    survey_machine();
    survey_real_time();
    survey_software();
    return survey_;
  }

 private:
  void show(std::string_view name, std::string_view fact) { fmt::print(screen_, "  {:<16} {}\n", name, fact); }

  void survey_machine() {
    fmt::print(screen_, "Machine\n");
    for (const auto& [name, fact] : describe_machine()) {
      show(name, fact);
      if (name == "host") survey_.host = fact;
      if (name == "cpu") survey_.cpu = fact;
    }
    const std::vector<int>& cpus = survey_.cpus = default_cpus(2);
    show("cpus", fmt::format("{} usable; a run takes {}", allowed_cpus().size(), fmt::join(cpus, " and ")));
    survey_.topology = discover_topology();
    for (const CpuPair& pair : survey_.topology.pairs)
      show(fmt::format("--cpus {},{}", pair.first, pair.second), pair.distance);
    for (const Attachment& device : survey_.topology.attachments) {
      show(device.kind, fmt::format("{}, near CPUs {}", device.name, device.near_cpus));
    }
    survey_.warnings = determinism_warnings(cpus);
    if (const auto quota = warn_of_cpu_quota(cpus[0] == cpus[1] ? 1 : 2)) survey_.warnings.push_back(*quota);
    if (same_core(cpus[0], cpus[1])) survey_.warnings.emplace_back("there is only one core, so use --wait adaptive");
    for (const std::string& warning : survey_.warnings) fmt::print(screen_, "  warning: {}\n", warning);
  }

  void survey_real_time() {
    const std::vector<int> cpus = real_time_cpus(survey_.cpus);
    std::vector<Requirement> requirements = real_time_requirements(cpus);
    const Placement rank{{own_executable()}, survey_.cpus[0]};
    const auto add_trial = [&](const char* name, const Scheduling& scheduling, const char* allowed) {
      const std::string refusal = why_refused(scheduling, {rank, rank}, Wait::sleep);
      requirements.push_back({name, refusal.empty(), refusal.empty() ? allowed : refusal, ""});
    };
    add_trial("priority", {.priority = Priority{SCHED_FIFO, 80}}, "fifo:80 is allowed");
    add_trial("locked memory", {.locks_memory = true}, "no limit");
    const auto lacks = std::ranges::count(requirements, false, &Requirement::met);
    fmt::print(screen_, "\nReal time, on CPUs {}: {}\n", fmt::join(cpus, ","),
               lacks == 0 ? "fit" : fmt::format("not fit, in {} of {} respects", lacks, requirements.size()));
    for (const auto& [name, met, fact, cure] : requirements) {
      show(name, fmt::format("{:<9}{}{}", met ? "ok" : "lacking", fact, met || cure.empty() ? "" : "; " + cure));
    }
  }

  void survey_software() {
    const std::vector<Placement> ranks{{{own_executable()}, survey_.cpus[0]}, {{own_executable()}, survey_.cpus[1]}};
    fmt::print(screen_, "\nContenders\n");
    for (const Contender& contender : all_contenders()) {
      const Trial trial = try_out(contender, ranks);
      show(contender.name, fmt::format("{:<9}{}", trial.state, trial.detail));
      if (trial.passes_messages && contender.name != machine_floor) survey_.contenders.emplace_back(contender.name);
    }
    fmt::print(screen_, "\nMemory\n");
    for (const MemoryKind& kind : all_memory_kinds()) {
      const std::string reason = why_unusable(std::string(kind.name), ranks);
      show(kind.name, reason.empty() ? "ready" : "missing  " + reason);
      if (!reason.empty()) continue;
      survey_.memory_kinds.emplace_back(kind.name);
      // A runtime's other kinds have the same devices.
      if (Slice{.memory = std::string(kind.name)}.uses_device() && kind.name.find('-') == std::string_view::npos) {
        show_devices(kind.name);
      }
    }
  }

  void show_devices(std::string_view kind) {
    const std::vector<std::string> devices = hetcomm::list_devices(kind);
    for (std::size_t index = 0; index < devices.size(); ++index)
      show(fmt::format("  {}@{}", kind, index), devices[index]);
  }

  std::FILE* screen_;
  Survey survey_;
};

}  // namespace

int probe_command(const std::string& draft) {
  Destination profile = Destinations().open("--write-profile", draft, FileKind::profile_draft);
  const Survey survey = Probe(profile.is_standard_output() ? stderr : stdout).run();
  if (profile.wanted()) profile.write(draft_profile(survey));
  return profile.was_diverted() ? exit_failure : exit_success;
}

}  // namespace hetbench
