// Access to a passive target: the `write`, `read` and `atomic` suites.
#pragma once

#include "performance/interval_recorder.hpp"
#include "performance/throughput.hpp"

namespace hetbench {

/// Runs `access` on rank 0 while rank 1 only waits, between `prepare` and `check`, which both ranks run.
template <class Stack, class Prepare, class Access, class Check>
Outcome with_passive_target(const Site& site, const Exposure& exposure, Prepare prepare, Access access, Check check) {
  Stack stack(site);
  typename Stack::Window window(stack, exposure);
  prepare(window);
  site.peers.barrier();
  window.meet();
  Outcome outcome;
  const Meter meter(site);
  if (site.rank == 0) access(window, outcome);
  window.meet();
  meter.stop(outcome);
  check(window);
  window.describe(outcome);
  return outcome;
}

/// Repeats `lap`, which makes `writes` writes, and flushes them. The warm-up's are flushed before the clock starts.
template <class Window, class Lap>
void time_writes(Window& window, const Slice& slice, std::size_t writes, Lap lap, Outcome& outcome) {
  const Clock clock = Clock::get();
  Streamed streamed;
  for (const nanoseconds duration : {warm_up(slice), slice.duration}) {
    const Ticks start = clock.now();
    const Ticks end = clock.after(duration);
    StallFinder stalls(start);
    streamed.messages = 0;
    do {
      lap();
      window.flush();
      streamed.messages += writes;
    } while (stalls.end_step(clock.now()) < end);
    streamed.ns = clock.to_ns(clock.now() - start);
    streamed.stall_ns = clock.to_ns(stalls.stall());
  }
  streamed.add_to(outcome);
}

/// Times each call of `operation`, with one reading of the clock for each.
template <class Operation>
void time_each(const Slice& slice, Operation operation, Outcome& outcome) {
  const Clock clock = Clock::get();
  for (const nanoseconds duration : {warm_up(slice), slice.duration}) {
    Histogram times;
    Ticks previous = clock.now();
    const Ticks end = clock.after(duration);
    for (IntervalRecorder calls(times, clock); previous < end;) {
      operation();
      const Ticks now = clock.now();
      calls.record(now - previous);
      previous = now;
    }
    outcome.samples = times.contents();
  }
}

/// The slots that `write` and `read` rotate through, on either side.
struct Rotation {
  explicit Rotation(const Slice& slice) : layout{slice.size, window_for(slice.size)}, seed(slice.seed) {}
  [[nodiscard]] Bytes at(std::byte* memory, std::size_t slot) const {
    return {memory + slot * layout.stride(), layout.size};
  }
  void fill(std::byte* memory) const {
    for (std::size_t slot = 0; slot < layout.slots; ++slot) fill_pattern(at(memory, slot), mix(seed, slot));
  }
  void check(std::byte* memory) const {
    for (std::size_t slot = 0; slot < layout.slots; ++slot) check_pattern(at(memory, slot), mix(seed, slot));
  }
  Layout layout;
  std::uint64_t seed;
};

struct Write {
  static SuiteInfo info() {
    return {.name = "write",
            .summary = "A stream of one-sided writes, flushed after each window",
            .spans = "first write to the end of the last flush",
            .shape = Shape::stream,
            .sizes = {8, mebibyte},
            .one_sided = true};
  }

  template <OneSidedStack Stack>
  static Outcome run(const Site& site) {
    const Rotation rotation(site.slice);
    const auto prepare = [&](auto& window) {
      if (site.rank == 0) rotation.fill(window.memory(0));
    };
    const auto access = [&](auto& window, Outcome& outcome) {
      std::byte* const source = window.memory(0);
      const auto lap = [&window, source, layout = rotation.layout](bool touch) {
        const std::size_t size = layout.size;
        for (std::size_t at = 0, stride = layout.stride(), end = layout.bytes(); at != end; at += stride) {
          if (touch) produce({source + at, size}, 1);
          window.write(0, at, at, size);
        }
      };
      if (!site.slice.touch)
        return time_writes(window, site.slice, rotation.layout.slots, [&] { lap(false); }, outcome);
      time_writes(window, site.slice, rotation.layout.slots, [&] { lap(true); }, outcome);
      rotation.fill(source);
      lap(false);
      window.flush();
    };
    const auto check = [&](auto& window) {
      if (site.rank != 0) rotation.check(window.memory(0));
    };
    return with_passive_target<Stack>(site, {rotation.layout.bytes()}, prepare, access, check);
  }
};

struct Read {
  static SuiteInfo info() {
    return {.name = "read",
            .summary = "How long a one-sided read takes",
            .spans = "one whole read, and one reading of the clock",
            .sizes = {8, mebibyte},
            .one_sided = true};
  }

  template <OneSidedStack Stack>
  static Outcome run(const Site& site) {
    const Rotation rotation(site.slice);
    const auto prepare = [&](auto& window) {
      if (site.rank != 0) rotation.fill(window.memory(0));
    };
    const auto access = [&](auto& window, Outcome& outcome) {
      const Layout layout = rotation.layout;
      std::byte* const landing = window.memory(0);
      std::size_t reads = 0;
      const auto read_next = [&, stride = layout.stride(), touch = site.slice.touch] {
        const std::size_t at = (reads++ & (layout.slots - 1)) * stride;
        window.read(at, layout.size);
        if (touch) read_through({landing + at, layout.size});
      };
      time_each(site.slice, read_next, outcome);
      while (reads < layout.slots) read_next();
    };
    const auto check = [&](auto& window) {
      if (site.rank == 0) rotation.check(window.memory(0));
    };
    return with_passive_target<Stack>(site, {rotation.layout.bytes()}, prepare, access, check);
  }
};

struct Atomic {
  static SuiteInfo info() {
    return {.name = "atomic",
            .summary = "How long a one-sided 64-bit fetch-and-add takes",
            .spans = "one whole fetch-and-add, and one reading of the clock",
            .sizes = {8},
            .fixed_size = true,
            .one_sided = true,
            .has_payloads = false};
  }

  template <OneSidedStack Stack>
  static Outcome run(const Site& site) {
    const auto prepare = [](auto& window) { produce({window.memory(0), 8}, 0); };
    const auto access = [&](auto& window, Outcome& outcome) {
      std::uint64_t expected = 0;
      std::uint64_t differences = 0;
      time_each(site.slice, [&] { differences |= window.fetch_add(0) ^ expected++; }, outcome);
      if (differences != 0) throw std::runtime_error("wrong data: a fetch-and-add returned the wrong count");
    };
    return with_passive_target<Stack>(site, {.bytes = 64}, prepare, access, [](auto& /*window*/) {});
  }
};

}  // namespace hetbench
