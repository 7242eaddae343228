// Seeded random one-sided accesses against a model: a plain array, changed in the order in which they are started.
#include <algorithm>
#include <cstring>
#include <random>

#include "support/scripts.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

constexpr std::size_t target_size = 256 * kib;
constexpr std::size_t word_size = sizeof(std::uint64_t);

enum class AccessKind : std::uint8_t { write, read, atomic, cancel, stray, count };

// Unoptimised and under a sanitizer, a loop over the bytes would be most of the check's time.
bool same(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size()) == 0;
}

/// Plays a script on the peer's buffer. It flushes only where R5 leaves two accesses to one place unordered.
class Origin {
 public:
  explicit Origin(Endpoint endpoint) : endpoint_(std::move(endpoint)), remote_(endpoint_.remote(0)) {}

  void play(const Script& script, const Side& target) {
    for (const std::uint32_t code : script) take(code);
    wait_for_all();
    must(endpoint_.send({}, patience));  // No flush: the message itself must follow the writes.
    const std::string found = target.hear();
    must_hold(same(std::as_bytes(std::span(found)), model_), "the target's memory is as the model's");
  }

 private:
  struct Access {
    AccessKind action;
    std::size_t at;
    Area area;
    Bytes before;  ///< The model's bytes at this place when the access began.
    Request request{};
    bool pending = false;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  void take(std::uint32_t code) {
    random_.seed(code);
    const auto action = static_cast<AccessKind>(code % static_cast<unsigned>(AccessKind::count));
    if (action == AccessKind::cancel) return cancel_latest();
    if (action == AccessKind::stray) return stray();
    if (action == AccessKind::atomic && !endpoint_.capabilities().has(Feature::atomics)) return;
    // Both are spread over the orders of magnitude, so that small accesses often meet.
    const std::size_t size = action == AccessKind::atomic ? word_size : 1 + below(std::size_t{1} << below(18));
    std::size_t at = below(std::size_t{1} << below(18));
    if (action == AccessKind::atomic) at -= at % word_size;
    if (is_unordered(action, at, size)) settle();
    const auto place = std::span(model_).subspan(at, size);
    Access& access = unsettled_.emplace_back(
        Access{action, at, Area(size, action == AccessKind::write ? code | 1 : blank), {place.begin(), place.end()}});
    access.pending = below(2) == 0;
    action == AccessKind::atomic ? begin_atomic(access) : begin_copy(access);
  }

  [[nodiscard]] bool is_unordered(AccessKind action, std::size_t at, std::size_t size) const {
    return std::ranges::any_of(unsettled_, [&](const Access& earlier) {
      if (earlier.at >= at + size || at >= earlier.at + earlier.area.size()) return false;
      if (earlier.action == AccessKind::write) return action != AccessKind::atomic;
      return earlier.pending && (earlier.action != AccessKind::read || action != AccessKind::read);
    });
  }

  void begin_copy(Access& access) {
    const std::vector<Block> blocks = access.area.split(1 + below(4), static_cast<Seed>(random_()));
    const bool writes = access.action == AccessKind::write;
    if (writes) std::ranges::copy(access.area.load(), &model_[access.at]);
    if (access.pending) {
      access.request =
          started(writes ? remote_.prepare_write(access.at, blocks) : remote_.prepare_read(access.at, blocks));
    } else {
      finish(access, writes ? remote_.write(access.at, blocks, patience) : remote_.read(access.at, blocks, patience));
    }
  }

  void begin_atomic(Access& access) {
    std::uint64_t word = word_in(access.before);
    const AtomicOp op{static_cast<AtomicOp::Kind>(below(3)), random_(), word + below(2)};
    if (op.kind == AtomicOp::Kind::add) {
      word += op.value;
    } else if (op.kind == AtomicOp::Kind::swap || op.expected == word) {
      word = op.value;
    }
    std::memcpy(&model_[access.at], &word, word_size);
    if (access.pending) {
      access.request = started(remote_.prepare_atomic(access.at, op));
    } else {
      finish(access, remote_.atomic(access.at, op, patience));
    }
  }

  void cancel_latest() {
    if (unsettled_.empty() || !unsettled_.back().pending) return;
    Access& access = unsettled_.back();
    if (access.request.cancel()) {
      must(access.request.wait(patience), Status::cancelled);
      std::ranges::copy(access.before, &model_[access.at]);
      unsettled_.pop_back();
    } else if (const Result result = access.request.wait(0s); result.status != Status::timed_out) {
      finish(access, result);
    }
  }

  void stray() {
    const Area area(2 + below(4 * kib), 1);
    must(remote_.write(target_size - below(area.size()), area.block(), patience), Status::invalid_argument);
  }

  static std::uint64_t word_in(const Bytes& bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), word_size);
    return word;
  }

  static void finish(Access& access, Result result) {
    access.pending = false;
    must(result);
    if (access.action == AccessKind::write) access.area.fill(blank);
    if (access.action == AccessKind::read)
      must_hold(same(access.area.load(), access.before), "a read gives the model's bytes");
    if (access.action == AccessKind::atomic) {
      must_hold(result.previous == word_in(access.before), "an atomic gives the model's old value");
    }
  }

  void wait_for_all() {
    for (Access& access : unsettled_) {
      if (access.pending) finish(access, access.request.wait(patience));
    }
  }

  void settle() {
    wait_for_all();
    must(endpoint_.flush(patience));
    unsettled_.clear();
  }

  Bytes model_ = pattern(1, target_size);
  std::deque<Access> unsettled_;
  std::mt19937_64 random_;
  Endpoint endpoint_;
  Remote remote_;
};

CONFORMANCE(Model, RandomWritesReadsAndAtomics, one_sided()) {
  for_random_scripts([](const Script& first, const Script& second) {
    Peer target([](Side& origin) {
      const Area area(target_size, 1);
      Endpoint endpoint = origin.connect(listing(area));
      while (endpoint.recv({}, patience).ok()) {
        const Bytes held = area.load();
        origin.tell({reinterpret_cast<const char*>(held.data()), held.size()});
      }
    });
    {
      Origin origin(target.accept());
      origin.play(first, target);
      origin.play(second, target);
    }
    target.join();
  });
}

}  // namespace
}  // namespace hetcomm::conformance
