// Seeded random scripts, run by both sides at once, against a model: a queue of the sends that succeeded.
#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "support/scripts.hpp"
#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

enum class Action : std::uint8_t { send, claim_and_send, start_send, receive, start_receive, cancel, wait, count };

struct Step {
  explicit Step(std::uint32_t code)
      : action(static_cast<Action>(code % static_cast<unsigned>(Action::count))),
        blocks(1 + (code >> 4) % 4),
        timeout((code >> 6) % 4 * 100),
        size((code >> 13) % (std::size_t{1} << (code >> 8) % 20)) {}
  Action action;
  std::size_t blocks;
  std::chrono::microseconds timeout;
  std::size_t size;
};

/// Plays a script, and keeps each transfer in the order of its start.
class Player {
 public:
  explicit Player(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  void play(const Script& script, const Side& other) {
    for (const std::uint32_t code : script) take(Step(code));
    const auto deadline = Clock::now() + patience;
    const auto keep_receiving_until = [&](const std::function<bool()>& done) {
      while (!done()) {
        must_hold(Clock::now() < deadline, "every successful send is received");
        Transfer& transfer = add(false, mib / 2);
        finish(transfer, endpoint_.recv(transfer.area.block(), 1ms));
        if (transfer.result.status == Status::timed_out) transfers_.pop_back();
        for (Transfer& each : transfers_) wait(each, 0s);
      }
    };
    keep_receiving_until(
        [&] { return std::ranges::none_of(transfers_, [](auto& t) { return t.sends && t.pending; }); });
    std::string own;
    for (const std::string& message : delivered(true)) own += message + " ";
    other.tell(own);
    keep_receiving_until([&] { return other.readable(); });
    std::istringstream words(other.hear());
    const std::vector<std::string> sent(std::istream_iterator<std::string>(words), {});
    if (endpoint_.capabilities().delivery == Delivery::reliable) {
      keep_receiving_until([&] { return delivered(false).size() >= sent.size(); });
      must_hold(delivered(false) == sent, "the receives, in order, are the successful sends, in order");
    }
    std::set<std::string> unseen(sent.begin(), sent.end());
    for (const std::string& message : delivered(false))
      must_hold(unseen.erase(message) == 1, "a message was sent, and comes once");
    other.meet();
  }

 private:
  struct Transfer {
    bool sends;
    Area area;
    Seed note;
    Request request{};
    Result result{.status = Status::timed_out};
    bool pending = false;
    bool taken_back = false;
  };

  Transfer& add(bool sends, std::size_t size) {
    const auto note = static_cast<Seed>(transfers_.size() + 1);
    size = at_most(size, endpoint_);
    return transfers_.emplace_back(Transfer{sends, Area(size, sends ? note : blank), note});
  }

  void take(const Step& step) {
    if (step.action == Action::cancel || step.action == Action::wait) {
      if (transfers_.empty()) return;
      Transfer& chosen = transfers_[transfers_.size() - 1 - step.size % std::min<std::size_t>(transfers_.size(), 4)];
      if (step.action == Action::cancel && chosen.request.cancel()) chosen.taken_back = true;
      wait(chosen, step.timeout);
      return;
    }
    Transfer& transfer = add(step.action <= Action::start_send, step.size);
    std::vector<Block> blocks = transfer.area.split(step.blocks, transfer.note);
    if (step.action == Action::claim_and_send) {
      blocks = {endpoint_.claim(transfer.area.block())};
      fill(blocks[0], transfer.note);
    }
    if (step.action == Action::start_send || step.action == Action::start_receive) {
      transfer.request = transfer.sends ? started(endpoint_.prepare_send(blocks), transfer.note)
                                        : started(endpoint_.prepare_recv(blocks));
      transfer.pending = true;
    } else {
      finish(transfer, transfer.sends ? endpoint_.send(blocks, step.timeout, transfer.note)
                                      : endpoint_.recv(blocks, step.timeout));
    }
  }

  static void wait(Transfer& transfer, Timeout timeout) {
    if (!transfer.pending) return;
    const Result result = transfer.request.wait(timeout);
    if (result.status != Status::timed_out) finish(transfer, result);
  }

  static void finish(Transfer& transfer, Result result) {
    transfer.pending = false;
    transfer.result = result;
    const bool cut = !transfer.sends && result.bytes > transfer.area.size();
    if (transfer.taken_back) {
      must(result, Status::cancelled);
    } else if (result.status != Status::timed_out) {
      must(result, cut ? Status::truncated : Status::ok);
      if (!transfer.sends) transfer.area.must_hold(result.note, 0, cut ? Area::rest : result.bytes);
    }
    if (transfer.sends) transfer.area.fill(blank);
  }

  [[nodiscard]] std::vector<std::string> delivered(bool sends) const {
    std::vector<std::string> messages;
    for (const Transfer& transfer : transfers_) {
      const Result& result = transfer.result;
      if (transfer.sends != sends || (!result.ok() && result.status != Status::truncated)) continue;
      messages.push_back(std::to_string(sends ? transfer.note : result.note) + ":" + std::to_string(result.bytes));
    }
    return messages;
  }

  std::deque<Transfer> transfers_;
  Endpoint endpoint_;
};

void play_both(const Script& here, const Script& there) {
  Peer peer([](Side& other) {
    const std::string bytes = other.hear();
    Script script(bytes.size() / sizeof(std::uint32_t));
    std::ranges::copy(bytes, reinterpret_cast<char*>(script.data()));
    Player(other.connect()).play(script, other);
  });
  peer.tell({reinterpret_cast<const char*>(there.data()), there.size() * sizeof(std::uint32_t)});
  Player(peer.accept()).play(here, peer);
  peer.join();
}

CONFORMANCE(Model, RandomTransfersTimeoutsAndCancellations, both_deliveries()) { for_random_scripts(play_both); }

}  // namespace
}  // namespace hetcomm::conformance
