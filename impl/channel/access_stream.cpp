#include "channel/access_stream.hpp"

#include "access/ring_stream.hpp"
#include "access/stream_conduit.hpp"
#include "base/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

/// The first bytes on a Unix stream. With them goes the file of the rings.
struct RingOffer {
  std::uint64_t memory = 0;

  static constexpr std::size_t wire_size = 8;
  void fields(auto& io) { io(memory); }
};

bool is_local(const os::Fd& stream) { return os::SocketAddress::local_of(stream.get()).family() == AF_UNIX; }

}  // namespace

void AccessStream::shut() noexcept {
  stop(State::ended);
  ::shutdown(socket(), SHUT_RDWR);
}

std::unique_ptr<AccessStream> open_answering_conduit(os::Fd stream) {
  if (!is_local(stream)) return std::make_unique<SocketStream>(std::move(stream));
  auto [memory, file] = os::SharedMemory::create_sparse(sizeof(RingStream::Layout));
  const int number = file.get();
  // A peer that is gone will ask for nothing.
  if (os::send_with_files(stream.get(), encode(RingOffer{memory->id()}), {&number, 1}) < 0 && errno != EPIPE &&
      errno != ECONNRESET) {
    os::throw_error("pass shared memory to the peer");
  }
  return std::make_unique<RingStream>(std::move(stream), std::move(memory), RingStream::End::answering);
}

std::unique_ptr<AccessStream> open_asking_conduit(os::Fd stream) {
  if (!is_local(stream)) return std::make_unique<SocketStream>(std::move(stream));
  std::array<std::byte, RingOffer::wire_size> offer{};
  std::vector<os::Fd> files;
  os::receive_with_files(stream.get(), offer, files);
  os::require_arrived(files);
  files.resize(1);
  auto memory = os::SharedMemory::import(decode<RingOffer>(offer).memory, files.front());
  if (memory->bytes().size() < sizeof(RingStream::Layout)) {
    throw Error(Status::failed, "the peer's shared memory is not usable");
  }
  return std::make_unique<RingStream>(std::move(stream), std::move(memory), RingStream::End::asking);
}

}  // namespace hetcomm::detail
