// iceoryx/shm: an untyped publisher and subscriber on each side, as in iceperf. A message is written in a loaned chunk,
// and read where it lies.
#include <unistd.h>

#include <hetbench/contender.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/popo/wait_set.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>
#include <iceoryx_versions.hpp>

#include "contenders/standalone/roudi.hpp"

namespace hetbench {
namespace {

iox::capro::ServiceDescription topic(std::size_t connection, bool from_listener) {
  const iox::capro::IdString_t instance(iox::cxx::TruncateToCapacity, std::to_string(connection));
  const iox::capro::IdString_t event(iox::cxx::TruncateToCapacity, from_listener ? "out" : "back");
  return {"hetbench", instance, event};
}

/// One side of a connection. The subscriber's default queue of 256 holds any window, so nothing is dropped.
struct Ports {
  Ports(std::size_t connection, const Job& job)
      : publisher(topic(connection, job.rank == 0)), subscriber(topic(connection, job.rank != 0)) {
    // A publisher pays for waking a subscriber that is in a wait set, so one that only spins is in none.
    if (job.wait == Wait::spin) return;
    if (arrivals.emplace().attachState(subscriber, iox::popo::SubscriberState::HAS_DATA).has_error()) {
      throw std::runtime_error("iceoryx did not attach a subscriber to its wait set");
    }
  }

  [[nodiscard]] bool is_connected() const {
    return publisher.hasSubscribers() && subscriber.getSubscriptionState() == iox::SubscribeState::SUBSCRIBED;
  }

  iox::popo::UntypedPublisher publisher;
  iox::popo::UntypedSubscriber subscriber;
  std::optional<iox::popo::WaitSet<1>> arrivals;
};

/// The number of chunks by their size. Each direction of a connection may have a window in flight, a chunk that is
/// being read, and one that its publisher keeps for the next loan. RouDi takes at most 32 pools, so sizes share one up
/// to the next power of two. It fills them all when it starts, so the largest are left out if memory is short.
std::map<std::size_t, std::size_t> pools_for(const Job& job) {
  const std::size_t most_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 16;
  std::map<std::size_t, std::size_t> pools;
  for (const std::size_t size : job.sizes) {
    std::map<std::size_t, std::size_t> more = pools;
    const std::size_t chunk = (size + 63) / 64 * 64;
    std::size_t count = job.ranks * (window_for(size) + 2) + 2;
    if (!more.empty() && std::bit_ceil(more.rbegin()->first) == std::bit_ceil(chunk)) {
      count = std::max(count, more.extract(more.rbegin()->first).mapped());
    }
    more[chunk] = count;
    std::size_t bytes = 0;
    for (const auto& [each, chunks] : more) bytes += each * chunks;
    if (bytes > most_bytes) break;
    pools = more;
  }
  return pools;
}

class Iceoryx {
 public:
  static constexpr bool queues_sends = true;

  /// RouDi frees the chunks of a closed port only at its next pass, every 100 ms, by when many slices would have used
  /// up the pools. So the ports are made here, and last as long as the worker.
  static void start(const Job& job) {
    const std::map<std::size_t, std::size_t> pools = pools_for(job);
    largest_message = pools.rbegin()->first;
    start_private_roudi(job, pools);
    iox::runtime::PoshRuntime::initRuntime({iox::cxx::TruncateToCapacity, "hetbench-" + std::to_string(job.rank)});
    for (std::size_t connection = 0; connection < job.ranks; ++connection) {
      const bool is_ours = job.rank == 0 || job.rank == std::max<std::size_t>(connection, 1);
      if (is_ours) all_ports.try_emplace(connection, connection, job);
    }
    for (const auto& [connection, ports] : all_ports) {
      while (!ports.is_connected()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  explicit Iceoryx(const Side& side) : ports_(all_ports.at(side.number)) {
    if (std::max(side.send_size, side.receive_size) > largest_message) {
      throw Unsupported("its pools for this size would take over a sixteenth of the memory");
    }
  }
  Iceoryx(const Iceoryx&) = delete;
  Iceoryx& operator=(const Iceoryx&) = delete;
  ~Iceoryx() { release(); }

  Bytes loan(std::size_t size) {
    auto chunk = ports_.publisher.loan(static_cast<std::uint32_t>(size));
    if (chunk.has_error()) throw std::runtime_error("iceoryx has no free chunk");
    loan_ = chunk.value();
    return {static_cast<std::byte*>(loan_), size};
  }
  void send_loan() { ports_.publisher.publish(loan_); }

  ConstBytes try_receive() {
    release();
    auto chunk = ports_.subscriber.take();
    if (chunk.has_error()) return {};
    held_ = chunk.value();
    return {static_cast<const std::byte*>(held_), iox::mepoo::ChunkHeader::fromUserPayload(held_)->userPayloadSize()};
  }

  ConstBytes receive() {
    for (;; ports_.arrivals->wait()) {
      if (const ConstBytes message = try_receive(); !message.empty()) return message;
    }
  }

  ConstBytes receive_for(nanoseconds limit) {
    const auto end = std::chrono::steady_clock::now() + limit;
    for (;;) {
      const ConstBytes message = try_receive();
      const nanoseconds left = end - std::chrono::steady_clock::now();
      if (!message.empty() || left <= nanoseconds(0)) return message;
      ports_.arrivals->timedWait(iox::units::Duration(left));
    }
  }

 private:
  void release() {
    if (held_ != nullptr) ports_.subscriber.release(std::exchange(held_, nullptr));
  }

  static inline std::size_t largest_message = 0;
  static inline std::map<std::size_t, Ports> all_ports;  ///< By `Side::number`.
  Ports& ports_;
  void* loan_ = nullptr;
  const void* held_ = nullptr;
};

}  // namespace
}  // namespace hetbench

int main(int argc, char** argv) {
  using namespace hetbench;
  return run_worker(argc, argv,
                    {offer<Iceoryx>({.name = "iceoryx/shm", .library = "iceoryx " ICEORYX_LATEST_RELEASE_VERSION})});
}
