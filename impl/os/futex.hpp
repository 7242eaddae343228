// Sleeping on a word that processes share. One call wakes any number of them, and a read-only mapping will do.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>

namespace hetcomm::os {

/// Returns at once unless the word is still `expected`. `limit` is under a second.
inline void sleep_on_word(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
                          std::chrono::nanoseconds limit) noexcept {
  const timespec timeout{.tv_nsec = limit.count()};
  ::syscall(SYS_futex, &word, FUTEX_WAIT, expected, &timeout, nullptr, 0);
}

inline void wake_all_on_word(const std::atomic<std::uint32_t>& word) noexcept {
  ::syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace hetcomm::os
