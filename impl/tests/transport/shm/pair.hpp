#pragma once

#include <array>

#include "endpoint/endpoint_state.hpp"
#include "handshake/transport.hpp"
#include "os/socket.hpp"
#include "transport/shm/shm_channel.hpp"

namespace hetcomm::detail::shm {

/// For tests: two endpoints that take each other for another process, with their lanes open to scribbling.
struct TestPair {
  static constexpr std::uint32_t adverts = 8;

  TestPair() {
    auto [first, second] = os::socket_pair(SOCK_SEQPACKET);
    ends = {make_end(0, std::move(first)), make_end(1, std::move(second))};
  }
  ~TestPair() {
    for (Endpoint& end : ends) end.abort();  // Closing would wait for sends that nobody receives.
  }

  std::array<MappedLane, 2> lanes{make_lane(), make_lane()};
  std::array<Endpoint, 2> ends;

 private:
  static MappedLane make_lane() { return {os::SharedMemory::create(MappedLane::size_for(adverts)), adverts, false}; }

  [[nodiscard]] Endpoint make_end(std::size_t side, os::Fd socket) const {
    const Options options{.waiting = Waiting::spin, .depth = adverts - 1};
    const FeatureList features = {
        {Feature::reliable, Support::native}, {Feature::notes, Support::native}, {Feature::one_sided, Support::native}};
    return make_endpoint(
        std::make_unique<Connection>(
            make_channel({lanes[side], lanes[1 - side], {std::move(socket), {}}, false}, Delivery::reliable),
            settle_capabilities("shm", features, options), options, Connection::Identity()),
        options);
  }
};

}  // namespace hetcomm::detail::shm
