// What hetcomm's topics are set against within hetcomm.
//
//   hetcomm/*-each   In `fanout`, an endpoint to each reader, and a send on each.
//   hetcomm/*-topic  In `latency` and `throughput`, a topic each way, in place of an endpoint.
#include "contenders/adapter.hpp"
#include "contenders/hetcomm_topics.hpp"
#include "contenders/simple_stack.hpp"

namespace hetbench {
namespace {

using hetcomm::forever;

std::string address_for(const Site& site) {
  return plain_address(site, site.transport.substr(0, site.transport.find('-')));
}

hetcomm::Block slot_in(const hetcomm::Buffer& buffer, const Topic& topic, std::size_t slot) {
  return buffer.block(slot * Layout{topic.size}.stride(), topic.size);
}

hetcomm::Buffer allocate_slots(const Topic& topic) {
  return hetcomm::Buffer::allocate(Layout{topic.size, topic.slots}.bytes());
}

struct SendToEach {
  /// A frame is written once, and its slot is free again when all its sends have ended.
  class Publisher {
   public:
    explicit Publisher(const Topic& topic)
        : topic_(topic), frames_(allocate_slots(topic)), listener_(address_for(topic.site), options_for(topic.site)) {}

    [[nodiscard]] std::string address() const { return listener_.address(); }
    void await_subscribers() {
      while (endpoints_.size() < topic_.readers) endpoints_.push_back(listener_.accept(setup_timeout));
      for (std::size_t slot = 0; slot < topic_.slots; ++slot) {
        for (hetcomm::Endpoint& endpoint : endpoints_) {
          poller_.add(sends_.emplace_back(endpoint.prepare_send(slot_in(frames_, topic_, slot))), slot);
        }
      }
    }

    Bytes loan() {
      while (pending_[slot_] != 0) advance();
      return slot_in(frames_, topic_, slot_).bytes();
    }
    void publish() {
      for (hetcomm::Request& send : std::span(sends_).subspan(slot_ * topic_.readers, topic_.readers))
        expect_ok(send.start());
      pending_[slot_] = topic_.readers;
      slot_ = (slot_ + 1) % topic_.slots;
    }
    void flush() {
      for (const std::size_t& pending : pending_) {
        while (pending != 0) advance();
      }
    }

   private:
    void advance() {
      for (const auto& [slot, result] : std::span(events_).first(poller_.wait(events_, forever))) {
        expect_ok(result.status);
        --pending_[slot];
      }
    }

    const Topic& topic_;
    hetcomm::Buffer frames_;
    hetcomm::Listener listener_;
    hetcomm::Poller poller_;
    std::array<hetcomm::Poller::Event, 64> events_;
    std::vector<hetcomm::Endpoint> endpoints_;
    std::vector<hetcomm::Request> sends_;  // By slot, and then by reader.
    std::vector<std::size_t> pending_ = std::vector<std::size_t>(topic_.slots);
    std::size_t slot_ = 0;
  };

  /// As many receives are started ahead as a stream of that size has.
  class Subscriber {
   public:
    Subscriber(Topic topic, const std::string& address)
        : topic_(with_window(std::move(topic))),
          frames_(allocate_slots(topic_)),
          endpoint_(hetcomm::connect(address, options_for(topic_.site), setup_timeout)) {
      for (std::size_t slot = 0; slot < topic_.slots; ++slot)
        receives_.push_back(endpoint_.prepare_recv(slot_in(frames_, topic_, slot)));
      for (hetcomm::Request& receive : std::span(receives_).first(topic_.slots - 1)) expect_ok(receive.start());
    }

    ConstBytes take() {
      expect_ok(receives_[slot_].start());
      slot_ = (slot_ + 1) % topic_.slots;
      expect_ok(receives_[slot_].wait(forever).status);
      return slot_in(frames_, topic_, slot_).bytes();
    }

   private:
    static Topic with_window(Topic topic) {
      topic.slots = window_for(topic.size);
      return topic;
    }

    Topic topic_;
    hetcomm::Buffer frames_;
    hetcomm::Endpoint endpoint_;
    std::vector<hetcomm::Request> receives_;
    std::size_t slot_ = topic_.slots - 1;  // The one in hand.
  };
};

struct TopicEachWay {
  class Connection;
  explicit TopicEachWay(const Site& given) : site(given) {}
  const Site& site;
};

class TopicEachWay::Connection : public SimpleConnection {
 public:
  static constexpr bool always_claims = true;

  Connection(TopicEachWay& stack, const Layouts& layouts)
      : SimpleConnection(stack.site, layouts),
        publisher_(
            {.size = layouts.out.size, .slots = std::max<std::size_t>(layouts.out.slots + 1, 16), .site = site()},
            address_for(site())),
        subscriber_({.size = layouts.in.size, .site = site()}, site().swap(publisher_.address())) {
    site().peers.barrier();
  }

  [[gnu::always_inline]] Bytes claim(std::size_t /*slot*/) { return publisher_.loan(); }
  [[gnu::always_inline]] void send_claimed() { publisher_.publish(); }
  void start_send(std::size_t slot) {
    std::ranges::copy(outbox(slot), publisher_.loan().begin());
    publisher_.publish();
  }

  [[gnu::always_inline]] void wait_recv(std::size_t /*slot*/) { subscriber_.take(); }
  bool wait_recv_for(std::size_t /*slot*/, nanoseconds limit) { return subscriber_.try_take(limit); }
  [[nodiscard]] ConstBytes received() const { return subscriber_.held(); }

 private:
  HetcommPublisher publisher_;
  HetcommSubscriber subscriber_;
};

Outcome run_fanout(const Site& site) {
  if (site.slice.suite != Fanout::info().name) throw Unsupported("it is only for fanout");
  return Fanout::run<SendToEach>(site);
}

}  // namespace

extern const Adapter hetcomm_each_adapter{start_hetcomm, run_fanout};
extern const Adapter hetcomm_topic_adapter{start_hetcomm, run_simply<TopicEachWay>};

}  // namespace hetbench
