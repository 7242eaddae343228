// What the checks of topics share. A frame's length, note and bytes all follow from its sequence.
#pragma once

#include <hetcomm/topic.hpp>  // IWYU pragma: export

#include "support/suite.hpp"  // IWYU pragma: export

namespace hetcomm::conformance {

/// Every transport that carries topics to a subscriber that it knows.
Scope topics();
/// Those that lose nothing.
Scope lossless_topics();

/// These, with the current case's memory, way of waiting and secret.
PublisherOptions usable(PublisherOptions chosen);
SubscriberOptions subscribing(Keep keep = Keep::all, bool from_last = false);

/// Whether the current transport loses nothing.
bool is_lossless();

/// Publishes the frames that Follower expects.
class Source {
 public:
  explicit Source(const PublisherOptions& chosen, const std::string& address = fresh_address());
  Source(const PublisherOptions& chosen, std::span<const std::string> addresses);

  void publish(std::uint64_t count = 1, Where where = Where::current());
  void publish(Loan loan, Where where = Where::current());

  /// Tells a peer where to subscribe, and waits until it has.
  void invite(const Side& peer, std::size_t address = 0) const;
  [[nodiscard]] Subscriber subscribe(Keep keep = Keep::all, bool from_last = false) const;
  void await_subscribers(std::size_t count, Where where = Where::current()) const;

  Publisher publisher;
  std::uint64_t published = 0;
};

/// A subscriber that checks each frame, and the count of those that it has missed.
class Follower {
 public:
  /// `first` is the sequence of the first frame that it could get.
  explicit Follower(Subscriber given, std::uint64_t first = 0) : subscriber(std::move(given)), next(first) {}
  /// Answers `Source::invite`. The sequence of its first frame is then not known.
  explicit Follower(const Side& other, Keep keep = Keep::all);

  /// Whatever its status.
  Sample try_take(Timeout timeout, Where where = Where::current());
  Sample take(Where where = Where::current());
  /// Takes frames until the end, which must be this one.
  void take_all(Status end = Status::closed, Where where = Where::current());

  Subscriber subscriber;
  std::optional<std::uint64_t> next;
  std::uint64_t taken = 0;
};

/// The sample must be its frame, byte for byte.
void must_be_whole(const Sample& sample, Where where = Where::current());

}  // namespace hetcomm::conformance
