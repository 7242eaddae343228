// TCP with one deliberate fault in its driver, to show that the conformance suite can fail.
#include <sys/eventfd.h>

#include <deque>
#include <string>
#include <vector>

#include "protocol/frame.hpp"
#include "support/catalog.hpp"
#include "transport/tcp/tcp.hpp"

namespace hetcomm::detail {
namespace {

using protocol::FrameHeader;

enum class Fault : std::uint8_t { faithful, truncates, corrupts, reorders, hasty, loses, leaks };
constexpr std::array<std::string_view, 7> schemes{"faithful", "truncates", "corrupts", "reorders",
                                                  "hasty",    "loses",     "leaks"};

/// Takes each frame whole, so that it can alter it, and passes it on as the socket has room.
class FaultyDriver final : public Driver {
 public:
  FaultyDriver(Fault fault, std::unique_ptr<Driver> inner)
      : Driver({.copies = true}), fault_(fault), inner_(std::move(inner)) {}

  std::size_t write(std::span<iovec> pieces, bool /*more*/) noexcept override {
    Frame frame;
    for (const auto& [start, size] : pieces) {
      frame.insert(frame.end(), static_cast<std::byte*>(start), static_cast<std::byte*>(start) + size);
    }
    const std::size_t size = frame.size();
    if (fault_ == Fault::loses) return size;
    FrameHeader header = FrameHeader::read_from(frame);
    const bool is_long = header.size > 100'000;
    if (fault_ == Fault::corrupts && is_long) frame[size / 2] ^= std::byte{1};
    if (fault_ == Fault::truncates && is_long) {
      header.length = --header.size;
      frame.erase(frame.end() - 2);
    }
    if (fault_ == Fault::reorders && header.sequence < 2) header.sequence ^= 1;
    header.write_to(frame);

    // One frame is said to have gone, and really goes only with the next: after it, or before it but from memory that
    // its sender has reused.
    const bool holds = fault_ == Fault::reorders ? header.sequence == 1 : fault_ == Fault::hasty && pieces.size() == 3;
    if (held_.empty() && holds) {
      held_ = std::move(frame);
      if (fault_ == Fault::hasty) source_ = {static_cast<std::byte*>(pieces[1].iov_base), pieces[1].iov_len};
      return size;
    }
    if (!source_.empty()) std::ranges::copy(std::exchange(source_, {}), held_.begin() + FrameHeader::wire_size);
    if (fault_ == Fault::hasty) pass_on(std::exchange(held_, {}));
    pass_on(frame);
    pass_on(std::exchange(held_, {}));
    return size;
  }

  bool poll() noexcept override {
    if (inner_->has_ended()) end_input();
    iovec piece{unsent_.data(), unsent_.size()};
    const std::size_t count = unsent_.empty() ? 0 : inner_->write({&piece, 1}, false);
    unsent_.erase(unsent_.begin(), unsent_.begin() + static_cast<std::ptrdiff_t>(count));
    return count != 0;
  }

  std::size_t read(std::span<iovec> pieces) noexcept override { return inner_->read(pieces); }
  bool arm(os::PollSet& set, bool reads, bool writes) noexcept override {
    return !writes && inner_->arm(set, reads, !unsent_.empty());
  }
  std::uint64_t backlog() noexcept override { return unsent_.size(); }
  bool drained(std::uint64_t spare) noexcept override { return inner_->drained(spare); }

 private:
  using Frame = std::vector<std::byte>;

  void pass_on(const Frame& frame) {
    unsent_.insert(unsent_.end(), frame.begin(), frame.end());
    poll();
  }

  Fault fault_;
  std::unique_ptr<Driver> inner_;
  Frame held_;
  std::span<const std::byte> source_;
  std::vector<std::byte> unsent_;
};

class FaultyFactory final : public ChannelFactory {
 public:
  explicit FaultyFactory(const Address& address)
      : fault_(static_cast<Fault>(std::ranges::find(schemes, address.scheme()) - schemes.begin())),
        tcp_(tcp_transport.factory(address)) {}

  [[nodiscard]] Capabilities capabilities(const Options& options) const override { return tcp_->capabilities(options); }
  [[nodiscard]] bool needs_second_link() const override { return true; }
  [[nodiscard]] Completion begin(Side /*side*/, const Options& options, int /*link*/, Offer& /*mine*/) const override {
    return [this, &options](const Offer& /*theirs*/, std::span<os::Stream> links) {
      if (fault_ == Fault::leaks) (void)::eventfd(0, EFD_CLOEXEC);
      auto driver = std::make_unique<FaultyDriver>(fault_, make_tcp_driver(std::move(links[1]), options.peer_timeout));
      return make_channel(std::move(driver), std::move(links[0]), options);
    };
  }

 private:
  Fault fault_;
  SharedFactory tcp_;
};

[[maybe_unused]] const bool added_faults = [] {
  static std::deque<Transport> transports;
  for (const std::string_view scheme : schemes) {
    register_transport(transports.emplace_back(Transport{
        scheme, [](const Address& address) -> SharedFactory { return std::make_shared<FaultyFactory>(address); }}));
    const std::string name(scheme);
    conformance::add_transport({name, "faulty/" + name, name + "://127.0.0.1:0", conformance::network, "tcp"});
  }
  return true;
}();

}  // namespace
}  // namespace hetcomm::detail
