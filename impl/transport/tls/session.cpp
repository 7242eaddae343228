#include "transport/tls/session.hpp"

#include <openssl/err.h>

#include <numeric>

#include "os/system.hpp"

namespace hetcomm::detail::tls {
namespace {

// The peer decrypts these while the next are encrypted. The few bytes that end a frame go with the last of them.
constexpr std::size_t bytes_per_call = std::size_t{32} << 10;
constexpr std::size_t short_tail = 1024;
// With less room than this, no socket counts as writable.
constexpr std::size_t least_record = 1024;
constexpr std::size_t cost_of_a_call = 512;
constexpr std::size_t read_ahead = std::size_t{66} << 10;
// RFC 8446 allows 2^24.5 for AES-GCM, and OpenSSL leaves the counting to its user.
constexpr std::uint64_t most_records_with_key = std::uint64_t{1} << 23;

Session& session_of(BIO* bio) noexcept { return *static_cast<Session*>(BIO_get_data(bio)); }

}  // namespace

const BIO_METHOD* Session::socket_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "hetcomm");
    if (made == nullptr) throw std::bad_alloc();
    BIO_meth_set_read(made, [](BIO* bio, char* bytes, int size) {
      BIO_set_retry_read(bio);  // Whatever the cause: `stopped` knows it.
      return session_of(bio).read_socket(bytes, size);
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) {
      BIO_clear_retry_flags(bio);
      BIO_set_retry_write(bio);
      return session_of(bio).queue_record(bytes, size);
    });
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

Session::Session(std::shared_ptr<const Credentials> credentials, int socket)
    : credentials_(std::move(credentials)), ssl_(credentials_->open_session()), socket_(socket) {
  BIO* const bio = BIO_new(socket_method());
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, this);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_read_ahead(ssl_.get(), 1);
  SSL_set_default_read_buffer_len(ssl_.get(), read_ahead);
}

int Session::read_socket(char* bytes, int size) noexcept {
  const std::optional<int> flags = std::exchange(read_flags_, std::nullopt);
  const ssize_t count = flags ? ::recv(socket_, bytes, static_cast<std::size_t>(size), *flags) : -1;
  if (count <= 0) {
    read_error_ = !flags ? EAGAIN : count == 0 ? 0 : errno;
    return -1;
  }
  if (!first_byte_) first_byte_ = bytes[0];
  return static_cast<int>(count);
}

// Only a handshake with a very long chain of certificates can fill the queue.
int Session::queue_record(const char* bytes, int size) noexcept {
  const auto wanted = static_cast<std::size_t>(size);
  const std::size_t count = std::min(records_.room(wanted).size(), wanted);
  if (count == 0) {
    read_error_ = EAGAIN;
    return -1;
  }
  records_.append(std::as_bytes(std::span(bytes, count)));
  return static_cast<int>(count);
}

void Session::allow_read(int flags) noexcept {
  read_flags_ = flags;
  read_error_.reset();
}

ssize_t Session::stopped() noexcept {
  is_dry_ = true;
  if (read_error_ && !failure_) {
    errno = *read_error_;
    return *read_error_ == 0 ? 0 : -1;
  }
  if (!failure_) {
    const bool is_foreign = first_byte_ != char{SSL3_RT_HANDSHAKE} && first_byte_ != char{SSL3_RT_ALERT};
    failure_.emplace().is_foreign = is_foreign;
    try {
      failure_->text =
          is_foreign ? "it does not speak TLS; use tls:// on both sides" : credentials_->explain_failure(*ssl_);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it has failed all the same.
    }
    ERR_clear_error();
    // OpenSSL tells nothing to a peer that speaks something else, and a tcp:// one would try until its timeout.
    constexpr std::array<char, 7> alert{SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, SSL_AD_PROTOCOL_VERSION};
    if (is_foreign && credentials_->side() == Side::listener && records_.empty())
      queue_record(alert.data(), alert.size());
    flush();
  }
  errno = EBADMSG;
  return -1;
}

ssize_t Session::shake_hands() noexcept {
  if (failure_) return stopped();
  ERR_clear_error();
  allow_read(MSG_DONTWAIT);
  is_established_ = SSL_do_handshake(ssl_.get()) == 1;
  is_dry_ = !is_established_;
  flush();
  return is_established_ ? 1 : stopped();
}

bool Session::flush(int flags) noexcept {
  if (records_.empty()) return true;
  iovec piece{records_.data().data(), records_.size()};
  const ssize_t count = os::send_some(socket_, {&piece, 1}, flags);
  if (count < 0) return false;
  records_.take(static_cast<std::size_t>(count));
  if (records_.empty()) unsent_ = 0;
  errno = EAGAIN;
  return records_.empty();
}

std::span<const std::byte> Session::next_record(std::span<iovec>& pieces, std::size_t& offset,
                                                std::size_t most) noexcept {
  const auto take = [&](std::size_t wanted) {
    const std::span rest =
        std::span(static_cast<const std::byte*>(pieces[0].iov_base), pieces[0].iov_len).subspan(offset);
    const std::size_t size = std::min(rest.size(), wanted);
    offset = size == rest.size() ? 0 : offset + size;
    if (offset == 0) pieces = pieces.subspan(1);
    return rest.first(size);
  };
  std::span<const std::byte> part = take(most);
  if (part.size() == most || pieces.empty()) return part;
  std::size_t size = 0;
  for (;; part = take(most - size)) {
    std::memcpy(&gathered_[size], part.data(), part.size());
    size += part.size();
    if (size == most || pieces.empty()) return {gathered_.get(), size};
  }
}

std::size_t Session::room_for(std::size_t left) noexcept {
  const std::size_t wanted = std::min(left, record_size);
  // The kernel charges for its own structures too, which at worst take as much as the bytes.
  if (room_ < wanted) room_ = std::max(os::socket_memory(socket_).free_to_send / 2, records_.size()) - records_.size();
  if (room_ >= std::min(wanted, least_record)) return std::min(wanted, room_);
  os::wait_for(socket_, POLLOUT, {});  // The kernel enlarges a buffer only once somebody has found it full.
  return 0;
}

ssize_t Session::send(std::span<iovec> pieces, int flags) noexcept {
  if (!is_established_ || failure_) [[unlikely]] {
    const ssize_t result = shake_hands();
    if (result == 0) errno = EPIPE;
    if (result != 1) return -1;
  }
  if (!flush()) return -1;
  const auto add_size = [](std::size_t sum, const iovec& piece) { return sum + piece.iov_len; };
  const std::size_t total = std::accumulate(pieces.begin(), pieces.end(), std::size_t{0}, add_size);
  std::size_t taken = 0;
  for (std::size_t offset = 0; taken != total;) {
    const std::size_t most = room_for(total - taken);
    if (most == 0) {
      flush(flags);
      errno = EAGAIN;
      return taken != 0 ? static_cast<ssize_t>(taken) : -1;
    }
    const std::span<const std::byte> record = next_record(pieces, offset, most);
    room_ -= std::min(room_, record.size() + cost_of_a_call);
    read_error_.reset();
    if (++records_with_key_ % most_records_with_key == 0) SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED);
    if (SSL_write(ssl_.get(), record.data(), static_cast<int>(record.size())) <= 0) return stopped();
    taken += record.size();
    unsent_ += record.size();
    const bool is_due = taken == total || (unsent_ >= bytes_per_call && total - taken > short_tail);
    if (is_due && !flush(flags)) break;
  }
  return static_cast<ssize_t>(taken);
}

ssize_t Session::receive(std::span<iovec> pieces, int flags) noexcept {
  if (!is_established_ || failure_) [[unlikely]] {
    if (const ssize_t result = shake_hands(); result != 1) return result;
  }
  allow_read(flags);
  ssize_t total = 0;
  for (const iovec& piece : pieces) {
    for (std::size_t done = 0; done != piece.iov_len;) {
      if (total != 0 && SSL_has_pending(ssl_.get()) != 1) return total;
      std::size_t count = 0;
      if (SSL_read_ex(ssl_.get(), static_cast<char*>(piece.iov_base) + done, piece.iov_len - done, &count) != 1) {
        const ssize_t result = stopped();
        is_dry_ = total == 0 || !failure_;  // The next call tells of a failure.
        return total != 0 ? total : result;
      }
      is_dry_ = false;
      done += count;
      total += static_cast<ssize_t>(count);
    }
  }
  return total;
}

void Session::mark() noexcept { SSL_set_alpn_protos(ssl_.get(), marking_protocol.data(), marking_protocol.size()); }

bool Session::is_marked() const noexcept {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return size != 0;
}

short Session::events(short wanted) const noexcept {
  const int own = records_.empty() ? 0 : POLLOUT;
  return static_cast<short>(own | (is_established_ ? wanted : (wanted & ~POLLOUT) | POLLIN));
}

}  // namespace hetcomm::detail::tls
