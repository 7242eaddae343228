// One publisher's frames to several readers.
//
// Each reader times a window between two marked frames on its own clock, and the longest counts, so the figure is of
// frames that reached all. There are 16 slots, or as many as fit in 64 MiB. With --no-touch, ZeroMQ sends pages that
// were never written, which the kernel reads from one page of zeros, so compare networks with payloads touched.
#pragma once

#include <unistd.h>

#include <cmath>
#include <ctime>
#include <thread>

#include "performance/channel.hpp"
#include "performance/suite.hpp"

namespace hetbench {

struct Fanout {
  static SuiteInfo info() {
    return {.name = "fanout",
            .summary = "How fast frames reach all of several readers, and what one costs its publisher",
            .spans = "a window on the slowest reader's clock, while the publisher streams",
            .shape = Shape::stream,
            .sizes = {64, 4 * mebibyte},
            .axis = "targets",
            .variants = {1, 4},
            .cast = Cast::star};
  }

  template <TopicStack Stack>
  static Outcome run(const Site& site) {
    const Slice& slice = site.slice;
    if (slice.size < header_size) throw Unsupported("a frame starts with a header of 8 bytes");
    if (slice.memory != "host") throw Unsupported("a topic has its own memory");
    const Topic topic{.name = site.peers.exchange("hetbench-" + std::to_string(mix(slice.seed, getpid()))).front(),
                      .size = slice.size,
                      .slots = std::clamp<std::size_t>(64 * mebibyte / slice.size, 2, 16),
                      .readers = slice.variant,
                      .site = site};
    if (site.rank == 0) return publish<typename Stack::Publisher>(topic);
    const std::string address = site.peers.exchange({}).front();
    if (site.rank <= topic.readers) return read<typename Stack::Subscriber>(topic, address);
    for (int meeting = 0; meeting < paced_frames + 2; ++meeting) site.peers.barrier();
    return {};
  }

 private:
  /// It holds a frame's number, and one of these marks.
  static constexpr std::size_t header_size = sizeof(std::uint64_t);
  enum FrameMark : std::uint8_t { plain, opens_window, closes_window, last };

  /// Each of these is published to readers that are waiting for it.
  static constexpr int paced_frames = 7;

  static double thread_cpu_ns() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
  }

  static void write_frame(Bytes frame, std::uint64_t number, FrameMark mark, const Slice& slice) {
    if (mark == last) {
      fill_pattern(frame, slice.seed);
    } else if (slice.touch) {
      produce(frame.subspan(header_size), 1);
    }
    const std::uint64_t header = number << 8 | mark;
    std::memcpy(frame.data(), &header, header_size);
  }

  static FrameMark read_frame(ConstBytes frame, std::uint64_t number, const Slice& slice) {
    std::uint64_t header = 0;
    if (frame.size() == slice.size) std::memcpy(&header, frame.data(), header_size);
    if (frame.size() != slice.size || header >> 8 != number) [[unlikely]] {
      throw std::runtime_error("wrong data: a frame was lost, repeated or cut");
    }
    const auto mark = static_cast<FrameMark>(header & 0xff);
    if (mark == last) {
      check_pattern(frame, slice.seed, header_size);
    } else if (slice.touch) {
      consume(frame.subspan(header_size));
    }
    return mark;
  }

  template <class Publisher>
  static Outcome publish(const Topic& topic) {
    const Site& site = topic.site;
    const Clock clock = Clock::get();
    Publisher publisher(topic);
    site.peers.exchange(publisher.address());
    publisher.await_subscribers();
    site.peers.barrier();

    const Meter meter(site);
    std::uint64_t number = 0;
    const auto stream = [&](nanoseconds duration, FrameMark closing) {
      // Queues fill and drain outside the window, and a reader that takes its frames in bursts has several inside it.
      const Ticks end = clock.after(duration);
      do {
        for (std::size_t left = 2 * topic.slots; left != 0; --left) {
          write_frame(publisher.loan(), number++, plain, site.slice);
          publisher.publish();
        }
      } while (clock.now() < end);
      write_frame(publisher.loan(), number++, closing, site.slice);
      publisher.publish();
    };
    stream(warm_up(site.slice), opens_window);
    const std::uint64_t first = number;
    stream(site.slice.duration, closes_window);
    Outcome outcome{.totals = {{"messages", static_cast<double>(number - first)}}};
    stream({}, last);
    publisher.flush();
    meter.stop(outcome);

    // CPU time leaves out a reader that takes this CPU as it wakes.
    std::array<double, paced_frames> costs{};
    for (double& cost : costs) {
      site.peers.barrier();
      std::this_thread::sleep_for(std::chrono::microseconds(300));
      cost = -thread_cpu_ns();
      const Bytes frame = publisher.loan();
      cost += thread_cpu_ns();
      write_frame(frame, number++, plain, site.slice);
      cost -= thread_cpu_ns();
      publisher.publish();
      publisher.flush();
      cost += thread_cpu_ns();
    }
    double& longest = outcome.totals["timed_ns"];
    for (const std::string& window : site.peers.exchange({})) {
      if (!window.empty()) longest = std::max(longest, std::stod(window));
    }
    std::ranges::sort(costs);
    outcome.totals["publish_ns"] = costs[costs.size() / 2];
    outcome.transport = site.transport;
    return outcome;
  }

  template <class Subscriber>
  static Outcome read(const Topic& topic, const std::string& address) {
    const Site& site = topic.site;
    const Clock clock = Clock::get();
    Subscriber subscriber(topic, address);
    site.peers.barrier();

    const Meter meter(site);
    std::uint64_t number = 0;
    const auto read_until = [&](FrameMark mark) {
      while (read_frame(subscriber.take(), number++, site.slice) != mark) {
      }
      return clock.now();
    };
    const Ticks start = read_until(opens_window);
    const Ticks end = read_until(closes_window);
    read_until(last);
    Outcome outcome;
    meter.stop(outcome);
    for (int frame = 0; frame < paced_frames; ++frame) {
      site.peers.barrier();
      read_until(plain);
    }
    site.peers.exchange(std::to_string(std::llround(clock.to_ns(end - start))));
    return outcome;
  }
};

}  // namespace hetbench
