#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace hetcomm::detail {

/// `scheme://place?name=value&...`. Every function throws Error with `invalid_argument`, quoting the address.
class Address {
 public:
  static constexpr std::size_t max_length = 1024;
  static constexpr std::size_t max_name_length = 64;

  struct HostAndPort {
    std::string host;
    std::uint16_t port = 0;
  };

  explicit Address(std::string_view text);

  [[nodiscard]] const std::string& text() const noexcept { return text_; }
  /// In lower case.
  [[nodiscard]] const std::string& scheme() const noexcept { return scheme_; }

  /// The place, as a name on this host.
  [[nodiscard]] std::string name() const;
  /// The place, as `host:port` or `[IPv6]:port`. Only a listener may ask for port 0.
  [[nodiscard]] HostAndPort host_and_port(bool listening) const;

  void allow_parameters(std::initializer_list<std::string_view> names) const;
  /// Empty if it was not given.
  [[nodiscard]] std::string parameter(const std::string& name) const;

  [[noreturn]] void reject(const std::string& why) const;

 private:
  std::string text_;
  std::string scheme_;
  std::string place_;
  std::map<std::string, std::string> parameters_;
};

}  // namespace hetcomm::detail
