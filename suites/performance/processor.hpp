// The instructions that the timed loops use by name.
#pragma once

#include <cstdint>
#include <string_view>

#if defined(__x86_64__)
#include <x86gprintrin.h>
#endif

namespace hetbench {

/// The processor's own count of time.
struct CounterKind {
  const char* name;
  std::string_view clock_source;  ///< The kernel's, if it trusts the counter.
  bool may_be_coarse;
};

#if defined(__x86_64__)
inline constexpr CounterKind counter_kind{"tsc", "tsc", false};
inline std::int64_t read_counter() { return static_cast<std::int64_t>(__rdtsc()); }
inline double stated_counter_hertz() { return 0; }
inline void spin_hint() {}
#elif defined(__aarch64__)
inline constexpr CounterKind counter_kind{"cntvct", "arch_sys_counter", true};
/// Without the barrier, the counter may be read ahead of the instructions that are being timed.
inline std::int64_t read_counter() {
  std::int64_t count = 0;
  asm volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(count) : : "memory");
  return count;
}
/// Firmware fills this in, and on some boards wrongly.
inline double stated_counter_hertz() {
  std::uint64_t hertz = 0;
  asm volatile("mrs %0, cntfrq_el0" : "=r"(hertz));
  return static_cast<double>(hertz);
}
/// Between fruitless polls. On each processor it is the same as hetcomm's, so that all contenders spin alike.
inline void spin_hint() { asm volatile("isb"); }
#else
inline constexpr CounterKind counter_kind{"none", "none", false};
inline std::int64_t read_counter() { return 0; }
inline double stated_counter_hertz() { return 0; }
inline void spin_hint() {}
#endif

}  // namespace hetbench
