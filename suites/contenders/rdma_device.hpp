// The RDMA adapter of a rank. It is chosen here, once, and every contender is given that choice.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "performance/slice.hpp"

namespace hetbench {

struct RdmaDevice {
  /// From "NAME[:PORT[:GID]][:sl=N][:tclass=N][:pkey=N]". Throws std::invalid_argument, with the cause.
  static RdmaDevice parse(std::string_view text);

  /// Completes `place.device` with the active port that has `place.address`; or else with the first, InfiniBand before
  /// Ethernet. Empty if the host has no adapter, or none that is active and none was named. Throws if the one that was
  /// named is not active.
  static std::optional<RdmaDevice> choose(const Place& place, const std::filesystem::path& sysfs = "/sys");

  /// That choice, which a worker makes once.
  static const std::optional<RdmaDevice>& of(const Place& place);
  /// The same for a contender that runs on verbs. Throws Unsupported if there is none.
  static const RdmaDevice& for_verbs(const Place& place);

  /// Omni-Path, TrueScale, EFA and Slingshot are at their best through libfabric or PSM, and not through verbs.
  [[nodiscard]] bool prefers_verbs() const;
  [[nodiscard]] bool is_emulated() const;

  std::string name;
  std::optional<unsigned> port, gid, service_level, traffic_class, partition_key;
  std::string driver{};  ///< The kernel's, if the device was chosen and has one.
};

/// Adds an adapter that the contender used, with a warning if it is emulated. Its port is named unless it is the first.
void describe_adapter(const std::string& name, unsigned port, Outcome& outcome);

/// For a library that does not tell which it uses: adds those that this process has open. False if there is none.
bool describe_open_adapters(const Place& place, Outcome& outcome);

/// For a contender that chose its own way, and took TCP on `interface`. Between hosts, it warns of an adapter unused.
void describe_tcp(const Place& place, const std::string& interface, Outcome& outcome);

}  // namespace hetbench
