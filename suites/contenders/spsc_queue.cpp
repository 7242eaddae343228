// boost/spsc: Boost's lock-free queue between two threads, one each way. It cannot sleep, so it yields.
#include <array>
#include <bit>

#include <boost/lockfree/spsc_queue.hpp>
#include <boost/version.hpp>

#include "contenders/adapter.hpp"
#include "contenders/simple_stack.hpp"
#include "contenders/waiting.hpp"

namespace hetbench {
namespace {

/// A message is one element of `cell_size` bytes, or a run of them.
template <std::size_t cell_size>
struct SpscQueues {
  class Connection;
  explicit SpscQueues(const Site& given) : site(given) {}
  const Site& site;
};

template <std::size_t cell_size>
class SpscQueues<cell_size>::Connection : public SimpleConnection {
 public:
  Connection(SpscQueues& stack, const Layouts& layouts)
      : SimpleConnection(stack.site, layouts),
        in_(std::make_shared<Queue>(std::max(layouts.in.bytes() / cell_size, std::size_t{1024}))) {
    const std::string theirs = site().swap(std::to_string(std::bit_cast<std::uintptr_t>(&in_)));
    out_ = *std::bit_cast<const std::shared_ptr<Queue>*>(static_cast<std::uintptr_t>(std::stoull(theirs)));
    site().peers.barrier();
  }

  void start_send(std::size_t slot) {
    std::span<Cell> rest = cells_of(outbox(slot));
    const auto has_left = [&] {
      if (rest.size() == 1) return out_->push(rest[0]);
      rest = rest.subspan(out_->push(rest.data(), rest.size()));
      return rest.empty();
    };
    await(site().wait, no_limit, has_left, yield);
  }

  void wait_recv(std::size_t slot) { wait_recv_for(slot, no_limit); }
  bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    const std::span<Cell> message = cells_of(inbox(slot));
    const auto has_come = [&] {
      if (message.size() == 1) return in_->pop(message[0]);
      filled_ = (filled_ % message.size()) +
                in_->pop(&message[filled_ % message.size()], message.size() - filled_ % message.size());
      return filled_ == message.size();
    };
    return await(site().wait, limit, has_come, yield);
  }

 private:
  using Cell = std::array<std::byte, cell_size>;
  using Queue = boost::lockfree::spsc_queue<Cell>;

  /// A slot has room for the rest of the last one.
  static std::span<Cell> cells_of(Bytes message) {
    return {reinterpret_cast<Cell*>(message.data()), (message.size() + cell_size - 1) / cell_size};
  }
  static void yield(nanoseconds /*longest*/) { sched_yield(); }

  std::shared_ptr<Queue> in_, out_;
  std::size_t filled_ = 0;
};

Outcome run(const Site& site) {
  return site.slice.size <= 16 ? run_simply<SpscQueues<8>>(site) : run_simply<SpscQueues<64>>(site);
}

std::string start(const Place& /*place*/, Peers& /*peers*/) {
  return "Boost " + std::to_string(BOOST_VERSION / 100000) + "." + std::to_string(BOOST_VERSION / 100 % 1000);
}

}  // namespace

extern const Adapter spsc_queue_adapter{start, run};

}  // namespace hetbench
