// The listener's side of the handshake.
#include <algorithm>
#include <list>
#include <utility>

#include "handshake/listening.hpp"
#include "handshake/messages.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

using Purpose = Greeting::Purpose;
using Verdict = Introduction::Verdict;

// Past this many pending handshakes the least promising is dropped. A good peer that is dropped tries again.
constexpr std::size_t max_pending = 256;
constexpr int admissions_per_round = 16;
// Strangers give way until this many descriptors are free, which is more than any transport's set-up needs.
constexpr std::size_t spare_descriptors = 32;
// A good peer takes a round trip to prove itself, so these few get this long, even then.
constexpr std::size_t protected_strangers = 8;
constexpr std::chrono::milliseconds strangers_grace(100);

struct PendingHandshake {
  /// What it waits for, from the least promising up. Up to `introduction`, the peer is a stranger.
  enum class State { hang_up, greeting, introduction, second_link, listing, application, nothing };

  [[nodiscard]] bool is_over() const noexcept { return state == State::nothing; }
  [[nodiscard]] auto promise() const noexcept { return std::pair(state, last_heard); }
  [[nodiscard]] pollfd watch() const noexcept {
    return link.watch(state == State::greeting || state == State::introduction || state == State::listing);
  }

  HandshakeLink link;
  const ChannelFactory* factory;
  os::SocketAddress from;
  os::Time last_heard = os::Clock::now();
  State state = State::greeting;
  Purpose purpose = Purpose::first_link;
  Challenge challenge{};
  Introduction theirs{};
  bool is_establishing = false;
};
using State = PendingHandshake::State;

/// Binds the TCP port, and replaces `factory` if that has more to bind there.
os::Fd bind_port(const Address& address, SharedFactory& factory) {
  // The kernel picks a number that is free for TCP.
  for (int tries = address.host_and_port(true).port == 0 ? 16 : 1;; --tries) {
    os::Fd socket = bind_address(address, SOCK_STREAM);
    try {
      if (SharedFactory listening = factory->listening_at(os::SocketAddress::local_of(socket.get())))
        factory = listening;
      return socket;
    } catch (const Error& error) {
      if (error.status() != Status::busy || tries == 1) throw;
    }
  }
}

class HandshakeAcceptor final : public Acceptor {
 public:
  HandshakeAcceptor(const Transport& transport, const Address& address, Options options)
      : scheme_(address.scheme()), options_(std::move(options)) {
    SharedFactory factory = transport.factory(address);
    encryption_ = factory->encryption(Side::listener, options_);
    os::Fd socket = transport.unix_socket != nullptr
                        ? os::bind_socket(transport.unix_socket(address), SOCK_STREAM, address.text())
                        : bind_port(address, factory);
    address_ = bound_address(address, socket, factory->shared_parameters());
    options_.delivery = factory->capabilities(options_).delivery;
    sockets_.emplace_back(std::move(socket), factory);
    if (transport.local == nullptr) return;
    local_socket_.name = os::random_id();
    sockets_.emplace_back(os::bind_socket(local_socket_.address(), SOCK_STREAM, address_),
                          transport.local->factory(address));
  }

  [[nodiscard]] std::string address() const override { return address_; }

  void close_on_fork() noexcept override {
    for (auto& [socket, factory] : sockets_) {
      socket.close_on_fork();
      factory->close_on_fork();
    }
  }

  bool advance() override {
    std::erase_if(pending_, std::mem_fn(&PendingHandshake::is_over));
    std::vector<pollfd> watches;
    watches.reserve(pending_.size() + sockets_.size());
    for (const PendingHandshake& one : pending_) watches.push_back(one.watch());
    const bool admits = !is_behind();
    for (const auto& [socket, factory] : sockets_) watches.push_back(admits ? socket.watch() : pollfd{.fd = -1});
    const bool has_news = os::poll_until(watches, {});

    auto news = watches.begin();
    for (PendingHandshake& one : pending_) handle_events(one, (news++)->revents);
    for (auto& [socket, factory] : sockets_) {
      if ((news++)->revents != 0) admit(socket, *factory);
    }
    return has_news || std::ranges::any_of(pending_, &PendingHandshake::is_over);
  }

  void arm(os::PollSet& set) const override {
    for (const PendingHandshake& one : pending_) {
      if (one.is_over()) continue;
      set.watch(one.link.fd(), one.watch().events);
      set.wake_by(one.is_establishing ? os::deadline_after(establishing_interval) : expiry(one));
    }
    if (is_behind()) return set.wake_by(os::deadline_after(strangers_grace));
    for (const auto& [socket, factory] : sockets_) socket.arm(set);
  }

  [[nodiscard]] bool is_ready() const noexcept override {
    return std::ranges::find(pending_, State::application, &PendingHandshake::state) != pending_.end();
  }

  std::unique_ptr<Connection> take() override {
    PendingHandshake& one = *std::ranges::find(pending_, State::application, &PendingHandshake::state);
    one.link.queue(Acceptance{});
    std::unique_ptr<Connection> connection = one.link.flush() ? one.link.take_connection() : nullptr;
    connection ? drop(one) : drop_unfinished(one);
    return connection;
  }

 private:
  /// Between its steps a connector may open a device and register gigabytes, however short `peer_timeout` is.
  [[nodiscard]] os::Time expiry(const PendingHandshake& one) const {
    if (one.state == State::application) return os::never;
    return std::max(os::deadline_after(options_.peer_timeout, one.last_heard),
                    os::deadline_after(std::chrono::seconds(10), one.last_heard));
  }

  // Making room.

  /// While the application has a peer to take, or many good peers are under way, newcomers wait in the kernel's
  /// backlog. A burst would otherwise push its own first members out.
  [[nodiscard]] bool is_behind() const noexcept {
    const os::Time lately = os::Clock::now() - strangers_grace;
    const auto is_under_way = [&](const PendingHandshake& one) {
      return one.state > State::introduction && !one.is_over() && one.last_heard > lately;
    };
    return is_ready() || std::cmp_greater(std::ranges::count_if(pending_, is_under_way), max_pending / 3);
  }

  void admit(ListeningSocket& listening, const ChannelFactory& factory) {
    const os::Time began = os::Clock::now();
    // An accept that finds nobody costs several times as much as a poll.
    for (int count = 0; count < admissions_per_round && (count == 0 || listening.is_readable()); ++count) {
      std::erase_if(pending_, std::mem_fn(&PendingHandshake::is_over));
      const bool is_full = pending_.size() >= max_pending;
      const auto worst = is_full ? std::ranges::min_element(pending_, {}, &PendingHandshake::promise) : pending_.end();
      // Those who have just been admitted get their turn before anyone takes their place.
      if (is_full && worst->last_heard > began) break;
      os::SocketAddress from;
      os::Fd socket = os::accept_stream(listening.fd(), from);
      if (const int error = errno; !socket) {
        if (count == 0 && ListeningSocket::is_shortage(error) && !drop_a_stranger()) listening.report_shortage(error);
        break;
      }
      if (is_full) drop_unfinished(*worst);
      pending_.push_back({HandshakeLink(std::move(socket), encryption_), &factory, from});
    }
    keep_descriptors_free();
  }

  /// The least promising of those who have not proved themselves, if it has had its chance; but never `spared`.
  PendingHandshake* expendable_stranger(const PendingHandshake* spared) {
    PendingHandshake* worst = nullptr;
    std::size_t strangers = 0;
    for (PendingHandshake& one : pending_) {
      if (one.state > State::introduction || &one == spared) continue;
      ++strangers;
      if (worst == nullptr || one.promise() < worst->promise()) worst = &one;
    }
    const bool had_time = worst != nullptr && os::Clock::now() - worst->last_heard > strangers_grace;
    return had_time || strangers > protected_strangers ? worst : nullptr;
  }

  bool drop_a_stranger(const PendingHandshake* spared = nullptr) {
    PendingHandshake* const stranger = expendable_stranger(spared);
    if (stranger != nullptr) drop_unfinished(*stranger);
    return stranger != nullptr;
  }

  /// Strangers must not use up the descriptors that a good peer, or the application, needs (R13).
  void keep_descriptors_free(const PendingHandshake* spared = nullptr) {
    if (expendable_stranger(spared) == nullptr) return;
    std::size_t free = os::count_free_descriptors(sockets_.front().first.fd(), spare_descriptors);
    while (free < spare_descriptors && drop_a_stranger(spared)) ++free;
  }

  // Ends.

  static void drop(PendingHandshake& one) noexcept {
    one.state = State::nothing;
    one.is_establishing = false;
    one.link = HandshakeLink();
  }

  /// A peer counts once, by its first link.
  void drop(PendingHandshake& one, std::uint64_t& count) noexcept {
    if (!one.is_over() && one.purpose != Purpose::second_link && !one.link.is_marked_as_second()) ++count;
    drop(one);
  }

  /// A peer that has asked for the Unix socket hangs up to go there.
  void drop_unfinished(PendingHandshake& one) noexcept {
    const bool has_moved_on = one.purpose == Purpose::inquiry && one.state == State::introduction;
    has_moved_on ? drop(one) : drop(one, stats.unfinished);
  }

  /// Sends what is queued first. It does not trouble the application.
  void refuse(PendingHandshake& one, std::uint64_t& count, std::string why) {
    one.link.flush();
    drop(one, count);
    last_failure = std::move(why);
  }

  /// Runs a step that may fail on this side. A handshake never goes on from the middle of one.
  template <class Step>
  void dropping_on_failure(PendingHandshake& one, Step step) {
    try {
      step();
    } catch (const Error& error) {
      drop(one, stats.failed);
      if (error.status() != Status::disconnected) throw;
      last_failure = error.what();
    } catch (const std::bad_alloc&) {
      drop(one, stats.failed);
      throw;
    }
  }

  // Steps.

  void handle_events(PendingHandshake& one, short events) {
    if (one.is_over()) return;
    if (events != 0) one.last_heard = os::Clock::now();
    if (os::Clock::now() >= expiry(one)) return drop_unfinished(one);
    if (events == 0 && !one.is_establishing) return;
    dropping_on_failure(one, [&] {
      if (one.state == State::greeting) handle_greeting(one);
      // A connector waits for each answer, so one that has hung up has given up.
      if ((events & ~(POLLIN | POLLOUT)) != 0) return drop_unfinished(one);
      if (one.state == State::introduction) {
        handle_introduction(one);
      } else if (one.state == State::listing) {
        handle_listing(one);
      }
      if (one.link.has_ended()) return drop_unfinished(one);
      one.link.flush();
    });
  }

  void handle_greeting(PendingHandshake& one) {
    const bool is_whole = one.link.fill(Greeting::wire_size, Introduction::wire_size);
    if (const os::Cipher::Failure* const failure = one.link.cipher_failure()) {
      return refuse(one, failure->is_foreign ? stats.not_hetcomm : stats.wrong_secret, failure->text);
    }
    if (!Greeting::may_start_with(one.link.unread())) {
      if (one.link.has_heard_tls()) one.link.queue(Greeting::fresh());  // So that a tls:// peer stops trying.
      return refuse(one, stats.not_hetcomm, "it does not speak hetcomm");
    }
    if (!is_whole) return;
    const Greeting theirs = *one.link.receive<Greeting>();
    one.purpose = theirs.purpose;
    one.state = State::introduction;
    if (one.purpose == Purpose::second_link && theirs.version == Greeting::our_version) return;

    const Greeting mine = Greeting::fresh();
    one.challenge = {theirs.nonce, mine.nonce};
    one.link.queue(mine);
    if (theirs.version != mine.version) {
      return refuse(one, stats.wrong_version, "it speaks protocol version " + std::to_string(theirs.version));
    }
    if (one.purpose == Purpose::inquiry) one.link.queue(local_socket_);
  }

  void handle_introduction(PendingHandshake& one) {
    keep_descriptors_free(&one);
    const std::optional<Introduction> theirs = one.link.receive<Introduction>();
    if (!theirs) return;
    one.theirs = *theirs;
    if (one.purpose == Purpose::second_link) return pair_with_first_link(one);

    if (std::string objection = one.factory->objection(one.link.fd(), options_); !objection.empty()) {
      one.link.queue(Introduction{Verdict::wrong_user});
      return refuse(one, stats.wrong_user, std::move(objection));
    }
    if (!one.challenge.is_met_by(one.theirs, Side::connector, options_.secret)) {
      one.link.queue(Introduction{Verdict::wrong_secret});
      return refuse(one, stats.wrong_secret, "it has another Options::secret");
    }
    const Introduction mine = Introduction::fresh(one.factory->capabilities(options_), options_);
    if (const std::string disagreement = mine.disagreement_with(one.theirs); !disagreement.empty()) {
      answer(one, mine, Verdict::disagreement);
      refuse(one, stats.disagreed, disagreement);
      throw Error(Status::invalid_argument, "cannot accept a peer on " + address_ + ": " + disagreement);
    }
    one.state = State::second_link;
    if (!one.factory->needs_second_link()) open_connection(one, {}, 0);
  }

  void pair_with_first_link(PendingHandshake& second) {
    const auto first = std::ranges::find_if(pending_, [&](const PendingHandshake& one) {
      return one.state == State::second_link && one.factory == second.factory && one.theirs.id == second.theirs.id &&
             one.challenge.is_met_by(second.theirs, Side::connector, options_.secret);
    });
    if (first == pending_.end()) {
      // A load balancer has sent it to the wrong server. It is left open, or one that picks the server with the fewest
      // connections would send the next here too.
      second.link.queue(Greeting::fresh());
      second.state = State::hang_up;
      return;
    }
    os::Stream stream = second.link.take_stream();
    drop(second);
    dropping_on_failure(*first, [&] { open_connection(*first, std::move(stream), second.theirs.second_link); });
  }

  void open_connection(PendingHandshake& one, os::Stream second_link, std::uint32_t its_number) {
    const Capabilities capabilities = one.factory->capabilities(options_);
    Introduction mine = Introduction::fresh(capabilities, options_);
    mine.second_link = its_number;
    Peer peer = one.from.is_unix() ? local_peer(address_, one.link.fd()) : Peer{scheme_ + "://" + one.from.text()};
    Offer offer;
    std::vector<Token> listing;
    try {
      const Completion complete = one.factory->begin(Side::listener, options_, one.link.fd(), offer);
      listing = one.link
                    .open(complete, one.theirs, std::move(second_link), capabilities, options_,
                          {std::move(peer), mine.id, one.theirs.id})
                    .publish(options_.buffers);
    } catch (const Error&) {
      answer(one, mine, Verdict::failure);
      one.link.flush();
      throw;
    }
    mine.offer = offer.data;
    answer(one, mine, Verdict::welcome);
    one.link.queue_listing(listing);
    one.link.queue_files(std::move(offer.files));
    one.state = State::listing;
    one.last_heard = os::Clock::now();
    one.is_establishing = true;
    handle_listing(one);
  }

  void answer(PendingHandshake& one, Introduction mine, Verdict verdict) const {
    mine.verdict = verdict;
    one.link.queue(one.challenge.with_proof(mine, Side::listener, options_.secret));
  }

  static void handle_listing(PendingHandshake& one) {
    const bool has_come = one.link.flush() && (one.theirs.has_listing == 0 || one.link.receive_listing());
    if (has_come) one.state = State::application;
    if (one.is_establishing) one.is_establishing = !has_come && !one.link.connection().channel().establish();
  }

  std::string scheme_;
  std::string address_;
  Options options_;
  Encryption encryption_;
  LocalSocket local_socket_;
  std::vector<std::pair<ListeningSocket, SharedFactory>> sockets_;
  std::list<PendingHandshake> pending_;
  // These handshakes are the parent's, and a child must not even destroy their channels.
  os::ForkHook fork_hook_{[this] { std::construct_at(&pending_); }};
};

}  // namespace

std::unique_ptr<Acceptor> accept_handshakes(const Transport& transport, const Address& address,
                                            const Options& options) {
  return std::make_unique<HandshakeAcceptor>(transport, address, options);
}

}  // namespace hetcomm::detail
