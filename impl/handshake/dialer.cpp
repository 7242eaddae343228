// The connector's side of the handshake.
#include <map>

#include "handshake/dialing.hpp"
#include "handshake/messages.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;
using Purpose = Greeting::Purpose;
using Verdict = Introduction::Verdict;

/// A load balancer may send the second link to a server that does not have the first. So it is dialled again until the
/// right server answers on the first link, and names the one that it has.
class SecondLinks {
 public:
  SecondLinks(const os::SocketAddress& target, const Encryption& encryption)
      : dialer_(Resolver(target)), encryption_(encryption) {}
  /// A link that hung up without its greeting would count at the listener as a peer of its own.
  ~SecondLinks() {
    if (step_ == Step::introduce) links_.rbegin()->second.flush();
  }

  void dial() {
    if (step_ == Step::await_answer && has_reached_wrong_server()) step_ = Step::dial;
    if (step_ != Step::dial) return;
    std::string failure;  // If the listener has gone, the first link will tell.
    os::Fd socket = dialer_.dial(failure);
    if (!socket) return;
    if (links_.size() == max_open) links_.erase(links_.begin());
    HandshakeLink link(std::move(socket), encryption_);
    link.mark_as_second();
    link.queue(Greeting::fresh(Greeting::Purpose::second_link));
    links_.emplace(++dialed_, std::move(link));
    step_ = Step::introduce;
  }

  /// Sends what a new link may say so far. `introduce(number)` gives its introduction.
  template <class Introduce>
  void send_pending(bool may_introduce, Introduce introduce) {
    if (step_ != Step::introduce) return;
    HandshakeLink& link = links_.at(dialed_);
    if (may_introduce) {
      link.queue(introduce(dialed_));
      give_up_at_ = os::deadline_after(patience_);
      step_ = Step::await_answer;
    }
    link.flush();
  }

  void arm(os::PollSet& set) const {
    if (step_ == Step::dial) dialer_.arm(set);
    if (step_ != Step::await_answer) return;
    set.watch(links_.at(dialed_).fd(), links_.at(dialed_).watch(true).events);
    set.wake_by(give_up_at_);
  }

  [[nodiscard]] std::uint32_t dialed() const noexcept { return dialed_; }

  /// Empty if it has been closed.
  os::Stream take(std::uint32_t number) { return links_[number].take_stream(); }

 private:
  enum class Step { dial, introduce, await_answer };
  static constexpr std::size_t max_open = 8;

  /// A wrong server says so at once, unless it is not accepting.
  bool has_reached_wrong_server() {
    if (os::Clock::now() >= give_up_at_) {
      patience_ *= 2;
      return true;
    }
    HandshakeLink& link = links_.at(dialed_);
    if (!link.is_encrypted()) return os::wait_for(link.fd(), POLLIN, {});
    // The cipher's own handshake goes on here. No message can come yet, since the listener waits for a listing.
    const bool has_answer = link.fill(1) || link.has_ended();
    link.flush();
    return has_answer;
  }

  StreamDialer dialer_;
  const Encryption& encryption_;
  std::map<std::uint32_t, HandshakeLink> links_;
  std::uint32_t dialed_ = 0;
  Step step_ = Step::dial;
  os::Time give_up_at_;
  std::chrono::nanoseconds patience_ = 100ms;
};

/// One handshake. An Error with `disconnected` ends one that may yet succeed if made again, as when the listener is
/// restarting.
class Attempt {
 public:
  /// What carries over from one attempt to the next.
  struct Context {
    Address address;
    Options options;
    os::Time deadline;
    SharedFactory factory;
    SharedFactory local;
    Encryption encryption = factory->encryption(Side::connector, options);
    /// Of workers that share a listening socket, one may win every second link. Starting again gives it the first too.
    /// This doubles each time, since a load balancer may need one link for each of its servers.
    std::uint32_t most_second_links = 8;
  };

  Attempt(Context& context, os::Fd socket, const os::SocketAddress& target, std::string& failure)
      : context_(context),
        target_(target),
        failure_(failure),
        peer_{context.address.scheme() + "://" + (target.is_unix() ? context.address.name() : target.text())} {
    failure_ = "something listens there, but did not answer";
    greet(std::move(socket), *context.factory, target.is_unix());
  }

  /// True if it has reached another state.
  bool advance() {
    const State before = state_;
    if (second_links_) second_links_->dial();
    if (state_ == State::greeting) handle_greeting();
    if (state_ == State::local_socket) handle_local_socket();
    if (state_ == State::introduction) handle_introduction();
    if (state_ == State::listing && link_.receive_listing()) state_ = State::own_channel;
    if (state_ == State::own_channel) establish();
    if (state_ == State::acceptance && link_.flush() && link_.receive<Acceptance>()) state_ = State::nothing;
    if (const os::Cipher::Failure* const failure = link_.cipher_failure()) {
      state_ == State::greeting ? refuse(failure->text) : throw Error(Status::disconnected, os::forged_stream);
    }
    if (link_.has_ended()) throw Error(Status::disconnected, "the listener hung up");
    if (second_links_ && second_links_->dialed() > context_.most_second_links) {
      context_.most_second_links *= 2;
      throw Error(Status::disconnected, "its two connections kept reaching different servers");
    }
    link_.flush();
    if (link_.cipher_failure() != nullptr) return true;  // The next call tells.
    if (second_links_) {
      second_links_->send_pending(state_ == State::introduction, [&](std::uint32_t number) {
        mine_.second_link = number;
        return proven();
      });
    }
    return state_ != before;
  }

  void arm(os::PollSet& set) const {
    set.watch(link_.fd(), link_.watch(true).events);
    if (second_links_) second_links_->arm(set);
    if (state_ == State::own_channel) set.wake_by(os::deadline_after(establishing_interval));
  }

  [[nodiscard]] bool is_done() const noexcept { return state_ == State::nothing; }
  std::unique_ptr<Connection> take() noexcept { return link_.take_connection(); }

  /// What to go on with after a failure in this state, if anything.
  [[nodiscard]] SharedFactory fallback() const { return state_ < State::acceptance ? fallback_ : nullptr; }

 private:
  /// What the attempt is waiting for. `nothing` means that the handshake is complete.
  enum class State { greeting, local_socket, introduction, listing, own_channel, acceptance, nothing };

  void greet(os::Fd socket, const ChannelFactory& factory, bool is_unix) {
    link_ = HandshakeLink(std::move(socket), context_.encryption);
    factory_ = &factory;
    state_ = State::greeting;
    // It is dialled at once even if it may not be needed, so that it is near the first in the listener's backlog.
    // But an encrypted one waits for the greeting: a refusal then costs the listener only one handshake of the cipher.
    second_links_.reset();
    if (factory.needs_second_link() && !link_.is_encrypted()) second_links_.emplace(target_, context_.encryption);
    if (is_unix) peer_ = local_peer(peer_.address, link_.fd());
    if (const std::string objection = factory.objection(link_.fd(), options()); !objection.empty()) refuse(objection);

    inquires_ = context_.local && !is_unix;
    const Greeting greeting = Greeting::fresh(inquires_ ? Purpose::inquiry : Purpose::first_link);
    challenge_.connector = greeting.nonce;
    link_.queue(greeting);
    // Descriptors must not be left in the backlog of a listener that is not accepting, since a user may have only so
    // many in flight.
    is_pipelined_ = !inquires_ && !is_unix && options().secret.empty();
    if (!is_pipelined_) link_.flush();
    if (!inquires_) make_offer();
    if (is_pipelined_) introduce();
    link_.flush();
  }

  void make_offer() {
    capabilities_ = factory_->capabilities(options());
    mine_ = Introduction::fresh(capabilities_, options());
    complete_ = factory_->begin(Side::connector, options(), link_.fd(), offer_);
    mine_.offer = offer_.data;
    if (second_links_ && !has_offered() && options().buffers.empty()) mine_.has_listing = 0;
  }

  [[nodiscard]] bool has_offered() const { return mine_.offer != Offer().data; }
  [[nodiscard]] Introduction proven() const { return challenge_.with_proof(mine_, Side::connector, options().secret); }

  void introduce() {
    link_.queue(proven());
    link_.queue_files(std::move(offer_.files));
  }

  void handle_greeting() {
    const std::optional<Greeting> theirs = link_.receive<Greeting>();
    if (theirs ? theirs->magic != Greeting::our_magic : !Greeting::may_start_with(link_.unread())) {
      if (!theirs && link_.has_heard_tls()) refuse("it speaks TLS; use tls:// on both sides");
      refuse("what listens there is not hetcomm; for a third party, use tcp+raw:// or udp+raw://");
    }
    if (!theirs) return;
    if (theirs->version != Greeting::our_version) {
      refuse("it speaks protocol version " + std::to_string(theirs->version) + ", and this library version " +
             std::to_string(Greeting::our_version) + "; use the same release on both sides");
    }
    if (factory_->needs_second_link() && link_.is_encrypted()) second_links_.emplace(target_, context_.encryption);
    challenge_.listener = theirs->nonce;
    state_ = inquires_ ? State::local_socket : State::introduction;
    if (!inquires_ && !is_pipelined_) introduce();
  }

  void handle_local_socket() {
    const std::optional<LocalSocket> local = link_.receive<LocalSocket>();
    if (!local) return;
    if (local->name != 0) {
      os::Fd socket = os::open_stream(local->address());
      // Whether another user's listener would admit this one is not known, and TCP is sure to.
      if (os::try_connect(socket, local->address()) == 0 && os::is_same_user(socket.get())) {
        return greet(std::move(socket), *context_.local, true);
      }
    }
    make_offer();
    introduce();
    state_ = State::introduction;
  }

  void handle_introduction() {
    const std::optional<Introduction> theirs =
        link_.receive<Introduction>(sizeof(ListingCount) + Acceptance::wire_size);
    if (!theirs) return;
    if (theirs->verdict == Verdict::wrong_user) refuse("it admits only its own user; set Options::any_user there");
    if (theirs->verdict == Verdict::wrong_secret || !challenge_.is_met_by(*theirs, Side::listener, options().secret)) {
      refuse("the two sides differ in Options::secret; set it the same on both");
    }
    if (const std::string disagreement = mine_.disagreement_with(*theirs); !disagreement.empty()) refuse(disagreement);

    os::Stream second_link = second_links_ ? second_links_->take(theirs->second_link) : os::Stream();
    if (second_links_ && !second_link) throw Error(Status::disconnected, "the listener was too slow to answer");
    second_links_.reset();
    if (has_offered()) fallback_ = factory_->fallback();
    if (theirs->verdict != Verdict::welcome) refuse("it could not set up its side; see its error", Status::failed);
    listing_ = link_
                   .open(std::exchange(complete_, nullptr), *theirs, std::move(second_link), capabilities_, options(),
                         {std::move(peer_), mine_.id, theirs->id})
                   .publish(options().buffers);
    // Half of the time that is left is kept for the fallback.
    const auto half = os::time_left(context_.deadline).duration() / 2;
    if (fallback_) fall_back_at_ = os::deadline_after(std::min<std::chrono::nanoseconds>(half, 1s));
    state_ = State::listing;
  }

  void establish() {
    if (link_.connection().channel().establish()) {
      if (mine_.has_listing != 0) link_.queue_listing(listing_);
      failure_ = "the listener answered, but did not accept";
      state_ = State::acceptance;
      return;
    }
    failure_ = "the listener answered, but " + capabilities_.transport +
               " did not reach it; check the firewall, or the fabric";
    // Nothing is due on the link, so whatever shows there is its end.
    if (os::Clock::now() >= fall_back_at_ || os::wait_for(link_.fd(), POLLIN, {}))
      throw Error(Status::disconnected, failure_);
  }

  [[noreturn]] void refuse(const std::string& why, Status status = Status::invalid_argument) const {
    throw Error(status, "cannot connect to " + context_.address.text() + ": " + why);
  }

  [[nodiscard]] const Options& options() const noexcept { return context_.options; }

  Context& context_;
  os::SocketAddress target_;
  std::string& failure_;
  Peer peer_;
  const ChannelFactory* factory_ = nullptr;
  State state_ = State::greeting;
  bool inquires_ = false;
  bool is_pipelined_ = false;
  HandshakeLink link_;
  std::optional<SecondLinks> second_links_;
  Challenge challenge_;
  Capabilities capabilities_;
  Introduction mine_;
  Offer offer_;
  Completion complete_;
  std::vector<Token> listing_;
  SharedFactory fallback_;
  os::Time fall_back_at_ = os::never;
};

class HandshakeDialer final : public Dialer {
 public:
  HandshakeDialer(Attempt::Context context, Resolver target)
      : context_(std::move(context)), dialer_(std::move(target)) {
    // This also refuses at once what would be refused after a listener had turned up.
    context_.options.delivery =
        (context_.local ? context_.local : context_.factory)->capabilities(context_.options).delivery;
  }

  bool advance() override {
    try {
      if (attempt_) return attempt_->advance();
      os::Fd socket = dialer_.dial(last_failure);
      if (!socket) return false;
      attempt_.emplace(context_, std::move(socket), dialer_.target(), last_failure).advance();
    } catch (const Error& error) {
      SharedFactory fallback = attempt_ ? attempt_->fallback() : nullptr;
      if (!fallback && error.status() != Status::disconnected) throw;
      attempt_.reset();
      if (fallback) context_.factory = std::move(fallback);
      last_failure = error.what();
    }
    return true;
  }

  void arm(os::PollSet& set) const override { attempt_ ? attempt_->arm(set) : dialer_.arm(set); }
  [[nodiscard]] bool is_ready() const noexcept override { return attempt_ && attempt_->is_done(); }
  std::unique_ptr<Connection> take() override { return attempt_->take(); }

 private:
  Attempt::Context context_;
  StreamDialer dialer_;
  std::optional<Attempt> attempt_;
};

}  // namespace

std::unique_ptr<Dialer> dial_handshake(const Transport& transport, const Address& address, const Options& options,
                                       os::Time deadline) {
  Attempt::Context context{address, options, deadline, transport.factory(address),
                           transport.local != nullptr ? transport.local->factory(address) : nullptr};
  return std::make_unique<HandshakeDialer>(std::move(context), transport.unix_socket != nullptr
                                                                   ? Resolver(transport.unix_socket(address))
                                                                   : Resolver(address));
}

}  // namespace hetcomm::detail
