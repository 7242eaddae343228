// Any bytes, cut anywhere, into receives of any size that may be taken back at any time, and into the records of
// one-sided access. With RDMA, a long send is waiting for whatever adverts they hold.
#include <vector>

#include "base/blocks.hpp"
#include "os/socket.hpp"
#include "protocol/driver.hpp"
#include "protocol/rdma.hpp"
#include "tests/fuzz/input.hpp"

namespace hetcomm::detail {
namespace {

/// Brings what the fuzzer gives it, and swallows all that it is given.
class FuzzedDriver final : public Driver, public Rdma {
 public:
  explicit FuzzedDriver(std::uint8_t kind)
      : Driver({.max_payload = 4096, .copies = (kind & 1) != 0, .is_lossy = kind % 8 == 5}),
        has_rdma_((kind & 2) != 0) {}

  std::size_t write(std::span<iovec> pieces, bool /*more*/) noexcept override {
    std::size_t size = 0;
    for (const iovec& piece : pieces) size += piece.iov_len;
    return size;
  }
  std::size_t read(std::span<iovec> pieces) noexcept override {
    const std::size_t before = unread.size();
    for (const iovec& piece : pieces) {
      const std::size_t count = std::min(piece.iov_len, unread.size());
      std::copy_n(unread.begin(), count, static_cast<std::byte*>(piece.iov_base));
      unread = unread.subspan(count);
    }
    return before - unread.size();
  }
  bool arm(os::PollSet& /*set*/, bool /*reads*/, bool /*writes*/) noexcept override { return true; }
  bool drained(std::uint64_t /*spare*/) noexcept override { return true; }
  Rdma* rdma() noexcept override { return has_rdma_ ? this : nullptr; }

  [[nodiscard]] const Rdma::Traits& rdma_traits() const noexcept override { return traits_; }
  Registration register_memory(std::span<std::byte> bytes, Access /*access*/) override {
    return {std::make_shared<std::span<std::byte>>(bytes), bytes.data()};
  }
  Registration register_device(const Region& /*region*/, const AdapterView& /*view*/, Access /*access*/) override {
    return {};
  }
  std::size_t room(bool /*then_write*/) noexcept override { return traits_.max_posted; }
  Ticket post(const Transfer& transfer) noexcept override {
    const auto& registered = *static_cast<std::span<std::byte>*>(transfer.handle);
    fuzz::check(transfer.local.begin() >= registered.begin() && transfer.local.end() <= registered.end());
    return ++posted_;
  }
  [[nodiscard]] Ticket completed() const noexcept override { return posted_; }
  void stop(bool /*is_busy*/) noexcept override {}

  std::span<const std::byte> unread;

 private:
  bool has_rdma_;
  Mailbox mailbox_{};
  Rdma::Traits traits_{.max_transfer = 3000, .max_posted = 512, .least_direct = 5000, .mailbox = &mailbox_};
  Ticket posted_ = 0;
};

void fuzz_frames(fuzz::Input input) {
  static const Buffer buffer = Buffer::allocate(10'000);
  auto owned = std::make_unique<FuzzedDriver>(input.value<std::uint8_t>());
  FuzzedDriver& driver = *owned;
  auto [theirs, ours] = os::socket_pair(SOCK_STREAM);
  const Delivery delivery = driver.traits().is_lossy ? Delivery::unreliable : Delivery::reliable;
  const auto channel = make_channel(std::move(owned), std::move(ours), {.delivery = delivery, .peer_timeout = forever});
  // AddressSanitizer takes milliseconds over the memory that a stream reserves, so most runs have none.
  const auto target =
      input.value<std::uint8_t>() == 255 ? channel->open_access_stream(AccessStream::End::target) : nullptr;
  const Block source = buffer;
  Operation send(Operation::Kind::send, {&source, 1}, false);
  send.size = source.size();
  channel->start_send(send);

  while (!input.empty()) {
    // Separate allocations of the exact sizes, so that AddressSanitizer sees a byte too many.
    std::vector<std::byte> head(input.value<std::uint8_t>());
    std::vector<std::byte> body(input.value<std::uint8_t>() * 200);
    const std::array<Block, 2> blocks{head, body};
    Operation op(Operation::Kind::recv, blocks, true);
    op.size = head.size() + body.size();
    if (body.empty()) op.only = head.data();
    const auto choice = input.value<std::uint8_t>();
    const bool receives = choice < 192;
    if (receives) channel->start_recv(op);
    for (int part = choice % 4; part >= 0; --part) {
      if (driver.unread.empty()) driver.unread = input.bytes(input.value<std::uint16_t>());
      channel->progress();
      if (!receives) (void)channel->peek();
      if (os::PollSet set; (choice & 8) != 0) (void)channel->arm(set, false);
      std::array<std::byte, AccessStream::max_header> header{};
      if (target && (choice & 4) != 0 && target->next(header) && op.size != 0) target->take({blocks, 0, op.size});
    }
    fuzz::check(!receives || op.done() || channel->cancel(op) || op.done());
    fuzz::check(!op.done() || (op.status == Status::truncated) == (op.bytes > op.size));
  }
}

}  // namespace
}  // namespace hetcomm::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hetcomm::detail::fuzz_frames({data, size});
  return 0;
}
