// The value of --memory: "KIND" or "KIND@DEVICE", or two of those with a colon between for unlike ends.
#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

#include <hetcomm/buffer.hpp>

namespace hetcomm::suites {

/// The part that is for the first end, or for the second.
constexpr std::string_view end_of(std::string_view name, bool second) {
  const std::size_t colon = name.find(':');
  return second && colon != std::string_view::npos ? name.substr(colon + 1) : name.substr(0, colon);
}

/// For one end. DEVICE is a number, or a word of the device's line in `list_devices`. The result points into `end`.
inline Memory memory_of(std::string_view end) {
  const std::size_t at = std::min(end.find('@'), end.size());
  const std::string_view kind = end.substr(0, at);
  const std::string_view device = end.substr(std::min(at + 1, end.size()));
  unsigned number = 0;
  const auto [stop, error] = std::from_chars(device.begin(), device.end(), number);
  if (stop == device.end() && error == std::errc()) return {kind, number};
  return {.kind = kind, .match = device};
}

}  // namespace hetcomm::suites
