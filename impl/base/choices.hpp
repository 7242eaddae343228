// The valid names, for a message that refuses another.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace hetcomm::detail {

/// "a, b, c", or "none".
inline std::string list_choices(std::span<const std::string_view> names) {
  std::string list;
  for (const std::string_view name : names) list.append(list.empty() ? "" : ", ").append(name);
  return list.empty() ? "none" : list;
}

}  // namespace hetcomm::detail
