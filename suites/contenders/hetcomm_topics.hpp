// hetcomm in the `fanout` suite, with its topics.
#pragma once

#include <thread>

#include <hetcomm/topic.hpp>

#include "contenders/hetcomm_meeting.hpp"

namespace hetbench {

class HetcommPublisher {
 public:
  HetcommPublisher(const Topic& topic, const std::string& address)
      : readers_(topic.readers),
        publisher_(address, {.size = topic.size,
                             .slots = static_cast<std::uint32_t>(topic.slots),
                             .waiting = options_for(topic.site).waiting,
                             .secret = options_for(topic.site).secret}) {}

  [[nodiscard]] std::string address() const { return publisher_.address(); }
  void await_subscribers() const {
    while (publisher_.subscribers() < readers_) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  [[gnu::always_inline]] Bytes loan() {
    loan_ = publisher_.loan(hetcomm::forever);
    expect_ok(loan_.status());
    return loan_.bytes();
  }
  [[gnu::always_inline]] void publish() { expect_ok(publisher_.publish(std::move(loan_)).status); }
  void flush() {}

 private:
  std::size_t readers_;
  hetcomm::Publisher publisher_;
  hetcomm::Loan loan_;
};

class HetcommSubscriber {
 public:
  HetcommSubscriber(const Topic& topic, const std::string& address)
      : subscriber_(address,
                    {.max_size = topic.size,
                     .waiting = options_for(topic.site).waiting,
                     .secret = options_for(topic.site).secret},
                    setup_timeout) {}

  [[gnu::always_inline]] ConstBytes take() {
    if (!try_take(hetcomm::forever)) fail(sample_.status());
    return sample_.bytes();
  }

  /// It lets go of the last sample first.
  [[gnu::always_inline]] bool try_take(hetcomm::Timeout timeout) {
    sample_ = {};
    sample_ = subscriber_.take(timeout);
    if (sample_.status() == hetcomm::Status::timed_out) return false;
    expect_ok(sample_.status());
    return true;
  }
  [[nodiscard]] ConstBytes held() const { return sample_.bytes(); }

 private:
  hetcomm::Subscriber subscriber_;
  hetcomm::Sample sample_;
};

}  // namespace hetbench
