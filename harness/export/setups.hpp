// The cases of many runs, sorted into those that may share a chart.
#pragma once

#include <memory>

#include "results/advice.hpp"
#include "results/archive.hpp"

namespace hetbench::history {

/// A case as one run measured it.
struct Figure {
  std::size_t run;  ///< Its place in the archive.
  /// One for each link, in a run over many hosts, and otherwise just one.
  std::vector<const Case*> links{};
  /// What stands for several links. See links.hpp.
  std::shared_ptr<const Case> median{};

  [[nodiscard]] const Case& shown() const { return median ? *median : *links.front(); }
};

/// One case through the runs that have it.
struct History {
  std::string imported;           ///< Where it came from, if it is another tool's.
  std::string link{};             ///< The network that it crossed, where the runs of its setup used several.
  std::vector<Figure> figures{};  ///< The oldest first. Never empty.

  [[nodiscard]] const Case& newest() const { return figures.back().shown(); }
  /// Such as "hetcomm/tcp over eth1".
  [[nodiscard]] std::string contender() const { return newest().via + (link.empty() ? "" : " over " + link); }
};

struct Conditions {
  std::string host, processor, cpus, memory, wait;
  bool touch = false;
  bool remote = false;    ///< The sides were on separate hosts.
  bool programs = false;  ///< The cases are the user's own benchmarks and commands.

  friend auto operator<=>(const Conditions&, const Conditions&) = default;
};

struct Setup {
  Conditions conditions;
  std::vector<std::size_t> runs{};   ///< Those measured under these conditions, the oldest first.
  std::vector<History> histories{};  ///< By suite, size and variant.
};

/// Of runs that are given oldest first. The setup with the most cases comes first. Imported cases, whose conditions are
/// seldom known, join every setup of their memory kind, and have their own only if there is none.
std::vector<Setup> setups_of(const std::vector<const StoredRun*>& runs);

std::vector<Advice> advice_for(const Setup& setup);

/// Whether they are of one suite, size, variant and name.
bool same_subject(const Case& one, const Case& other);

}  // namespace hetbench::history
