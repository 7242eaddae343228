#include "transport/shm/shm.hpp"

#include <sys/syscall.h>

#include <bit>

#include "base/wire.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"
#include "transport/shm/shm_channel.hpp"

namespace hetcomm::detail {
namespace {

/// With it go the lane's file; from the listener, an end of the control socket; and a pidfd, where there are such.
struct LaneOffer {
  std::uint64_t memory = 0;
  std::uint32_t adverts = 0;
  std::uint8_t may_sleep = 0;
  std::uint8_t is_real_time = 0;

  static constexpr std::size_t wire_size = Offer::size;
  void fields(auto& io) { io(memory, adverts, may_sleep, is_real_time); }
};

/// Empty where the kernel has no pidfd, or forbids it.
os::Fd open_own_process() {
  os::Fd self(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  if (!self && errno == EMFILE) os::throw_error("open a descriptor of this process");
  return self;
}

[[noreturn]] void reject_offer() { throw Error(Status::disconnected, "the peer's shared memory is not usable"); }

shm::MappedLane import_lane(const LaneOffer& offer, const os::Fd& file) try {
  auto memory = os::SharedMemory::import(offer.memory, file);
  if (!std::has_single_bit(offer.adverts) || memory->bytes().size() < shm::MappedLane::size_for(offer.adverts)) {
    reject_offer();
  }
  return {std::move(memory), offer.adverts, offer.may_sleep != 0, offer.is_real_time != 0};
} catch (const Error&) {
  reject_offer();
}

class ShmFactory final : public ChannelFactory {
 public:
  explicit ShmFactory(bool threads) : threads_(threads) {}

  [[nodiscard]] Capabilities capabilities(const Options& options) const override {
    return settle_capabilities(threads_ ? "thread" : "shm",
                               {{Feature::reliable, Support::native},
                                {Feature::unreliable, Support::native},
                                {Feature::messages, Support::native},
                                {Feature::notes, Support::native},
                                {Feature::peer_detection, Support::native},
                                {Feature::zero_copy, Support::native},
                                {Feature::one_sided, Support::native},
                                {Feature::atomics, Support::native},
                                {Feature::direct_access, Support::native},
                                {Feature::unstaged, Support::native},
                                {Feature::realtime, Support::native}},
                               options);
  }

  [[nodiscard]] std::string objection(int link, const Options& options) const override {
    if (threads_) return os::peer_credentials(link).pid == ::getpid() ? "" : "it is in another process; use shm://";
    return options.any_user || os::is_same_user(link) ? ""
                                                      : "it runs as another user; set Options::any_user on both sides";
  }

  [[nodiscard]] Completion begin(Side side, const Options& options, int /*first_link*/, Offer& mine) const override {
    // A blocking receive may come on top of a full depth of requests.
    const std::uint32_t adverts = std::bit_ceil(options.depth + 1);
    const bool may_sleep = options.waiting != Waiting::spin || options.progress == Progress::thread;
    auto [memory, lane_file] = os::SharedMemory::create_sparse(shm::MappedLane::size_for(adverts));
    const shm::MappedLane ours(std::move(memory), adverts, may_sleep, options.realtime);
    mine.data = encode(LaneOffer{ours.memory->id(), adverts, may_sleep, options.realtime});
    mine.files.push_back(std::move(lane_file));

    auto control = std::make_shared<os::Fd>();
    if (side == Side::listener) {
      auto [here, there] = os::socket_pair(SOCK_SEQPACKET);
      *control = std::move(here);
      mine.files.push_back(std::move(there));
    }
    if (os::Fd self = threads_ ? os::Fd() : open_own_process()) mine.files.push_back(std::move(self));

    return [=, this, delivery = options.delivery](Offer theirs, std::span<os::Stream> /*links*/) {
      theirs.files.resize(3);
      auto file = theirs.files.begin();
      shm::MappedLane peer = import_lane(decode<LaneOffer>(theirs.data), *file++);
      os::Fd socket = std::move(side == Side::listener ? *control : *file++);
      if (!socket || peer.memory == ours.memory) reject_offer();
      return shm::make_channel({ours, std::move(peer), {std::move(socket), std::move(*file)}, threads_}, delivery);
    };
  }

 private:
  bool threads_;
};

bool is_for_threads(const Address& address) { return address.scheme() == thread_transport.scheme; }

SharedFactory factory(const Address& address) {
  address.allow_parameters({});
  return std::make_shared<ShmFactory>(is_for_threads(address));
}

/// Thread names are private to a process. Its number alone may be shared by another in another pid namespace.
os::SocketAddress unix_socket(const Address& address) {
  static const auto process_mark = static_cast<std::uint32_t>(os::random_id() >> 32);
  const std::string scope =
      is_for_threads(address) ? "thread/" + std::to_string(::getpid()) + "." + std::to_string(process_mark) : "shm";
  return os::SocketAddress::abstract("hetcomm/" + scope + "/" + address.name());
}

}  // namespace

const Transport shm_transport{"shm", factory, unix_socket};
const Transport thread_transport{"thread", factory, unix_socket};

}  // namespace hetcomm::detail
