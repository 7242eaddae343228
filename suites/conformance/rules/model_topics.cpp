// Seeded random scripts on a topic, against a model: the count of frames, and each subscriber's place and samples.
#include <list>
#include <set>

#include "support/scripts.hpp"
#include "support/topics.hpp"

namespace hetcomm::conformance {
namespace {

constexpr std::size_t most_loans = 2, most_readers = 5;
constexpr std::uint32_t max_held = 2;

struct Reader {
  std::optional<Follower> follower;  ///< Its samples may outlive it.
  Keep keep;
  std::vector<Sample> held{};
};

class Model {
 public:
  explicit Model(std::uint32_t code)
      : slots_(1 + code % 5),
        skips_(code / 5 % 2 == 0),
        source_({.size = 1 + code / 10 % 9000,
                 .slots = slots_,
                 .when_full = skips_ ? WhenFull::skip : WhenFull::wait,
                 .max_held = max_held}) {}

  void step(std::uint32_t code) {
    const std::uint32_t action = code % 16;
    const std::uint32_t choice = code / 16;
    if (action < 5) return loan();
    if (action < 9) return end_loan(choice, action != 5);
    if (action == 9 && readers_.size() < most_readers) return subscribe(choice);
    if (readers_.empty()) return;
    const auto reader = std::next(readers_.begin(), static_cast<std::ptrdiff_t>(choice % readers_.size()));
    if (action < 13) return take(*reader);
    if (action == 15 && choice / 8 % 4 == 0) reader->follower.reset();
    if (!reader->held.empty()) {
      const auto sample = reader->held.begin() + static_cast<std::ptrdiff_t>(choice / 32 % reader->held.size());
      must_be_whole(*sample);
      reader->held.erase(sample);
    }
    if (!reader->follower && reader->held.empty()) readers_.erase(reader);
  }

  void finish() {
    const auto closer = in_background([&] { must(source_.publisher.close(patience)); });
    for (Reader& reader : readers_) {
      for (const Sample& sample : reader.held) must_be_whole(sample);
      reader.held.clear();
      if (!reader.follower) continue;
      reader.follower->take_all();
      must_hold(reader.follower->next == source_.published, "the last frame reaches every subscriber");
      must_hold(!is_waited_for(reader) || reader.follower->subscriber.missed() == 0, "Keep::all misses nothing");
    }
  }

 private:
  [[nodiscard]] bool is_waited_for(const Reader& reader) const { return reader.keep == Keep::all && !skips_; }

  /// Of the publisher's slots: the loans, and the frames that are unread or held by those whom it waits for.
  [[nodiscard]] std::size_t used() const {
    std::set<std::uint64_t> frames;
    for (const Reader& reader : readers_) {
      if (!is_waited_for(reader)) continue;
      for (const Sample& sample : reader.held) frames.insert(sample.sequence());
      for (auto next = reader.follower ? *reader.follower->next : source_.published; next < source_.published; ++next)
        frames.insert(next);
    }
    return loans_.size() + frames.size();
  }

  void loan() {
    if (loans_.size() == most_loans) return;
    const bool is_local = (current().transport->reach & network) == 0;
    const bool has_room = used() < slots_;
    Loan loan = source_.publisher.loan(has_room && !is_local && !skips_ ? Timeout(patience) : 0s);
    if (has_room) must(loan.status());
    // A frame that a late joiner has asked for may come on top, and one that has left for another host frees its slot.
    must_hold(!loan || !is_local || used() < slots_ + (has_late_joiner_ ? 1 : 0), "loans stop when the slots are used");
    if (!loan) return;
    std::ranges::fill(loan.bytes(), std::byte{0xff});  // This would show in a sample that is still held.
    loans_.push_back(std::move(loan));
  }

  void end_loan(std::uint32_t choice, bool publishes) {
    if (loans_.empty()) return;
    const auto loan = loans_.begin() + static_cast<std::ptrdiff_t>(choice % loans_.size());
    if (publishes) source_.publish(std::move(*loan));
    loans_.erase(loan);
  }

  void subscribe(std::uint32_t choice) {
    const Keep keep = choice % 2 == 0 ? Keep::all : Keep::newest;
    const bool from_last = choice / 2 % 4 == 0 && source_.published != 0;
    has_late_joiner_ = has_late_joiner_ || from_last;
    readers_.push_back({Follower(source_.subscribe(keep, from_last), source_.published - (from_last ? 1 : 0)), keep});
  }

  void take(Reader& reader) {
    if (!reader.follower) return;
    const std::uint64_t behind = source_.published - *reader.follower->next;
    const bool is_at_limit = reader.held.size() == (is_waited_for(reader) ? slots_ : max_held);
    const bool in_place = reader.follower->subscriber.in_place();
    Sample sample = reader.follower->try_take(behind == 0 || in_place ? Timeout(0s) : patience);
    must(sample.status(), is_at_limit ? Status::busy : behind == 0 ? Status::timed_out : Status::ok);
    if (!sample) return;
    if (reader.keep == Keep::newest) {
      must_hold(!in_place || sample.missed() == behind - 1, "Keep::newest gets the newest");
    } else if (!skips_ || behind + most_loans < slots_) {
      must_hold(sample.missed() == 0, "a frame is skipped only when the slots are used");
    }
    reader.held.push_back(std::move(sample));
  }

  std::uint32_t slots_;
  bool skips_;
  bool has_late_joiner_ = false;
  Source source_;
  std::vector<Loan> loans_;
  std::list<Reader> readers_;
};

CONFORMANCE(Model, TopicsFollowTheirModel, lossless_topics()) {
  for_random_scripts([](const Script& first, const Script& second) {
    Model model(first.empty() ? 0 : first.front());
    for (int lap = 0; lap < 4; ++lap) {
      for (const Script* script : {&first, &second}) {
        for (const std::uint32_t code : *script) model.step(std::rotr(code, lap));
      }
    }
    model.finish();
  });
}

}  // namespace
}  // namespace hetcomm::conformance
