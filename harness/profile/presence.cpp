#include "profile/presence.hpp"

#include <fmt/format.h>

#include "base/values.hpp"

namespace hetbench {
namespace {

/// A trial spins, which it may not do at an inherited real-time priority.
protocol::Setup trial_setup() {
  return own_priority().is_real_time() ? protocol::Setup{.scheduling = {.priority = Priority{}}} : protocol::Setup{};
}

}  // namespace

Trial try_out(const Contender& contender, const std::vector<Placement>& ranks) {
  try {
    Team team(contender, ranks, Wait::adaptive, trial_setup());
    std::string reason;
    for (const std::string suite : {"latency", "read", "fanout"}) {
      try {
        const Outcome outcome = team.measure({.suite = suite, .duration = std::chrono::milliseconds(1)}).at(0);
        return {"ready",
                fmt::format("{}{}over {}", team.library(), team.library().empty() ? "" : ", ", outcome.transport),
                suite == "latency"};
      } catch (const Unsupported& unsupported) {
        if (suite != "fanout") reason = unsupported.what();
      }
    }
    throw std::runtime_error(reason);
  } catch (const Unsupported& missing) {
    return {"missing", missing.what()};
  } catch (const std::exception& error) {
    return {"broken", error.what()};
  }
}

std::string why_unusable(const std::string& memory, const std::vector<Placement>& ranks) {
  try {
    // TCP is in every build, and reaches any host.
    Team team(choose("contender", "hetcomm/tcp", all_contenders()), {ranks.at(0), ranks.at(1)}, Wait::adaptive,
              trial_setup());
    team.measure({.suite = "latency", .memory = memory, .duration = std::chrono::milliseconds(1)});
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

void require_memory_kinds(const Profile& profile, const Plan& plan) {
  const std::vector<std::string> kinds = profile.values_of("--memory");
  if (kinds.empty() || parse_memory(kinds.front(), memory_kind_names()) != plan.memory) return;
  for (const std::string& kind : kinds) {
    if (plain_name(kind) == "host" || plain_name(kind) == "heap") continue;
    if (const std::string reason = why_unusable(parse_memory(kind, memory_kind_names()), plan.ranks); !reason.empty()) {
      throw std::runtime_error(fmt::format("{} requires {} memory: {}", profile.file, kind, reason));
    }
  }
}

}  // namespace hetbench
