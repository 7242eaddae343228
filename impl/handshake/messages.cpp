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

Introduction Introduction::fresh(const Capabilities& capabilities) {
  Introduction introduction{.id = os::random_id(), .delivery = capabilities.delivery};
  capabilities.transport.copy(introduction.transport.data(), introduction.transport.size());
  return introduction;
}

std::string Introduction::disagreement_with(const Introduction& peer) const {
  if (transport != peer.transport) {
    return "the two sides disagree on the transport: " + printable(transport) + " here, " + printable(peer.transport) +
           " there; use the same scheme in both addresses";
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

pollfd HandshakeLink::watch(bool reads) const noexcept {
  return {fd_, static_cast<short>(POLLRDHUP | (reads ? POLLIN : 0) | (outgoing_.empty() ? 0 : POLLOUT)), 0};
}

bool HandshakeLink::fill(std::size_t size, std::size_t ahead) {
  const std::size_t had = incoming_.size();
  if (had >= size || has_ended_) return !has_ended_;
  incoming_.resize(size + ahead);
  const ssize_t count = os::receive_with_files(fd_, std::span(incoming_).subspan(had), incoming_files_);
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
  if (outgoing_.empty()) return true;
  std::vector<int> numbers(outgoing_files_.size());
  std::ranges::transform(outgoing_files_, numbers.begin(), &os::Fd::get);
  const ssize_t count = os::send_with_files(fd_, outgoing_, numbers);
  if (count < 0) {
    if (errno == ETOOMANYREFS) os::throw_error("pass a descriptor to the peer");
    if (!os::would_block(errno)) outgoing_.clear();
    return false;
  }
  outgoing_files_.clear();
  outgoing_.erase(outgoing_.begin(), outgoing_.begin() + count);
  return outgoing_.empty();
}

Connection& HandshakeLink::open(const Completion& complete, const Introduction& theirs, os::Fd second_link,
                                const Capabilities& capabilities, const Options& options,
                                Connection::Identity identity) {
  os::require_arrived(incoming_files_);
  const std::size_t count = second_link ? 2 : 1;
  std::array links{std::move(socket_), std::move(second_link)};
  try {
    auto channel = complete({theirs.offer, std::move(incoming_files_)}, std::span(links).first(count));
    connection_ = std::make_unique<Connection>(std::move(channel), capabilities, options, std::move(identity));
  } catch (...) {
    socket_ = std::move(links[0]);
    fd_ = socket_.get();  // A channel that took the socket has closed it.
    throw;
  }
  socket_ = std::move(links[0]);
  return *connection_;
}

Peer local_peer(std::string address, int link) {
  const ucred process = os::peer_credentials(link);
  return {std::move(address), process.pid, process.uid};
}

}  // namespace hetcomm::detail
