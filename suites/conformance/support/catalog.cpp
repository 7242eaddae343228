#include "support/catalog.hpp"

#include <array>
#include <deque>
#include <utility>

namespace hetcomm::conformance {
namespace {

// A deque, because cases point into it.
template <class T>
std::deque<T>& all() {
  static std::deque<T> items;
  return items;
}

struct WayOfWaiting {
  std::string_view suffix;
  Waiting waiting;
  Progress progress;
};

constexpr std::array<WayOfWaiting, 4> ways_of_waiting{{
    {"", Waiting::adaptive, Progress::on_call},
    {"/spin", Waiting::spin, Progress::on_call},
    {"/sleep", Waiting::sleep, Progress::on_call},
    {"/progress", Waiting::adaptive, Progress::thread},
}};

void add_cases(const Check& check, const Transport& transport, const MemoryKind& memory, std::vector<Case>& found) {
  const Scope& scope = check.scope;
  const std::string stem =
      check.rule + "." + check.name + "/" + transport.label + "/" + (scope.every_memory ? memory.name : "any") + "/";
  for (const Delivery delivery : scope.deliveries) {
    for (const auto& way : std::span(ways_of_waiting).first(scope.every_waiting ? ways_of_waiting.size() : 1)) {
      found.push_back({stem + std::string(to_string(delivery)) + std::string(way.suffix), &check, &transport, &memory,
                       delivery, way.waiting, way.progress});
    }
  }
}

template <class Member, class Value>
Scope changed(Scope scope, Member member, Value value) {
  scope.*member = value;
  return scope;
}

}  // namespace

Scope Scope::on(unsigned mask) const { return changed(*this, &Scope::reach, mask); }
Scope Scope::in(Tier other) const { return changed(*this, &Scope::tier, other); }
Scope Scope::any_memory() const { return changed(*this, &Scope::every_memory, false); }
Scope Scope::all_waits() const { return changed(*this, &Scope::every_waiting, true); }

Scope Scope::with(Feature feature) const {
  Scope scope = *this;
  scope.needs.push_back(feature);
  return scope;
}

Scope natural() { return {}; }
Scope reliable() { return {.deliveries = {Delivery::reliable}}; }
Scope unreliable() { return {.deliveries = {Delivery::unreliable}}; }
Scope both_deliveries() { return {.deliveries = {Delivery::reliable, Delivery::unreliable}}; }
Scope one_sided() { return natural().with(Feature::one_sided); }

bool add_check(Check check) {
  all<Check>().push_back(std::move(check));
  return true;
}

bool add_transport(Transport transport) {
  all<Transport>().push_back(std::move(transport));
  return true;
}

bool add_memory_kind(MemoryKind kind) {
  all<MemoryKind>().push_back(std::move(kind));
  return true;
}

const MemoryKind* find_memory_kind(std::string_view name) {
  for (const MemoryKind& kind : all<MemoryKind>()) {
    if (kind.name == name) return &kind;
  }
  return nullptr;
}

std::vector<Case> cases(std::string_view case_name) {
  std::vector<Case> found;
  for (const Check& check : all<Check>()) {
    if (!case_name.empty() && !case_name.starts_with(check.rule + "." + check.name + "/")) continue;
    for (const Transport& transport : all<Transport>()) {
      if ((check.scope.reach & transport.reach) == 0) continue;
      for (const MemoryKind& memory : all<MemoryKind>()) {
        add_cases(check, transport, memory, found);
        if (!check.scope.every_memory) break;
      }
    }
  }
  return found;
}

Case& current() {
  static Case running;
  return running;
}

Settings& settings() {
  static Settings chosen;
  return chosen;
}

bool& plays_peer() {
  thread_local bool is_peer = false;
  return is_peer;
}

Options options() {
  return usable({.delivery = current().delivery, .waiting = current().waiting, .progress = current().progress});
}

Options usable(Options chosen) {
  if ((current().transport->reach & encrypted) != 0) chosen.secret = "the suite's own secret";
  return chosen;
}

}  // namespace hetcomm::conformance
