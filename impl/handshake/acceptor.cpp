// The listener's side of the handshake.
#include <algorithm>
#include <list>
#include <tuple>

#include "base/wire.hpp"
#include "handshake/messages.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using Reading = HandshakeLink::Reading;
using Verdict = Introduction::Verdict;

// Past this many unfinished handshakes the least promising is dropped. A good peer that is dropped tries again.
constexpr std::size_t max_visitors = 256;
constexpr int admissions_per_round = 16;
constexpr std::chrono::microseconds polling_interval(100);
// Strangers give way until this many descriptors are free, which is more than any transport's set-up needs.
constexpr std::size_t spare_descriptors = 32;
// A good peer's links take a round trip to prove themselves, so these few get this long, even then.
constexpr std::size_t protected_strangers = 2 * ChannelFactory::max_links;
constexpr std::chrono::milliseconds strangers_grace(100);

/// One link whose handshake is under way.
struct Visitor {
  enum class Stage { greeting, introduction, awaiting_links, listing, gone };

  HandshakeLink link;
  const ChannelFactory* protocol;
  os::Time last_heard;
  Stage stage = Stage::greeting;
  Challenge challenge;
  Introduction theirs;
  std::unique_ptr<Connection> endpoint;
};
using Stage = Visitor::Stage;

class HandshakeAcceptor final : public Acceptor {
 public:
  HandshakeAcceptor(std::vector<Door> doors, std::string address, Options options)
      : doors_(std::move(doors)), address_(std::move(address)), options_(std::move(options)) {
    for (const Door& door : doors_) options_.delivery = door.protocol->capabilities(options_).delivery;
  }

  [[nodiscard]] std::string address() const override { return address_; }

  std::unique_ptr<Connection> accept(os::Time deadline) override {
    last_failure_.clear();
    visitors_.remove_if([](const Visitor& visitor) { return visitor.link.is_inherited(); });
    do {
      const std::vector<pollfd> ready = wait_for_news(deadline);
      auto news = ready.begin();
      for (Visitor& visitor : visitors_) {
        if (auto endpoint = attend(visitor, (news++)->revents)) return endpoint;
      }
      for (const Door& door : doors_) {
        if ((news++)->revents != 0) admit(door);
      }
    } while (os::Clock::now() < deadline);
    throw_accept_timeout(address_, last_failure_);
  }

 private:
  /// One entry for each visitor, then one for each door.
  std::vector<pollfd> wait_for_news(os::Time deadline) {
    std::erase_if(visitors_, [](const Visitor& visitor) { return visitor.stage == Stage::gone; });
    std::vector<pollfd> watches;
    for (const Visitor& visitor : visitors_) {
      const short events = visitor.stage == Stage::awaiting_links ? POLLRDHUP : POLLIN | POLLRDHUP;
      watches.push_back({visitor.link.fd(), events, 0});
      deadline = std::min(deadline, expiry(visitor));
      if (visitor.stage == Stage::listing && visitor.protocol->connects_when_polled()) {
        const bool moved = visitor.endpoint->channel().progress();
        deadline = std::min(deadline, os::deadline_after(moved ? std::chrono::microseconds(0) : polling_interval));
      }
    }
    for (const Door& door : doors_) watches.push_back({door.socket.get(), POLLIN, 0});
    os::poll_until(watches, deadline);
    return watches;
  }

  /// Between its steps a connector may open a device and register gigabytes, however short `peer_timeout` is.
  [[nodiscard]] os::Time expiry(const Visitor& visitor) const {
    return std::max(os::deadline_after(options_.peer_timeout, visitor.last_heard),
                    os::deadline_after(std::chrono::seconds(10), visitor.last_heard));
  }

  void admit(const Door& door) {
    for (int count = 0; count < admissions_per_round; ++count) {
      os::Fd socket = os::accept_stream(door.socket);
      if (const int error = errno; !socket && (error == EMFILE || error == ENFILE)) {
        // Linux says so before it looks whether anyone is waiting.
        if (count == 0 && !drop_a_stranger(nullptr)) os::throw_error("accept a connection", error);
        break;
      }
      if (socket && visitors_.size() >= max_visitors) {
        visitors_.erase(std::ranges::min_element(visitors_, {}, [](const Visitor& visitor) {
          return std::pair(visitor.stage == Stage::gone ? Stage::greeting : visitor.stage, visitor.last_heard);
        }));
      }
      if (!socket) break;
      visitors_.push_back({HandshakeLink(std::move(socket)), door.protocol, os::Clock::now()});
    }
    keep_descriptors_free(nullptr);
  }

  /// The least promising of those who have not proved themselves, if it has had its chance; but never `spared`.
  Visitor* expendable_stranger(const Visitor* spared) {
    Visitor* worst = nullptr;
    std::size_t strangers = 0;
    for (Visitor& visitor : visitors_) {
      if (visitor.stage > Stage::introduction || &visitor == spared) continue;
      ++strangers;
      if (worst == nullptr || std::tie(visitor.stage, visitor.last_heard) < std::tie(worst->stage, worst->last_heard))
        worst = &visitor;
    }
    return strangers > protected_strangers ||
                   (worst != nullptr && os::Clock::now() - worst->last_heard > strangers_grace)
               ? worst
               : nullptr;
  }

  bool drop_a_stranger(const Visitor* spared) {
    Visitor* const stranger = expendable_stranger(spared);
    if (stranger != nullptr) drop(*stranger);
    return stranger != nullptr;
  }

  /// Strangers must not use up the descriptors that a good peer, or the application, needs (R13).
  void keep_descriptors_free(const Visitor* spared) {
    if (expendable_stranger(spared) == nullptr) return;
    std::size_t free = os::count_free_descriptors(doors_.front().socket, spare_descriptors);
    while (free < spare_descriptors && drop_a_stranger(spared)) ++free;
  }

  std::unique_ptr<Connection> attend(Visitor& visitor, short events) {
    if (visitor.stage == Stage::gone) return nullptr;
    const os::Time now = os::Clock::now();
    // A connector waits for each answer, so one that has hung up has given up.
    if ((events & ~POLLIN) != 0 || (events == 0 && now >= expiry(visitor))) return drop(visitor);
    if (events == 0) return nullptr;
    visitor.last_heard = now;

    HandshakeLink& link = visitor.link;
    const Stage stage = visitor.stage;
    if (stage == Stage::introduction) keep_descriptors_free(&visitor);
    try {
      const Reading reading = stage == Stage::listing
                                  ? link.fill_listing()
                                  : link.fill(stage == Stage::greeting ? Greeting::wire_size : Introduction::wire_size);
      if (reading == Reading::ended) return drop(visitor);
      if (reading == Reading::waiting) return nullptr;
      if (stage == Stage::listing) return hand_over(visitor);
      stage == Stage::greeting ? greet(visitor) : check_introduction(visitor);
    } catch (const Error& error) {
      drop(visitor);
      if (error.status() != Status::disconnected) throw;
      last_failure_ = error.what();
    } catch (const std::bad_alloc&) {
      drop(visitor);
      throw;
    }
    link.next_message();
    return nullptr;
  }

  static std::nullptr_t drop(Visitor& visitor) {
    visitor.stage = Stage::gone;
    visitor.endpoint.reset();
    visitor.link = HandshakeLink(os::Fd());
    return nullptr;
  }

  /// Drops the visitor without troubling the application.
  [[noreturn]] static void turn_away(const std::string& why) { throw Error(Status::disconnected, why); }

  static void say(const Visitor& visitor, std::span<const std::byte> bytes, const std::vector<os::Fd>& files = {}) {
    if (!visitor.link.send(bytes, files)) turn_away("it hung up");
  }

  static void greet(Visitor& visitor) {
    const auto theirs = decode<Greeting>(visitor.link.message());
    if (theirs.magic != Greeting::our_magic) turn_away("it does not speak hetcomm");
    const Greeting mine = Greeting::fresh();
    say(visitor, encode(mine));
    if (theirs.version != mine.version) turn_away("it speaks protocol version " + std::to_string(theirs.version));
    visitor.challenge = {theirs.nonce, mine.nonce};
    visitor.stage = Stage::introduction;
  }

  void check_introduction(Visitor& visitor) {
    visitor.theirs = decode<Introduction>(visitor.link.message());
    const std::string objection = visitor.protocol->objection(visitor.link.fd(), options_);
    if (!objection.empty() || !visitor.challenge.is_met_by(visitor.theirs, Side::connector, options_.secret)) {
      say(visitor, encode(Introduction{objection.empty() ? Verdict::wrong_secret : Verdict::wrong_user}));
      turn_away(objection.empty() ? "it has another Options::secret" : objection);
    }
    visitor.stage = Stage::awaiting_links;

    const Capabilities capabilities = visitor.protocol->capabilities(options_);
    const Introduction mine = Introduction::fresh(capabilities);
    if (const std::string disagreement = mine.disagreement_with(visitor.theirs); !disagreement.empty()) {
      if (visitor.theirs.link != 0) return;
      answer(visitor, mine, Verdict::disagreement);
      throw Error(Status::invalid_argument, "cannot accept a peer on " + address_ + ": " + disagreement);
    }
    if (const std::vector<Visitor*> party = party_of(visitor); !party.empty()) pair_up(party, capabilities, mine);
  }

  /// The links of the visitor's connection in order, or none while some are missing.
  std::vector<Visitor*> party_of(const Visitor& member) {
    std::vector<Visitor*> party(member.protocol->links(options_.delivery));
    for (Visitor& visitor : visitors_) {
      if (visitor.stage == Stage::awaiting_links && visitor.protocol == member.protocol &&
          visitor.theirs.id == member.theirs.id && visitor.theirs.link < party.size()) {
        party[visitor.theirs.link] = &visitor;
      }
    }
    if (std::ranges::find(party, nullptr) != party.end()) party.clear();
    return party;
  }

  void pair_up(const std::vector<Visitor*>& party, const Capabilities& capabilities, Introduction mine) {
    Visitor& first = *party.front();
    Offer offer;
    try {
      const Completion complete = first.protocol->begin(Side::listener, options_, first.link.fd(), offer);
      std::vector<os::Fd> sockets;
      sockets.reserve(party.size());
      for (const Visitor* member : party) sockets.push_back(os::duplicate(member->link.fd()));
      auto channel = complete({first.theirs.offer, first.link.take_files()}, std::move(sockets));
      first.endpoint = std::make_unique<Connection>(std::move(channel), capabilities, options_,
                                                    Connection::Identity{{}, mine.id, first.theirs.id});
    } catch (const Error&) {
      answer(first, mine, Verdict::failure);
      throw;
    }
    mine.offer = offer.data;
    answer(first, mine, Verdict::welcome, offer.files);
    first.stage = Stage::listing;
    first.last_heard = os::Clock::now();
    for (Visitor* other : std::span(party).subspan(1)) drop(*other);
  }

  void answer(const Visitor& visitor, Introduction mine, Verdict verdict, const std::vector<os::Fd>& files = {}) const {
    mine.verdict = verdict;
    mine.proof = visitor.challenge.proof(mine, Side::listener, options_.secret);
    say(visitor, encode(mine), files);
  }

  std::unique_ptr<Connection> hand_over(Visitor& visitor) const {
    std::unique_ptr<Connection> endpoint = std::move(visitor.endpoint);
    endpoint->set_peer_listing(Listing::decode(visitor.link.message()));
    say(visitor, Listing::encode(endpoint->publish(options_.buffers)));
    drop(visitor);
    return endpoint;
  }

  std::vector<Door> doors_;
  std::string address_;
  Options options_;
  std::list<Visitor> visitors_;
  std::string last_failure_;
};

}  // namespace

std::unique_ptr<Acceptor> accept_at(std::vector<Door> doors, std::string address, const Options& options) {
  return std::make_unique<HandshakeAcceptor>(std::move(doors), std::move(address), options);
}

}  // namespace hetcomm::detail
