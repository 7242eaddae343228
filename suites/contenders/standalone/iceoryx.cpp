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

/// A subscriber, and the chunk in its hands.
class Inlet {
 public:
  Inlet(const iox::capro::ServiceDescription& service, const iox::popo::SubscriberOptions& options, Wait wait)
      : subscriber_(service, options) {
    // A publisher pays for waking a subscriber that is in a wait set, so one that only spins is in none.
    if (wait == Wait::spin) return;
    if (arrivals_.emplace().attachState(subscriber_, iox::popo::SubscriberState::HAS_DATA).has_error()) {
      throw std::runtime_error("iceoryx did not attach a subscriber to its wait set");
    }
  }

  [[nodiscard]] bool is_connected() const {
    return subscriber_.getSubscriptionState() == iox::SubscribeState::SUBSCRIBED;
  }

  ConstBytes try_take() {
    release();
    auto chunk = subscriber_.take();
    if (chunk.has_error()) return {};
    held_ = chunk.value();
    return {static_cast<const std::byte*>(held_), iox::mepoo::ChunkHeader::fromUserPayload(held_)->userPayloadSize()};
  }

  ConstBytes take() {
    for (;;) {
      if (const ConstBytes message = try_take(); !message.empty()) return message;
      if (arrivals_) arrivals_->wait();
    }
  }

  ConstBytes take_within(nanoseconds limit) {
    const auto end = std::chrono::steady_clock::now() + limit;
    for (;;) {
      const ConstBytes message = try_take();
      const nanoseconds left = end - std::chrono::steady_clock::now();
      if (!message.empty() || left <= nanoseconds(0)) return message;
      arrivals_->timedWait(iox::units::Duration(left));
    }
  }

  void release() {
    if (held_ != nullptr) subscriber_.release(std::exchange(held_, nullptr));
  }

 private:
  iox::popo::UntypedSubscriber subscriber_;
  std::optional<iox::popo::WaitSet<1>> arrivals_;
  const void* held_ = nullptr;
};

Bytes loan_from(iox::popo::UntypedPublisher& publisher, std::size_t size) {
  auto chunk = publisher.loan(static_cast<std::uint32_t>(size));
  if (chunk.has_error()) throw std::runtime_error("iceoryx has no free chunk");
  return {static_cast<std::byte*>(chunk.value()), size};
}

void pause_until(const auto& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

/// One side of a connection. The subscriber's default queue of 256 holds any window, so nothing is dropped.
struct Ports {
  Ports(std::size_t connection, const Job& job)
      : publisher(topic(connection, job.rank == 0)), inlet(topic(connection, job.rank != 0), {}, job.wait) {}

  iox::popo::UntypedPublisher publisher;
  Inlet inlet;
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
    std::size_t count = job.connections * (window_for(size) + 2) + 2;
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

/// The ports of a topic, which lose nothing: the publisher waits while a subscriber's queue is full.
struct TopicPorts {
  static iox::capro::ServiceDescription service(const Topic& topic) {
    return {"hetbench",
            {iox::cxx::TruncateToCapacity, std::to_string(topic.readers)},
            {iox::cxx::TruncateToCapacity, std::to_string(topic.slots)}};
  }

  struct Out {
    explicit Out(const Topic& topic)
        : publisher(service(topic), {.subscriberTooSlowPolicy = iox::popo::ConsumerTooSlowPolicy::WAIT_FOR_CONSUMER}) {}
    iox::popo::UntypedPublisher publisher;
  };
  struct In : Inlet {
    explicit In(const Topic& topic)
        : Inlet(service(topic),
                {.queueCapacity = topic.slots, .queueFullPolicy = iox::popo::QueueFullPolicy::BLOCK_PRODUCER},
                topic.site.wait) {}
  };

  /// They last as long as the worker: see `Iceoryx::start`.
  template <class Port>
  static Port& of(const Topic& topic) {
    static std::map<std::pair<std::size_t, std::size_t>, Port> ports;
    return ports.try_emplace({topic.readers, topic.slots}, topic).first->second;
  }
};

class Iceoryx {
 public:
  class Publisher;
  class Subscriber;

  static constexpr bool queues_sends = true;

  /// RouDi frees the chunks of a closed port only at its next pass, every 100 ms, by when many slices would have used
  /// up the pools. So the ports are made here, and last as long as the worker.
  static void start(const Job& job) {
    const std::map<std::size_t, std::size_t> pools = pools_for(job);
    largest_message = pools.rbegin()->first;
    start_private_roudi(job, pools);
    iox::runtime::PoshRuntime::initRuntime({iox::cxx::TruncateToCapacity, "hetbench-" + std::to_string(job.rank)});
    for (std::size_t connection = 0; connection < job.connections; ++connection) {
      const bool is_ours = job.rank == 0 || job.rank == (connection == 0 || connection >= job.ranks ? 1 : connection);
      if (is_ours) all_ports.try_emplace(connection, connection, job);
    }
    for (const auto& entry : all_ports) {
      pause_until([&ports = entry.second] { return ports.publisher.hasSubscribers() && ports.inlet.is_connected(); });
    }
  }

  explicit Iceoryx(const Side& side) : ports_(all_ports.at(side.number)) {
    require_pool(std::max(side.send_size, side.receive_size));
  }
  Iceoryx(const Iceoryx&) = delete;
  Iceoryx& operator=(const Iceoryx&) = delete;
  ~Iceoryx() { ports_.inlet.release(); }

  Bytes loan(std::size_t size) { return loan_ = loan_from(ports_.publisher, size); }
  void send_loan() { ports_.publisher.publish(loan_.data()); }

  ConstBytes try_receive() { return ports_.inlet.try_take(); }
  ConstBytes receive() { return ports_.inlet.take(); }
  ConstBytes receive_for(nanoseconds limit) { return ports_.inlet.take_within(limit); }

 private:
  static void require_pool(std::size_t size) {
    if (size > largest_message) throw Unsupported("its pools for this size would take over a sixteenth of the memory");
  }

  static inline std::size_t largest_message = 0;
  static inline std::map<std::size_t, Ports> all_ports;  ///< By `Side::number`.
  Ports& ports_;
  Bytes loan_;
};

class Iceoryx::Publisher {
 public:
  explicit Publisher(const Topic& topic)
      : publisher_(TopicPorts::of<TopicPorts::Out>(topic).publisher), size_(topic.size) {
    require_pool(size_);
  }

  static std::string address() { return {}; }
  static void await_subscribers() {}  // Each waits until it is connected.
  Bytes loan() { return loan_ = loan_from(publisher_, size_); }
  void publish() { publisher_.publish(loan_.data()); }
  static void flush() {}

 private:
  iox::popo::UntypedPublisher& publisher_;
  std::size_t size_;
  Bytes loan_;
};

class Iceoryx::Subscriber {
 public:
  Subscriber(const Topic& topic, const std::string& /*address*/) : inlet_(TopicPorts::of<TopicPorts::In>(topic)) {
    pause_until([this] { return inlet_.is_connected(); });
  }
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  ~Subscriber() { inlet_.release(); }

  ConstBytes take() { return inlet_.take(); }

 private:
  Inlet& inlet_;
};

}  // namespace
}  // namespace hetbench

int main(int argc, char** argv) {
  using namespace hetbench;
  return run_worker(argc, argv,
                    {offer<Iceoryx>({.name = "iceoryx/shm", .library = "iceoryx " ICEORYX_LATEST_RELEASE_VERSION})});
}
