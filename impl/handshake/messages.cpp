#include "handshake/messages.hpp"

#include <algorithm>

#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

std::string printable(const std::array<char, 16>& name) {
  std::string text(name.begin(), std::ranges::find(name, '\0'));
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

}  // namespace

Greeting Greeting::fresh(Purpose purpose) {
  Greeting greeting{.magic = our_magic, .version = our_version, .purpose = purpose};
  os::fill_random(greeting.nonce);
  return greeting;
}

bool Greeting::may_start_with(std::span<const std::byte> bytes) noexcept {
  const std::size_t size = std::min(bytes.size(), our_magic.size());
  return std::ranges::equal(bytes.first(size), std::as_bytes(std::span(our_magic).first(size)));
}

os::SocketAddress LocalSocket::address() const {
  return os::SocketAddress::abstract("hetcomm/auto/" + std::to_string(name));
}

Introduction Introduction::fresh(const Capabilities& capabilities, const Options& options) {
  Introduction introduction{
      .id = os::random_id(), .delivery = capabilities.delivery, .is_for_topic = options.is_for_topic};
  capabilities.transport.copy(introduction.transport.data(), introduction.transport.size());
  return introduction;
}

std::string Introduction::disagreement_with(const Introduction& peer) const {
  if (transport != peer.transport) {
    return "the two sides disagree on the transport: " + printable(transport) + " here, " + printable(peer.transport) +
           " there; use the same scheme in both addresses";
  }
  if (is_for_topic != peer.is_for_topic) {
    return std::string(is_for_topic != 0 ? "this side is a topic's, and the other"
                                         : "the other side is a topic's, and this one") +
           " is a plain endpoint; a Subscriber goes with a Publisher, and connect with a Listener";
  }
  if (delivery != peer.delivery) {
    return "the two sides disagree on Options::delivery: " + std::string(to_string(delivery)) + " here, " +
           std::string(to_string(peer.delivery)) + " there; set it the same on both";
  }
  return {};
}

Introduction Challenge::with_proof(Introduction introduction, Side author, const std::string& secret) const {
  introduction.proof = {};
  if (secret.empty()) return introduction;
  std::array<std::byte, sizeof(author) + 2 * sizeof(Nonce) + Introduction::wire_size> subject{};
  WireWriter{subject}(author, connector, listener, encode(introduction));
  introduction.proof = hmac_sha256(std::as_bytes(std::span(secret)), subject);
  return introduction;
}

bool Challenge::is_met_by(const Introduction& introduction, Side author, const std::string& secret) const {
  return same_digest(introduction.proof, with_proof(introduction, author, secret).proof);
}

HandshakeLink::HandshakeLink(os::Fd socket, const Encryption& encryption)
    : fd_(socket.get()), socket_(std::move(socket)), cipher_(encryption ? encryption(fd_) : nullptr) {}

pollfd HandshakeLink::watch(bool reads) const noexcept {
  const auto events = static_cast<short>(POLLRDHUP | (reads ? POLLIN : 0) | (outgoing_.empty() ? 0 : POLLOUT));
  return {fd_, cipher_ ? cipher_->events(events) : events, 0};
}

bool HandshakeLink::has_heard_tls() const noexcept {
  constexpr std::byte alert{21};
  constexpr std::byte handshake{22};
  return !cipher_ && !incoming_.empty() && (incoming_[0] == alert || incoming_[0] == handshake);
}

bool HandshakeLink::fill(std::size_t size, std::size_t ahead) {
  const std::size_t had = incoming_.size();
  if (had >= size || has_ended_) return !has_ended_;
  incoming_.resize(size + ahead);
  const std::span room = std::span(incoming_).subspan(had);
  iovec piece{room.data(), room.size()};
  const ssize_t count =
      cipher_ ? cipher_->receive({&piece, 1}, MSG_DONTWAIT) : os::receive_with_files(fd_, room, incoming_files_);
  has_ended_ = count == 0 || (count < 0 && !os::would_block(errno)) || incoming_files_.size() > os::max_passed_files;
  incoming_.resize(had + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return !has_ended_ && incoming_.size() >= size;
}

bool HandshakeLink::receive_listing() {
  ListingCount count = 0;
  if (!fill(sizeof(count))) return false;
  WireReader{incoming_}(count);
  has_ended_ = count > max_listed_buffers;
  const std::size_t size = sizeof(count) + count * sizeof(Token);
  if (has_ended_ || !fill(size)) return false;
  std::vector<Token> tokens(count);
  WireReader read(unread().subspan(sizeof(count)));
  for (Token& token : tokens) read(token.bytes);
  connection_->set_peer_listing(std::move(tokens));
  consume(size);
  return true;
}

void HandshakeLink::queue_listing(const std::vector<Token>& tokens) {
  const auto count = static_cast<ListingCount>(tokens.size());
  const std::size_t had = outgoing_.size();
  outgoing_.resize(had + sizeof(count) + count * sizeof(Token));
  WireWriter write{std::span(outgoing_).subspan(had)};
  write(count);
  for (const Token& token : tokens) write(token.bytes);
}

bool HandshakeLink::flush() {
  const auto has_left = [this] { return outgoing_.empty() && (!cipher_ || cipher_->flush()); };
  if (outgoing_.empty()) return has_left();
  std::vector<int> numbers(outgoing_files_.size());
  std::ranges::transform(outgoing_files_, numbers.begin(), &os::Fd::get);
  iovec piece{outgoing_.data(), outgoing_.size()};
  const ssize_t count = cipher_ ? cipher_->send({&piece, 1}, 0) : os::send_with_files(fd_, outgoing_, numbers);
  if (count < 0) {
    if (errno == ETOOMANYREFS) os::throw_error("pass a descriptor to the peer");
    if (!os::would_block(errno)) outgoing_.clear();
    return false;
  }
  outgoing_files_.clear();
  outgoing_.erase(outgoing_.begin(), outgoing_.begin() + count);
  return has_left();
}

Connection& HandshakeLink::open(const Completion& complete, const Introduction& theirs, os::Stream second_link,
                                const Capabilities& capabilities, const Options& options,
                                Connection::Identity identity) {
  os::require_arrived(incoming_files_);
  const std::size_t count = second_link ? 2 : 1;
  std::array links{take_stream(), std::move(second_link)};
  try {
    auto channel = complete({theirs.offer, std::move(incoming_files_)}, std::span(links).first(count));
    connection_ = std::make_unique<Connection>(std::move(channel), capabilities, options, std::move(identity));
  } catch (...) {
    socket_ = std::move(links[0].socket);
    fd_ = socket_.get();  // A channel that took the socket has closed it.
    throw;
  }
  socket_ = std::move(links[0].socket);
  return *connection_;
}

Peer local_peer(std::string address, int link) {
  const ucred process = os::peer_credentials(link);
  return {std::move(address), process.pid, process.uid};
}

}  // namespace hetcomm::detail
