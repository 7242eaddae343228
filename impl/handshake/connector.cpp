// The connector's side of the handshake.
#include <system_error>

#include "base/wire.hpp"
#include "handshake/messages.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using Reading = HandshakeLink::Reading;
using Verdict = Introduction::Verdict;

/// Ends an attempt that may yet succeed if made again, as when the listener is restarting.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Attempt {
 public:
  Attempt(const Address& address, const ChannelFactory& protocol, Options options, os::Time deadline)
      : address_(address),
        protocol_(protocol),
        options_(std::move(options)),
        deadline_(deadline),
        capabilities_(protocol.capabilities(options_)),
        mine_(Introduction::fresh(capabilities_)) {
    options_.delivery = capabilities_.delivery;
  }

  std::unique_ptr<Connection> run(os::Fd first_link) {
    if (const std::string objection = protocol_.objection(first_link.get(), options_); !objection.empty()) {
      refuse(objection);
    }
    open_links(std::move(first_link));
    Offer offer;
    const Completion complete = protocol_.begin(Side::connector, options_, links_[0].fd(), offer);
    introduce(offer);
    const Introduction theirs = hear_introduction();

    std::vector<os::Fd> sockets;
    sockets.reserve(links_.size());
    for (const HandshakeLink& link : links_) sockets.push_back(os::duplicate(link.fd()));
    auto channel = complete({theirs.offer, links_[0].take_files()}, std::move(sockets));
    auto endpoint = std::make_unique<Connection>(std::move(channel), capabilities_, options_,
                                                 Connection::Identity{{}, mine_.id, theirs.id});

    say(links_[0], Listing::encode(endpoint->publish(options_.buffers)));
    endpoint->set_peer_listing(Listing::decode(hear(links_[0], [&] { return links_[0].fill_listing(); })));
    return endpoint;
  }

 private:
  void open_links(os::Fd first_link) {
    links_.emplace_back(std::move(first_link));
    while (links_.size() < protocol_.links(options_.delivery)) {
      os::Fd link = os::connect_stream(os::SocketAddress::peer_of(links_[0].fd()), deadline_);
      if (!link) throw Interrupted(std::generic_category().message(errno));
      links_.emplace_back(std::move(link));
    }
    for (const HandshakeLink& link : links_) {
      const Greeting greeting = Greeting::fresh();
      challenges_.push_back({.connector = greeting.nonce});
      say(link, encode(greeting));
    }
  }

  void introduce(const Offer& offer) {
    mine_.offer = offer.data;
    // The first link goes last: the listener may hang up on the others once it has answered that one.
    for (std::size_t index = links_.size(); index-- > 0;) {
      challenges_[index].listener = hear_greeting(links_[index]).nonce;
      mine_.link = static_cast<std::uint8_t>(index);
      mine_.proof = challenges_[index].proof(mine_, Side::connector, options_.secret);
      say(links_[index], encode(mine_), offer.files);
    }
  }

  Greeting hear_greeting(HandshakeLink& link) {
    const auto greeting = hear_record<Greeting>(link);
    if (greeting.magic != Greeting::our_magic) {
      refuse("what listens there is not hetcomm; for a third party, use tcp+raw:// or udp+raw://");
    }
    if (greeting.version != Greeting::our_version) {
      refuse("it speaks protocol version " + std::to_string(greeting.version) + ", and this library version " +
             std::to_string(Greeting::our_version) + "; use the same release on both sides");
    }
    return greeting;
  }

  /// The listener answers once it has every link, so it never will if it has dropped one without a word.
  void await_answer() const {
    std::vector<pollfd> watches;
    watches.reserve(links_.size());
    for (const HandshakeLink& link : links_) watches.push_back({link.fd(), POLLIN, 0});
    while (os::Clock::now() < deadline_) {
      if (!os::poll_until(watches, deadline_)) continue;
      if (watches.front().revents != 0) return;
      for (pollfd& watch : watches) {
        if (watch.revents == 0) continue;
        if (std::byte first{}; ::recv(watch.fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) <= 0)
          throw Interrupted("the listener hung up");
        watch.fd = -1;
      }
    }
  }

  Introduction hear_introduction() {
    await_answer();
    const auto theirs = hear_record<Introduction>(links_[0]);
    if (theirs.verdict == Verdict::wrong_user) refuse("it admits only its own user; set Options::any_user there");
    if (!challenges_[0].is_met_by(theirs, Side::listener, options_.secret)) {
      refuse("the two sides differ in Options::secret; set it the same on both");
    }
    if (const std::string disagreement = mine_.disagreement_with(theirs); !disagreement.empty()) refuse(disagreement);
    if (theirs.verdict != Verdict::welcome) refuse("it could not set up its side; see its error", Status::failed);
    return theirs;
  }

  template <class Record>
  Record hear_record(HandshakeLink& link) {
    return decode<Record>(hear(link, [&] { return link.fill(Record::wire_size); }));
  }

  template <class Fill>
  std::span<const std::byte> hear(HandshakeLink& link, Fill fill) {
    link.next_message();
    for (Reading reading = fill(); reading != Reading::complete; reading = fill()) {
      if (reading == Reading::ended) throw Interrupted("the listener hung up");
      if (!os::wait_for(link.fd(), POLLIN, deadline_)) throw Interrupted("something listens there, but did not answer");
    }
    return link.message();
  }

  static void say(const HandshakeLink& link, std::span<const std::byte> bytes, const std::vector<os::Fd>& files = {}) {
    if (!link.send(bytes, files)) throw Interrupted("the listener hung up");
  }

  [[noreturn]] void refuse(const std::string& why, Status status = Status::invalid_argument) const {
    throw Error(status, "cannot connect to " + address_.text() + ": " + why);
  }

  const Address& address_;
  const ChannelFactory& protocol_;
  Options options_;
  os::Time deadline_;
  Capabilities capabilities_;
  Introduction mine_;
  std::vector<HandshakeLink> links_;
  std::vector<Challenge> challenges_;
};

}  // namespace

std::unique_ptr<Connection> connect_by(const std::function<Contact()>& dial, const Address& address,
                                       const Options& options, os::Time deadline) {
  std::string last_failure;
  Retry retry(deadline);
  do {
    try {
      Contact contact = dial();
      if (!contact.link) throw Interrupted(std::generic_category().message(errno));
      return Attempt(address, *contact.protocol, options, deadline).run(std::move(contact.link));
    } catch (const Interrupted& interruption) {
      last_failure = interruption.what();
    } catch (const Error& error) {
      if (error.status() != Status::disconnected) throw;
      last_failure = error.what();
    }
  } while (retry.again());
  throw_connect_timeout(address, last_failure);
}

}  // namespace hetcomm::detail
