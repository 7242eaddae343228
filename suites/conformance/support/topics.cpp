#include "support/topics.hpp"

#include <cstring>

#include "common/memory_name.hpp"
#include "support/events.hpp"

namespace hetcomm::conformance {
namespace {

/// A window cannot be allocated, and a topic has no use for the caller's own memory.
Memory memory_here() {
  const std::string_view end = suites::end_of(current().memory->name, plays_peer());
  return current().memory->named && end != "window" ? suites::memory_of(end) : Memory();
}

Seed seed_of(std::uint64_t sequence) { return static_cast<Seed>(sequence + 1); }

/// Whole, empty, and anything between.
std::size_t length_of(std::uint64_t sequence, std::size_t most) {
  return sequence % 3 == 0 ? most : sequence % 16 == 5 ? 0 : sequence * 104729 % most;
}

/// It tells the subscriber the length as well.
std::uint32_t note_of(std::uint64_t sequence, std::size_t length) {
  return static_cast<std::uint32_t>(sequence * 0x9e3779b9 + length);
}

}  // namespace

Scope topics() { return natural().any_memory(); }
Scope lossless_topics() { return topics().with(Feature::reliable); }

PublisherOptions usable(PublisherOptions chosen) {
  chosen.memory = memory_here();
  chosen.waiting = options().waiting;
  chosen.secret = options().secret;
  return chosen;
}

SubscriberOptions subscribing(Keep keep, bool from_last) {
  return {.keep = keep,
          .from_last = from_last,
          .memory = memory_here(),
          .waiting = options().waiting,
          .secret = options().secret};
}

bool is_lossless() {
  return (current().transport->reach & raw_multicast) == 0 &&
         make_pair().accepted.capabilities().delivery == Delivery::reliable;
}

Source::Source(const PublisherOptions& chosen, const std::string& address) : publisher(address, usable(chosen)) {}
Source::Source(const PublisherOptions& chosen, std::span<const std::string> addresses)
    : publisher(addresses, usable(chosen)) {}

void Source::publish(std::uint64_t count, Where where) {
  while (count-- != 0) publish(publisher.loan(patience), where);
}

void Source::publish(Loan loan, Where where) {
  must(loan.status(), Status::ok, where);
  const std::size_t length = length_of(published, loan.block().size());
  must(copy(loan.block().first(length), pattern(seed_of(published), length)), Status::ok, where);
  const Result result = must(publisher.publish(std::move(loan), length, note_of(published, length)), Status::ok, where);
  must_hold(result.bytes == length, "publish tells the length", where);
  ++published;
}

void Source::invite(const Side& peer, std::size_t address) const {
  peer.tell(publisher.address(address));
  peer.await();
}

Subscriber Source::subscribe(Keep keep, bool from_last) const {
  return {publisher.address(), subscribing(keep, from_last), patience};
}

void Source::await_subscribers(std::size_t count, Where where) const {
  must_come_true([&] { return publisher.subscribers() == count; }, "the publisher counts its subscribers", where);
}

Follower::Follower(const Side& other, Keep keep) : subscriber(other.hear(), subscribing(keep), patience) {
  other.signal();
}

Sample Follower::try_take(Timeout timeout, Where where) {
  Sample sample = subscriber.take(timeout);
  if (!sample) {
    if (next) *next += sample.missed();
    return sample;
  }
  if (next && sample.sequence() != *next + sample.missed()) {
    throw Failure("frame " + std::to_string(sample.sequence()) + " came in place of " + std::to_string(*next) +
                      ", with " + std::to_string(sample.missed()) + " said to be missed",
                  where);
  }
  must_be_whole(sample, where);
  next = sample.sequence() + 1;
  ++taken;
  return sample;
}

Sample Follower::take(Where where) {
  Sample sample = try_take(patience, where);
  must(sample.status(), Status::ok, where);
  return sample;
}

void Follower::take_all(Status end, Where where) {
  Status status = Status::ok;
  while (status == Status::ok) status = try_take(patience, where).status();
  must(status, end, where);
}

void must_be_whole(const Sample& sample, Where where) {
  Bytes found(sample.block().size());
  must(copy(found, sample.block()), Status::ok, where);
  must_hold(sample.note() == note_of(sample.sequence(), found.size()), "a frame has its length and its note", where);
  must_hold(found.empty() ||
                std::memcmp(found.data(), pattern(seed_of(sample.sequence()), found.size()).data(), found.size()) == 0,
            "a frame has its bytes", where);
}

}  // namespace hetcomm::conformance
