#include "protocol/silence_watch.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "os/socket.hpp"

namespace hetcomm::detail {

SilenceWatch::SilenceWatch(int socket, Timeout peer_timeout, PeerWindow window)
    : socket_(socket),
      window_(window),
      interval_(peer_timeout == forever ? forever : Timeout(peer_timeout.duration() / 8)) {
  if (peer_timeout == forever) return;
  // The probes take from three tenths of the time until eight, and there are enough of them to lose a few.
  const auto seconds = std::min<std::int64_t>(peer_timeout.duration() / std::chrono::seconds(1), 100'000);
  const int gap = std::max(static_cast<int>(seconds / 16), 1);
  os::set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, std::max(static_cast<int>(seconds * 3 / 10), 1));
  os::set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, gap);
  os::set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, std::max(static_cast<int>(seconds / 2) / gap, 2));
  os::set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

bool SilenceWatch::check(os::Time now) noexcept {
  next_check_ = os::unacknowledged_bytes(socket_) != 0 ? os::deadline_after(interval_, now) : os::never;
  tcp_info info{};
  socklen_t size = sizeof info;
  if (next_check_ == os::never || ::getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return false;
  // It is silent when the kernel has asked twice, and has heard nothing since, nor for half of the time.
  const std::uint32_t quiet = std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv);
  const bool has_asked = (info.tcpi_probes >= 2 && window_ == PeerWindow::stays_open) ||
                         (info.tcpi_retransmits >= 2 && info.tcpi_last_data_sent < quiet);
  return has_asked && std::chrono::milliseconds(quiet) >= 4 * interval_.duration();
}

}  // namespace hetcomm::detail
