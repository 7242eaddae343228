#include "base/address.hpp"

#include <algorithm>
#include <charconv>

#include <hetcomm/result.hpp>

#include "base/choices.hpp"

namespace hetcomm::detail {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes and returns what comes before the first `separator`, or everything.
std::string_view cut(std::string_view& text, std::string_view separator) {
  const std::string_view before = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(before.size() + separator.size(), text.size()));
  return before;
}

}  // namespace

Address::Address(std::string_view text) {
  if (text.size() > max_length) {
    throw Error(Status::invalid_argument, "an address has at most " + std::to_string(max_length) + " characters");
  }
  text = trimmed(text);
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    throw Error(Status::invalid_argument, "an address cannot hold control characters");
  }
  text_ = text;
  if (text.find("://") == std::string_view::npos) reject("write it as in shm://name or tcp://host:port");

  for (const char c : cut(text, "://")) scheme_ += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  place_ = cut(text, "?");
  if (place_.ends_with('/')) place_.pop_back();
  while (!text.empty()) {
    std::string_view value = cut(text, "&");
    const std::string name(cut(value, "="));
    if (value.empty()) reject("parameter '" + name + "' has no value");
    if (!parameters_.emplace(name, value).second) reject("parameter '" + name + "' is given twice");
  }
}

std::string Address::name() const {
  if (place_.empty() || place_.size() > max_name_length) {
    reject("it needs a name of 1 to " + std::to_string(max_name_length) + " bytes, as in " + scheme_ + "://camera");
  }
  return place_;
}

Address::HostAndPort Address::host_and_port(bool listening) const {
  const std::size_t colon = place_.rfind(':');
  if (colon == std::string::npos || place_.ends_with(']')) reject("it needs a port, as in " + scheme_ + "://host:7000");
  HostAndPort result{place_.substr(0, colon)};
  if (result.host.starts_with('[') && result.host.ends_with(']')) {
    result.host = result.host.substr(1, result.host.size() - 2);
  } else if (result.host.find_first_of(":[]") != std::string::npos) {
    reject("an IPv6 address goes in brackets, as in " + scheme_ + "://[::1]:7000");
  }
  if (result.host.empty()) reject("it needs a host; 0.0.0.0 or [::] listens on every interface");

  const char* const end = place_.data() + place_.size();
  const auto [stop, error] = std::from_chars(place_.data() + colon + 1, end, result.port);
  if (error != std::errc() || stop != end) reject("the port must be a number up to 65535");
  if (result.port == 0 && !listening) reject("port 0 is only for listening; connect to Listener::address()");
  return result;
}

void Address::allow_parameters(std::initializer_list<std::string_view> names) const {
  for (const auto& [name, value] : parameters_) {
    if (std::ranges::find(names, name) != names.end()) continue;
    reject("unknown parameter '" + name + "'; " + scheme_ + " takes " + list_choices(names));
  }
}

std::string Address::parameter(const std::string& name) const {
  const auto found = parameters_.find(name);
  return found != parameters_.end() ? found->second : std::string();
}

void Address::reject(const std::string& why) const {
  throw Error(Status::invalid_argument, "bad address '" + text_ + "': " + why);
}

}  // namespace hetcomm::detail
