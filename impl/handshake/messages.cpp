#include "handshake/messages.hpp"

#include <algorithm>

#include "base/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

std::string printable(const std::array<char, 16>& name) {
  std::string text(name.begin(), std::ranges::find(name, '\0'));
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

}  // namespace

Greeting Greeting::fresh() {
  Greeting greeting{our_magic, our_version};
  os::fill_random(greeting.nonce);
  return greeting;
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

Digest Challenge::proof(Introduction introduction, Side author, const std::string& secret) const {
  introduction.proof = {};
  std::array<std::byte, sizeof(author) + 2 * sizeof(Nonce) + Introduction::wire_size> subject{};
  WireWriter{subject}(author, connector, listener, encode(introduction));
  return hmac_sha256(std::as_bytes(std::span(secret)), subject);
}

bool Challenge::is_met_by(const Introduction& introduction, Side author, const std::string& secret) const {
  return same_digest(introduction.proof, proof(introduction, author, secret));
}

std::vector<std::byte> Listing::encode(const std::vector<Token>& tokens) {
  std::vector<std::byte> message(header_size + tokens.size() * sizeof(Token));
  WireWriter write(message);
  write(static_cast<std::uint32_t>(tokens.size()));
  for (const Token& token : tokens) write(token.bytes);
  return message;
}

std::optional<std::size_t> Listing::size_from(std::span<const std::byte> header) {
  std::uint32_t count = 0;
  WireReader{header}(count);
  return count <= max_listed_buffers ? std::optional(header_size + count * sizeof(Token)) : std::nullopt;
}

std::vector<Token> Listing::decode(std::span<const std::byte> message) {
  std::vector<Token> tokens((message.size() - header_size) / sizeof(Token));
  WireReader read(message.subspan(header_size));
  for (Token& token : tokens) read(token.bytes);
  return tokens;
}

HandshakeLink::Reading HandshakeLink::fill(std::size_t size) {
  const std::size_t had = message_.size();
  if (had >= size) return Reading::complete;
  message_.resize(size);
  const ssize_t count = os::receive_with_files(fd(), std::span(message_).subspan(had), files_);
  const bool ended = count == 0 || (count < 0 && !os::would_block(errno)) || files_.size() > os::max_passed_files;
  message_.resize(had + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  if (ended) return Reading::ended;
  return message_.size() == size ? Reading::complete : Reading::waiting;
}

HandshakeLink::Reading HandshakeLink::fill_listing() {
  if (const Reading header = fill(Listing::header_size); header != Reading::complete) return header;
  const auto size = Listing::size_from(message_);
  return size ? fill(*size) : Reading::ended;
}

std::vector<os::Fd> HandshakeLink::take_files() {
  os::require_arrived(files_);
  return std::move(files_);
}

bool HandshakeLink::send(std::span<const std::byte> bytes, const std::vector<os::Fd>& files) const {
  std::vector<int> numbers(files.size());
  std::ranges::transform(files, numbers.begin(), &os::Fd::get);
  const os::Time deadline = os::deadline_after(std::chrono::seconds(1));
  while (!bytes.empty()) {
    if (const ssize_t count = os::send_with_files(fd(), bytes, numbers); count > 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      numbers.clear();
    } else if (errno == ETOOMANYREFS) {
      os::throw_error("pass a descriptor to the peer");
    } else if (!os::would_block(errno) || !os::wait_for(fd(), POLLOUT, deadline)) {
      return false;
    }
  }
  return true;
}

}  // namespace hetcomm::detail
