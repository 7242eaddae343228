// The subscriber's side of the first two messages of messages.hpp.
#include <thread>

#include "memory/region.hpp"
#include "topic/addresses.hpp"
#include "topic/subscription.hpp"

namespace hetcomm::detail::topic {
namespace {

using namespace std::chrono_literals;
using Verdict = Terms::Verdict;

/// For a hello that may have been lost, and for a publisher that was just ending.
constexpr auto retry_interval = 50ms;

class Joining {
 public:
  Joining(std::string_view address, const SubscriberOptions& options, Timeout timeout)
      : address_(address),
        options_(options),
        deadline_(os::deadline_after(timeout)),
        hello_{.keep = options.keep,
               .from_last = options.from_last ? std::uint8_t{1} : std::uint8_t{0},
               .in_place = Hello::kind_of(options.memory)} {
    (void)find_memory_kind(options.memory.kind);
    if (timeout.duration().count() == 0)
      fail(Status::timed_out, "that takes a few round trips, so give it a timeout above zero");
    if (is_multicast(address_) && options.from_last) {
      throw Error(Status::unsupported, "a multicast group cannot repeat a frame for one member; leave out from_last");
    }
  }

  std::shared_ptr<Subscription> run() {
    for (;;) {
      const Options options = endpoint_options(address_, options_);
      Endpoint endpoint = is_multicast(address_) ? Listener(address_.text(), options).accept(os::time_left(deadline_))
                                                 : connect(address_.text(), options, os::time_left(deadline_));
      if (const std::optional<Terms> terms = ask(endpoint)) {
        if (std::shared_ptr<Subscription> subscription = open(std::move(endpoint), *terms)) return subscription;
        hello_.in_place = {};
      } else if (os::Clock::now() + retry_interval < deadline_) {
        std::this_thread::sleep_for(retry_interval);
      } else {
        fail(Status::timed_out, is_multicast(address_)
                                    ? "no Publisher was heard in time; check the group, and ?interface="
                                    : "something listens there, but it did not answer as a Publisher in time");
      }
    }
  }

 private:
  [[noreturn]] void fail(Status status, const std::string& why) const {
    throw Error(status, "cannot subscribe to " + address_.text() + ": " + why);
  }

  /// Anyone may send to a group, so there a refusal or an end counts for nothing.
  [[nodiscard]] bool is_answer(const Terms& terms) const {
    if (is_multicast(address_)) return terms.verdict == Verdict::copied && terms.is_sane();
    return terms.verdict == Verdict::ended || terms.verdict > Verdict::in_place || terms.is_sane();
  }

  /// Nothing if the time is up, or the publisher has gone.
  std::optional<Terms> ask(Endpoint& endpoint) const {
    const bool is_reliable = endpoint.capabilities().delivery == Delivery::reliable;
    os::Time next_hello = is_multicast(address_) ? os::never : os::Clock::now();
    for (std::array<std::byte, Terms::wire_size> bytes{}; os::Clock::now() < deadline_;) {
      if (os::Clock::now() >= next_hello) {
        if (!endpoint.send(encode(hello_), os::time_left(deadline_))) return std::nullopt;
        next_hello = is_reliable ? os::never : os::deadline_after(retry_interval);
      }
      const Result result = endpoint.recv(bytes, os::time_left(std::min(deadline_, next_hello)));
      if (result.status == Status::timed_out) continue;
      if (!result && result.status != Status::truncated) return std::nullopt;
      const auto terms = result ? decode_tagged<Terms>(std::span(bytes).first(result.bytes)) : std::nullopt;
      if (terms && is_answer(*terms)) return terms->verdict == Verdict::ended ? std::nullopt : terms;
      if (is_reliable) fail(Status::invalid_argument, "what listens there is not a Publisher of this release");
    }
    return std::nullopt;
  }

  /// Null if the slots cannot be read in place after all.
  [[nodiscard]] std::shared_ptr<Subscription> open(Endpoint endpoint, const Terms& terms) const {
    switch (terms.verdict) {
      case Verdict::in_place:
        return read_in_place(std::move(endpoint), terms, options_);
      case Verdict::copied:
        if (terms.size > options_.max_size) {
          fail(Status::invalid_argument,
               "its frames have up to " + std::to_string(terms.size) + " bytes; raise SubscriberOptions::max_size");
        }
        return endpoint.capabilities().delivery == Delivery::reliable
                   ? read_messages(std::move(endpoint), terms, options_)
                   : read_datagrams(std::move(endpoint), terms, options_);
      case Verdict::too_many:
        fail(Status::busy, "it has " + std::to_string(terms.max_subscribers) +
                               " subscribers, which is its limit; raise PublisherOptions::max_subscribers");
      case Verdict::no_spare_slots:
        fail(Status::busy,
             "it has no more spare slots for a subscriber that it does not wait for; lower PublisherOptions::max_held");
      default:
        fail(Status::failed,
             "the publisher lacks the memory or the descriptors for another subscriber; raise its `ulimit -n`");
    }
  }

  const Address address_;
  const SubscriberOptions& options_;
  const os::Time deadline_;
  Hello hello_;
};

}  // namespace

std::shared_ptr<Subscription> subscribe(std::string_view address, const SubscriberOptions& options, Timeout timeout) {
  return Joining(address, options, timeout).run();
}

}  // namespace hetcomm::detail::topic
