#include "control/team_cases.hpp"

#include <algorithm>

#include "contenders/fabric_choice.hpp"

namespace hetbench {
namespace {

Case identity_of(const Plan& plan, const SuiteInfo& suite, const Slice& slice, const Contender& contender) {
  Case identity{.suite = slice.suite,
                .via = std::string(contender.name),
                .size = slice.size,
                .axis = std::string(suite.axis),
                .variant = slice.variant,
                .memory = plan.memory,
                .locality = std::string(contender.locality_in(slice)),
                .wait = std::string(wait_names[static_cast<std::size_t>(plan.wait)]),
                .touch = plan.touch};
  const std::optional<Remote>& first = plan.ranks.front().remote;
  const std::optional<Remote>& last = plan.ranks.back().remote;
  if (!first) return identity;
  if (first->address != last->address) identity.locality = "host";
  if (plan.ranks.size() == 2 && suite.cast != Cast::star) {
    identity.source = first->host;
    identity.target = last->host;
  }
  return identity;
}

/// A slice with flows is shared by one case for each flow. This gives it the size, rate and deadline of the flow that
/// its variant names.
Slice own_part(Slice slice) {
  if (slice.flows.empty()) return slice;
  const Flow flow = slice.flows.at(slice.variant - 1);
  slice.size = flow.size;
  slice.rate = flow.rate;
  slice.deadline = flow.deadline;
  return slice;
}

Outcome own_part(const Outcome& whole, std::size_t variant) {
  Outcome part = whole.flows.at(variant - 1);
  part.warnings.insert(part.warnings.end(), whole.warnings.begin(), whole.warnings.end());
  part.wall_ns = whole.wall_ns;
  part.cpu_ns = whole.cpu_ns;
  part.queued_ns = whole.queued_ns;
  return part;
}

/// Our contenders on sockets do not name their interface, since each is bound to its rank's address.
std::vector<Outcome> with_interfaces(std::vector<Outcome> outcomes, const Contender& contender,
                                     const std::vector<Placement>& ranks) {
  const bool is_named = std::ranges::any_of(outcomes, [](const Outcome& rank) { return !rank.adapter.empty(); });
  if (is_named || contender.locality != "host" || contender.is_users) return outcomes;
  // The worker of an earlier release names no RDMA adapter either.
  if (always_uses_adapter(contender.name)) return outcomes;
  for (std::size_t rank = 0; rank < std::min(outcomes.size(), ranks.size()); ++rank) {
    outcomes[rank].adapter = ranks[rank].remote ? ranks[rank].remote->interface : "lo";
  }
  return outcomes;
}

}  // namespace

std::optional<Observation> TeamCases::Member::measure(std::uint64_t seed) {
  slice_.seed = seed;
  if (!owner_.team_) owner_.start();
  return live() ? owner_.measure(*this) : std::nullopt;
}

Case TeamCases::Member::finish() const {
  Case done = tally_.finish();
  if (sweep_ && done.status == CaseStatus::ok) sweep_->put_in(done);
  return done;
}

TeamCases::Member& TeamCases::add(const SuiteInfo& suite, const Slice& slice) {
  const Slice own = own_part(slice);
  Member& member = members_.emplace_back(*this, slice, Tally(identity_of(plan_, suite, own, contender_), suite, own));
  if (maps_cpus(&suite)) member.sweep_.emplace(plan_.cpu_pairs);
  return member;
}

void TeamCases::start() {
  if (std::ranges::none_of(members_, &Member::live)) return;
  try {
    team_.emplace(contender_, ranks_, plan_.wait, setup_of(plan_));
    const std::string stack(contender_.name.substr(0, contender_.name.find('/')));
    if (!team_->library().empty()) results_.libraries[stack] = team_->library();
  } catch (const Unsupported& missing) {
    end_all(plan_.contenders_required ? CaseStatus::failed : CaseStatus::skipped, missing.what());
  } catch (const std::exception& error) {
    end_all(CaseStatus::failed, error.what());
  }
}

void TeamCases::stop() {
  try {
    if (team_) team_->stop();
    team_.reset();
  } catch (const std::exception& error) {
    end_all(CaseStatus::failed, error.what());
  }
}

std::vector<Outcome> TeamCases::outcomes_of(Member& member) {
  if (member.waiting_.empty()) {
    // Behind a black hole, a slice that is late is almost surely stuck, and many will be.
    const nanoseconds grace = path_.black_hole ? std::chrono::seconds(3) : protocol::usual_grace;
    std::vector<Outcome> outcomes = team_->measure(member.slice_, grace);
    if (member.slice_.flows.empty()) return outcomes;
    for (Member& other : members_) {
      if (other.slice_.flows.empty()) continue;
      other.waiting_.clear();
      for (const Outcome& whole : outcomes) other.waiting_.push_back(own_part(whole, other.slice_.variant));
    }
  }
  return std::exchange(member.waiting_, {});
}

std::pair<std::vector<Outcome>, Samples> TeamCases::add_round(Member& member) {
  if (member.sweep_) {
    const auto measure_pair = [&](const Slice& slice) {
      return with_interfaces(team_->measure(slice), contender_, ranks_);
    };
    const auto [outcomes, median_ns] = member.sweep_->run_round(member.slice_, measure_pair);
    return {outcomes, member.tally_.add(outcomes, median_ns)};
  }
  const std::vector<Outcome> outcomes = with_interfaces(outcomes_of(member), contender_, ranks_);
  return {outcomes, member.tally_.add(outcomes)};
}

std::optional<Observation> TeamCases::measure(Member& member) {
  std::optional<Observation> observation;
  try {
    auto [outcomes, samples] = add_round(member);
    has_measured_ = true;
    if (plan_.is_continuous && !team_->is_under_way()) member.settle();
    observation = {member.so_far().rounds.back(), std::move(samples)};
    // Ranks that share a CPU wait for each other, which is a part of what is being measured.
    const bool share_cpu = plan_.oversubscribed || (!ranks_[0].remote && ranks_[0].cpu == ranks_[1].cpu);
    if (!share_cpu) observation->undisturbed = undisturbed_rate(observation->figure, outcomes);
  } catch (const DeadlineMissed& miss) {
    team_.reset();
    fail(member, miss.what(), true);
  } catch (const WorkerLost& loss) {
    end_all(CaseStatus::failed, loss.what());
  } catch (const Unsupported& reason) {
    member.tally_.end(CaseStatus::skipped, reason.what());
  } catch (const std::exception& error) {
    fail(member, error.what(), false);
  }
  if (team_ && (!team_->in_step() || (team_->is_under_way() && !member.live()))) team_.reset();
  return observation;
}

void TeamCases::fail(Member& member, std::string reason, bool timed_out) {
  if (!std::exchange(path_.searched, true)) path_.black_hole = find_black_hole(plan_.ranks.front(), plan_.ranks.back());
  const std::optional<BlackHole>& black_hole = path_.black_hole;
  if (black_hole) {
    // A stack that watches its connection takes the silence for its peer's end.
    const bool has_stalled = timed_out || reason == PeerLost().what();
    reason = (has_stalled ? "the transfer stalled" : reason) + ": " + black_hole->description;
  } else if (timed_out) {
    reason += ranks_[0].remote ? ": it hung or was stopped, or the link is down or too slow for this size"
                               : ": it hung or was stopped";
  }
  member.tally_.end(CaseStatus::failed, reason);
  if (!black_hole && !has_measured_ && (timed_out || ranks_[0].remote)) return end_all(CaseStatus::failed, reason);
  if (!timed_out && !black_hole && member.slice_.flows.empty()) return;
  const Slice& slice = member.slice_;
  for (Member& other : members_) {
    const bool alike = other.slice_.suite == slice.suite || (black_hole && slice.size > black_hole->mtu);
    if (other.live() && alike && other.slice_.size >= slice.size) other.tally_.end(CaseStatus::failed, reason);
  }
}

void TeamCases::end_all(CaseStatus status, const std::string& reason) {
  team_.reset();
  for (Member& member : members_) {
    if (member.live()) member.tally_.end(status, reason);
  }
}

}  // namespace hetbench
