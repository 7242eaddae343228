// What the parameters of an address say.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>

#include <hetcomm/options.hpp>

#include "base/address.hpp"
#include "handshake/transport.hpp"

namespace hetcomm::detail::verbs {

struct Settings {
  Settings() = default;
  /// Throws Error. It is for the caller to refuse parameters that its scheme does not take.
  explicit Settings(const Address& address);

  /// The mode that was named, or else the first choice for `delivery`.
  [[nodiscard]] ibv_qp_type type(Delivery delivery) const {
    return mode.value_or(delivery == Delivery::unreliable ? IBV_QPT_UC : IBV_QPT_RC);
  }

  std::optional<ibv_qp_type> mode;
  std::string device;
  std::optional<std::uint32_t> port;
  std::optional<std::uint32_t> gid;
  std::optional<ibv_mtu> mtu;
  std::uint8_t service_level = 0;
  std::uint8_t traffic_class = 0;
  std::optional<std::uint32_t> partition_key;
  /// A lost packet is sent again after 4.096 us times two to this power. By default it follows `peer_timeout`.
  std::optional<std::uint32_t> ack_timeout;
  bool relaxed_ordering = true;
  /// The longest, where each must fit one receive slot and the MTU sets no limit. By default, as on other transports.
  std::uint32_t message = max_unreliable_message;
  /// `auto://` is choosing, and has TCP to turn to. So it takes only what is sure to work.
  bool automatic = false;
};

/// The top bit of a partition key says that the port is a full member. The others name the partition.
inline constexpr std::uint16_t full_member = 0x8000;
constexpr std::uint32_t partition_of(std::uint32_t key) noexcept { return key % full_member; }
/// "0x8001".
std::string key_text(std::uint32_t key);

/// A parameter in decimal, or in hexadecimal after "0x". Throws Error if it is out of range.
std::optional<std::uint32_t> number_in(const Address& address, const std::string& name, std::uint32_t least,
                                       std::uint32_t most);

/// The same for an MTU in bytes.
std::optional<ibv_mtu> mtu_in(const Address& address);

constexpr std::uint32_t bytes_of(ibv_mtu mtu) noexcept { return 128U << mtu; }

/// "rc", "uc" or "ud".
std::string name_of(ibv_qp_type type);

}  // namespace hetcomm::detail::verbs
