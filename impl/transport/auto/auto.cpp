#include "transport/auto/auto.hpp"

#include "os/system.hpp"
#include "transport/shm/shm.hpp"
#include "transport/tcp/tcp.hpp"

namespace hetcomm::detail {
namespace {

/// TCP's own offer is blank, so a tcp:// peer is one that can offer nothing faster.
class NetworkFactory final : public ChannelFactory {
 public:
  explicit NetworkFactory(const ChannelFactory& (*faster)()) : faster_(faster) {}

  [[nodiscard]] Capabilities capabilities(const Options& options) const override { return tcp_->capabilities(options); }
  [[nodiscard]] bool needs_second_link() const override { return tcp_->needs_second_link(); }
  [[nodiscard]] SharedFactory fallback() const override { return tcp_; }

  [[nodiscard]] Completion begin(Side side, const Options& options, int first_link, Offer& mine) const override {
    Completion tcp = tcp_->begin(side, options, first_link, mine);
    Completion faster = try_faster(side, options, first_link, mine);
    if (!faster) return tcp;
    return [tcp = std::move(tcp), faster = std::move(faster)](Offer theirs, std::span<os::Stream> links) {
      if (theirs.data == Offer().data) return tcp(std::move(theirs), links);
      // If this fails, the link is still needed to tell the connector, which comes again with a blank offer.
      std::array copy{os::Stream(os::duplicate(links[0].get()))};
      try {
        return faster(std::move(theirs), copy);
      } catch (const Error& error) {
        throw Error(Status::disconnected, error.what());
      }
    };
  }

 private:
  Completion try_faster(Side side, const Options& options, int first_link, Offer& mine) const {
    // Not every adapter has UC, and UD's short messages would trip a program that was written for the others.
    if (options.delivery != Delivery::reliable || options.realtime) return nullptr;
    try {
      return faster_().begin(side, options, first_link, mine);
    } catch (const Error&) {
      mine = {};
      return nullptr;
    }
  }

  SharedFactory tcp_ = tcp_transport.factory(Address("tcp://"));
  const ChannelFactory& (*faster_)();
};

SharedFactory network_factory(const Address& address) {
  address.allow_parameters({});
  return tcp_unless([]() -> const ChannelFactory& { return find_transport(Address("verbs://")).automatic(); });
}

}  // namespace

SharedFactory tcp_unless(const ChannelFactory& (*faster)()) { return std::make_shared<NetworkFactory>(faster); }

const Transport auto_transport{.scheme = "auto", .factory = network_factory, .local = &shm_transport};

}  // namespace hetcomm::detail
