#include "transport/verbs/settings.hpp"

#include <array>
#include <charconv>

namespace hetcomm::detail::verbs {

Settings::Settings(const Address& address)
    : device(address.parameter("device")),
      port(number_in(address, "port", 1, UINT8_MAX)),
      gid(number_in(address, "gid", 0, UINT8_MAX)),
      mtu(mtu_in(address)),
      service_level(static_cast<std::uint8_t>(number_in(address, "sl", 0, 15).value_or(0))),
      traffic_class(static_cast<std::uint8_t>(number_in(address, "tclass", 0, UINT8_MAX).value_or(0))),
      partition_key(number_in(address, "pkey", 1, UINT16_MAX)),
      ack_timeout(number_in(address, "ack_timeout", 1, 31)),
      relaxed_ordering(number_in(address, "relaxed_ordering", 0, 1) != 0U) {
  if (partition_key == full_member) address.reject("pkey 0x8000 names no partition");
  message = number_in(address, "message", 1, 16 << 20).value_or(message);
  const std::string named = address.parameter("mode");
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
    if (named == name_of(type)) mode = type;
  }
  if (!named.empty() && !mode) address.reject("mode must be rc, uc or ud");
}

std::optional<std::uint32_t> number_in(const Address& address, const std::string& name, std::uint32_t least,
                                       std::uint32_t most) {
  const std::string text = address.parameter(name);
  if (text.empty()) return std::nullopt;
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const char* const end = text.data() + text.size();
  std::uint32_t value = 0;
  const auto [stop, error] = std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end || value < least || value > most) {
    address.reject(name + " must be a number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return value;
}

std::optional<ibv_mtu> mtu_in(const Address& address) {
  const std::string text = address.parameter("mtu");
  if (text.empty()) return std::nullopt;
  for (const ibv_mtu mtu : {IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_2048, IBV_MTU_4096}) {
    if (text == std::to_string(bytes_of(mtu))) return mtu;
  }
  address.reject("mtu must be 256, 512, 1024, 2048 or 4096");
}

std::string key_text(std::uint32_t key) {
  std::array<char, 8> digits{};
  return "0x" + std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), key, 16).ptr);
}

std::string name_of(ibv_qp_type type) { return type == IBV_QPT_RC ? "rc" : type == IBV_QPT_UC ? "uc" : "ud"; }

}  // namespace hetcomm::detail::verbs
