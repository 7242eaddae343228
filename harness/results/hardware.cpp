#include "results/hardware.hpp"

namespace hetbench {
namespace {

using Facts = std::map<std::string, std::string>;

bool differ(const Facts& one, const Facts& other, const std::string& name) {
  return one.contains(name) && other.contains(name) && one.at(name) != other.at(name);
}

void add_host(Interconnect& interconnect, const Facts& host) {
  if (host.contains("interface")) interconnect.interfaces.insert(host.at("interface"));
  if (!host.contains("address")) return;
  const std::string& address = host.at("address");
  interconnect.subnets.insert(address.substr(0, address.find_last_of(".:") + 1) + '*');
}

/// Only the hosts that both have count, so that a cluster may grow.
std::string other_hosts(const Results& one, const Results& other) {
  Interconnect ours;
  Interconnect theirs;
  bool shared = false;
  for (const auto& [name, facts] : one.hosts) {
    const auto same = other.hosts.find(name);
    if (same == other.hosts.end()) continue;
    if (differ(facts, same->second, "cpu")) return "another machine";
    shared = true;
    add_host(ours, facts);
    add_host(theirs, same->second);
  }
  if (!shared) return "another machine";
  return ours == theirs ? "" : "another link";
}

}  // namespace

Interconnect interconnect_of(const Results& results) {
  Interconnect interconnect;
  for (const auto& [name, facts] : results.hosts) add_host(interconnect, facts);
  return interconnect;
}

std::string real_time_conditions(const Results& results) {
  const auto fact = [&](const char* name) { return results.context.contains(name) ? results.context.at(name) : ""; };
  std::string text;
  if (!fact("load").empty()) text += "; load " + fact("load");
  if (fact("priority").starts_with("fifo") || fact("priority").starts_with("rr"))
    text += "; priority " + fact("priority");
  if (!fact("lock_memory").empty()) text += "; memory locked";
  if (!fact("continuous").empty()) text += "; continuous";
  return text.empty() ? text : text.substr(2);
}

std::string other_hardware(const Results& one, const Results& other) {
  if (one.context.contains("continuous") != other.context.contains("continuous"))
    return "another schedule: one is continuous";
  if (real_time_conditions(one) != real_time_conditions(other)) return "CPUs with another load, priority or locking";
  if (!one.hosts.empty() && !other.hosts.empty()) return other_hosts(one, other);
  // Google Benchmark names no CPU, but its caches.
  for (const char* fact : {"host", "cpu", "caches"}) {
    if (differ(one.context, other.context, fact)) return "another machine";
  }
  return !one.pinning.empty() && !other.pinning.empty() && one.pinning != other.pinning ? "other CPUs" : "";
}

}  // namespace hetbench
