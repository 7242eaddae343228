#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "channel/grant.hpp"
#include "handshake/channel_factory.hpp"
#include "os/socket.hpp"

namespace hetcomm::detail {

/// The TCP connections for one-sided access in software, one each way. They are a connection's last two links.
/// A transport with one-sided access of its own has them for the device memory that its adapter cannot reach.
struct AccessStreams {
  static constexpr std::size_t links = 2;

  AccessStreams() noexcept = default;
  AccessStreams(Side side, std::vector<os::Fd>& all)
      : asking(std::move(all.end()[-2])), answering(std::move(all.back())) {
    if (side == Side::connector) std::swap(asking, answering);
    for (const os::Fd* stream : {&asking, &answering}) os::set_option(stream->get(), IPPROTO_TCP, TCP_NODELAY, 1);
  }

  /// For such a transport: a grant that is served in software has none of its details.
  static void refuse_damaged(const Grant& grant) {
    if (std::ranges::any_of(grant.detail, [](std::uint8_t byte) { return byte != 0; })) {
      throw Error(Status::invalid_argument, "that token is damaged; pass on all of its bytes unchanged");
    }
  }

  os::Fd asking;
  os::Fd answering;
};

}  // namespace hetcomm::detail
