// The floor of a case with device memory: the runtime's own copies, with no second process and no message.
#include <array>

#include "common/memory_name.hpp"
#include "performance/devices/any_stack.hpp"
#include "performance/devices/memory.hpp"
#include "performance/one_sided.hpp"

namespace hetbench {
namespace {

/// The slots of both ends, in one process. An end on the host is pinned.
class Ends {
 public:
  Ends(const Slice& slice, const Layout& layout) : layout_(layout), seed_(slice.seed) {
    for (const std::size_t rank : {0, 1}) {
      if (!is_on_device(slice, rank)) continue;
      memory_[rank] = allocate_for(slice, rank, layout.bytes());
      copies_ = open_raw_copies(slice, rank, memory_[rank]);
    }
    for (const std::size_t rank : {0, 1}) {
      if (is_on_device(slice, rank)) continue;
      pinned_ = copies_->allocate_pinned(layout.bytes());
      memory_[rank] = hetcomm::Buffer::wrap({pinned_.get(), layout.bytes()});
    }
  }

  void fill(std::size_t rank) {
    std::vector<std::byte> payload(layout_.size);
    for (std::size_t slot = 0; slot < layout_.slots; ++slot) {
      fill_pattern(payload, mix(seed_, slot));
      copy_or_throw(at(rank, slot), payload);
    }
  }
  void check(std::size_t rank) {
    std::vector<std::byte> payload(layout_.size);
    for (std::size_t slot = 0; slot < std::min(layout_.slots, started_); ++slot) {
      copy_or_throw(payload, at(rank, slot));
      check_pattern(payload, mix(seed_, slot));
    }
  }

  /// Copies the next slot from that rank's end to the other, once an earlier copy of that slot has ended.
  void start(std::size_t from) {
    if (started_ - ended_ == layout_.slots) copies_->wait(ended_++ % layout_.slots);
    const std::size_t slot = started_++ % layout_.slots;
    copies_->start(slot, at(1 - from, slot), at(from, slot));
  }
  void settle() {
    while (ended_ != started_) copies_->wait(ended_++ % layout_.slots);
  }
  [[nodiscard]] std::string call(std::size_t from) const { return copies_->call(at(1 - from, 0), at(from, 0)); }

 private:
  [[nodiscard]] hetcomm::Block at(std::size_t rank, std::size_t slot) const {
    return memory_[rank].block(slot * layout_.stride(), layout_.size);
  }

  Layout layout_;
  std::uint64_t seed_;
  std::array<hetcomm::Buffer, 2> memory_;
  std::unique_ptr<RawCopies> copies_;
  std::shared_ptr<std::byte> pinned_;
  std::size_t started_ = 0, ended_ = 0;
};

/// Copies follow one another with no gap, and the clock stops when the last has ended.
void stream_copies(Ends& ends, const Slice& slice, Outcome& outcome) {
  const Clock clock = Clock::get();
  Streamed streamed;
  for (const nanoseconds duration : {warm_up(slice), slice.duration}) {
    const Ticks start = clock.now();
    const Ticks end = clock.after(duration);
    for (streamed.messages = 0; streamed.messages == 0 || clock.now() < end; ++streamed.messages) ends.start(0);
    ends.settle();
    streamed.ns = clock.to_ns(clock.now() - start);
  }
  streamed.add_to(outcome);
}

Outcome measure(const Site& site) {
  const Slice& slice = site.slice;
  const Layout layout{slice.size, slice.suite == "latency" ? 2 : window_for(slice.size)};
  const std::size_t source = slice.suite == "read" ? 1 : 0;
  Ends ends(slice, layout);
  ends.fill(source);

  Outcome outcome{.transport = ends.call(source), .route = "direct"};
  const Meter meter(site);
  if (slice.suite == "throughput" || slice.suite == "write") {
    stream_copies(ends, slice, outcome);
  } else {
    std::size_t from = source;
    std::size_t copies = 0;
    const auto copy_one = [&] {
      ends.start(from);
      ends.settle();
      if (slice.suite == "latency" && ++copies % layout.slots == 0) from = 1 - from;
    };
    time_each(slice, copy_one, outcome);
  }
  meter.stop(outcome);
  ends.check(1 - source);
  return outcome;
}

}  // namespace

Outcome run_raw_copies(const Site& site) {
  const Slice& slice = site.slice;
  const std::array<std::string_view, 4> suites{"latency", "throughput", "write", "read"};
  if (slice.touch || std::ranges::count(suites, slice.suite) == 0)
    throw Unsupported("no raw copy stands for this case");
  // A GPU's runtime copies between any two of its devices. The others do so only within a context.
  const bool is_gpu = runtime_of(slice, 0) == "cuda" || runtime_of(slice, 0) == "hip";
  const bool reachable =
      is_gpu ? runtime_of(slice, 0) == runtime_of(slice, 1)
             : hetcomm::suites::end_of(slice.memory, false) == hetcomm::suites::end_of(slice.memory, true);
  if (is_on_device(slice, 0) && is_on_device(slice, 1) && !reachable)
    throw Unsupported("no one call copies between these");
  if (!is_on_device(slice, 0) && !is_on_device(slice, 1)) throw Unsupported("neither end is on a device");
  const std::string warning = try_memory(site);
  Outcome outcome = site.rank == 0 ? measure(site) : Outcome();
  site.peers.barrier();
  if (!warning.empty()) outcome.warnings.push_back(warning);
  return outcome;
}

}  // namespace hetbench
