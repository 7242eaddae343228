// What the controller knows of a suite.
//
// Each suite is one function template, so all contenders run the same loop, with no virtual call in it. Ping-pong
// rotates through two buffers; from 256 KiB it has one, as osu_latency has, except in a live gate. A stream rotates
// through a window of 1 MiB, of 4 to 128 messages, or 2 over 16 MiB. Untimed traffic runs first, for 2 to 15 ms.
// `write` touches only its source, `read` only its result, and `random`, `atomic` and device memory nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace hetbench {

/// What kind of figure a suite yields, and so which outcomes it fills in.
enum class Shape : std::uint8_t {
  times,      ///< Samples.
  open_loop,  ///< Samples, and the totals "offered", "issued", "late" and "timed_ns".
  stream,     ///< The totals "messages" and "timed_ns"; and where messages may be lost, "arrived".
  shares,     ///< Totals whose names end in "_share".
};

/// Who takes part.
enum class Cast : std::uint8_t {
  pair,
  star,     ///< Rank 0, and as many others as the variant says.
  targets,  ///< A pair on one host. Across hosts: rank 0, a rank beside it, and one on each other host.
  /// A pair that runs `latency` on each two CPUs of one machine in turn. Workers do not know the suite.
  cpu_pairs,
};

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = kibibyte * kibibyte;

struct SuiteInfo {
  std::string_view name;
  std::string_view summary;
  std::string_view spans;  ///< From where to where the clock runs.
  Shape shape = Shape::times;
  std::vector<std::size_t> sizes;  ///< The default ones.
  bool fixed_size = false;         ///< `--size` does not apply.
  bool by_default = false;
  bool ping_pong = false;  ///< It heeds `Slice::buffers`.
  bool one_sided = false;
  bool has_payloads = true;  ///< Otherwise there is nothing to touch.
  std::string_view axis{};   ///< The name of what `Slice::variant` varies, if anything.
  std::vector<std::size_t> variants{1};
  Cast cast = Cast::pair;
};

/// Every suite, in the order of the report.
const std::vector<SuiteInfo>& all_suites();

}  // namespace hetbench
