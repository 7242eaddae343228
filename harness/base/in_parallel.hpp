// A loop whose turns are shared among threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace hetbench {

/// Calls `body` with each number under `count`, beginning them in rising order, and waits for all. It must not throw.
template <class Body>
void in_parallel(std::size_t count, std::size_t most_threads, const Body& body) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(std::min(count, most_threads));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t at = next++; at < count; at = next++) body(at);
    });
  }
}

}  // namespace hetbench
