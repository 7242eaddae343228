// What auto:// does between hosts, with a made-up fabric in the place of verbs.
#include "transport/auto/auto.hpp"

#include <gtest/gtest.h>
#include <hetcomm/hetcomm.hpp>

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

enum class Fabric { works, drops_packets, reports_failure, has_no_route_from_listener, has_no_route_from_connector };
Fabric fabric = Fabric::works;

class FabricChannel final : public Channel {
 public:
  FabricChannel(Side side, os::Fd link) : side_(side), link_(std::move(link)) {}

  void amend(Capabilities& capabilities) const override { capabilities.transport = "fabric"; }
  bool establish() override {
    if (side_ == Side::connector && fabric == Fabric::reports_failure) throw Error(Status::disconnected, "no answer");
    return fabric == Fabric::works && ++polls_ > 3;
  }

  void start_send(Operation& op) noexcept override { op.finish(Status::unsupported); }
  void start_recv(Operation& op) noexcept override { op.finish(Status::unsupported); }
  Result peek() noexcept override { return {Status::unsupported}; }
  bool cancel(Operation& /*op*/) noexcept override { return true; }
  bool progress() noexcept override { return false; }
  bool arm(os::PollSet& /*set*/, bool /*peeking*/) noexcept override { return true; }
  Status status() noexcept override { return Status::ok; }
  Report report() noexcept override { return {}; }
  bool drained() noexcept override { return true; }
  void end(Status /*status*/) noexcept override {}

 private:
  Side side_;
  os::Fd link_;
  int polls_ = 0;
};

class FabricFactory final : public ChannelFactory {
 public:
  [[nodiscard]] Capabilities capabilities(const Options& /*options*/) const override { return {}; }
  [[nodiscard]] Completion begin(Side side, const Options& /*options*/, int /*link*/, Offer& mine) const override {
    mine.data[0] = std::byte{1};
    return [side](const Offer& /*theirs*/, std::span<os::Stream> links) {
      auto channel = std::make_unique<FabricChannel>(side, std::move(links[0].socket));
      if (fabric ==
          (side == Side::listener ? Fabric::has_no_route_from_listener : Fabric::has_no_route_from_connector)) {
        throw Error(Status::failed, "no route");
      }
      return channel;
    };
  }
};

const ChannelFactory& fabric_factory() {
  static const FabricFactory factory;
  return factory;
}

/// The transport on which both sides end up.
std::string connect_over(Fabric kind, Timeout timeout = 20s) {
  static const Transport transport{"far", [](const Address& /*address*/) { return tcp_unless(fabric_factory); }};
  [[maybe_unused]] static const bool is_registered = (register_transport(transport), true);
  fabric = kind;
  Listener listener("far://127.0.0.1:0");
  Connector connector(listener.address(), timeout);
  Poller poller;
  poller.add(listener, 0);
  poller.add(connector, 1);
  std::optional<Endpoint> accepted;
  std::optional<Endpoint> connected;
  for (std::array<Poller::Event, 1> event; !connected && poller.wait(event, forever) == 1;) {
    event[0].key == 0 ? accepted = listener.try_accept() : connected = connector.try_connect();
  }
  EXPECT_EQ(accepted.value().capabilities().transport, connected.value().capabilities().transport);
  EXPECT_EQ(listener.stats().accepted, 1U);
  return connected->capabilities().transport;
}

TEST(Auto, TakesAFabricThatCarriesAPacket) { EXPECT_EQ(connect_over(Fabric::works), "fabric"); }

TEST(Auto, TakesTcpWhereTheAdaptersDoNotReachEachOther) {
  for (const Fabric kind :
       {Fabric::reports_failure, Fabric::has_no_route_from_listener, Fabric::has_no_route_from_connector}) {
    EXPECT_EQ(connect_over(kind), "tcp");
  }
}

TEST(Auto, LeavesTimeForTcpWhereTheFabricIsSilent) { EXPECT_EQ(connect_over(Fabric::drops_packets, 1s), "tcp"); }

}  // namespace
}  // namespace hetcomm::detail
