// One port of one adapter, opened: which, and what it can do.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>

#include "os/socket.hpp"
#include "protocol/rdma.hpp"
#include "transport/verbs/settings.hpp"

namespace hetcomm::detail::verbs {

/// RLIMIT_MEMLOCK, unless there is none.
std::optional<std::uint64_t> lockable_bytes() noexcept;

/// Throws Error for a verb that failed. Whatever an adapter uses is locked in memory, so most verbs can hit that limit.
[[noreturn]] void throw_refusal(const std::string& action, int error = errno);

using Gid = std::array<std::uint8_t, 16>;

/// As an IPv6 address.
std::string text_of(const Gid& gid);
bool is_ipv4(const Gid& gid) noexcept;

struct Port {
  /// The best active port that `settings` allow, preferring the one that has the IP address `near`. Throws Error.
  static Port open(const Settings& settings, const std::optional<os::SocketAddress>& near = std::nullopt);

  [[nodiscard]] bool is_ethernet() const noexcept { return attributes.link_layer == IBV_LINK_LAYER_ETHERNET; }
  /// Broadcom's and Intel's adapters have no unreliable connections. Only an attempt to make one tells.
  [[nodiscard]] bool has_uc() const;
  /// "port 1 of mlx5_0".
  [[nodiscard]] std::string name() const;

  // A context for each endpoint keeps its events, and its fate after a fork, apart from those of any other.
  std::shared_ptr<ibv_context> context;
  ibv_device_attr device{};
  ibv_port_attr attributes{};
  std::uint8_t number = 0;
  std::uint8_t gid_index = 0;
  Gid gid{};
  std::uint16_t partition_index = 0;
  std::uint16_t partition_key = 0;
  ibv_mtu mtu = IBV_MTU_256;
};

}  // namespace hetcomm::detail::verbs
