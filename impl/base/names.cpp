#include <array>

#include <hetcomm/options.hpp>
#include <hetcomm/result.hpp>

namespace hetcomm {
namespace {

template <class Enum, class... Names>
std::string_view pick(Enum value, Names... names) noexcept {
  const std::array<std::string_view, sizeof...(Names)> list{names...};
  const auto index = static_cast<std::size_t>(value);
  return index < list.size() ? list[index] : "unknown";
}

}  // namespace

std::string_view to_string(Status status) noexcept {
  return pick(status, "ok", "timed_out", "truncated", "cancelled", "closed", "disconnected", "busy", "unsupported",
              "invalid_argument", "failed");
}

std::string_view to_string(Route route) noexcept {
  return pick(route, "none", "direct", "buffered", "mapped", "in_place", "staged");
}

std::string_view to_string(Delivery delivery) noexcept { return pick(delivery, "natural", "reliable", "unreliable"); }

std::string_view to_string(Feature feature) noexcept {
  return pick(feature, "reliable", "unreliable", "multicast", "messages", "notes", "peer_detection", "zero_copy",
              "one_sided", "atomics", "direct_access", "unstaged", "realtime");
}

std::string_view to_string(Priority priority) noexcept { return pick(priority, "normal", "urgent", "bulk"); }

std::string_view to_string(Support support) noexcept { return pick(support, "absent", "emulated", "native"); }

static_assert(HETCOMM_VERSION[0] - '0' == HETCOMM_VERSION_MAJOR && HETCOMM_VERSION[2] - '0' == HETCOMM_VERSION_MINOR);

std::string_view version() noexcept { return HETCOMM_VERSION; }

}  // namespace hetcomm
