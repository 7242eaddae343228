#include "protocol/packet_driver.hpp"

#include "protocol/frame.hpp"

namespace hetcomm::detail {

PacketDriver::PacketDriver(const Traits& traits, const Windows& windows)
    : Driver(traits), windows_(windows), credits_(windows.peer), held_(windows.own + spare_slots) {}

std::size_t PacketDriver::write(std::span<iovec> pieces, bool more) noexcept {
  std::size_t size = 0;
  for (const iovec& piece : pieces) size += piece.iov_len;
  const std::span<std::byte> packet = has_credit() ? next_packet(header_size + size) : std::span<std::byte>();
  if (packet.empty()) return 0;
  std::byte* to = packet.data() + header_size;
  for (const auto& [from, count] : pieces)
    protocol::copy_payload(std::exchange(to, to + count), static_cast<std::byte*>(from), count);
  if (!finish_packet(packet, more ? 1 : 0)) return 0;
  credits_ -= traits().is_lossy ? 0 : 1;
  return size;
}

bool PacketDriver::signal(std::uint8_t flags) noexcept {
  const std::span<std::byte> packet = next_packet(header_size);
  return !packet.empty() && finish_packet(packet, flags);
}

bool PacketDriver::finish_packet(std::span<std::byte> packet, std::uint8_t flags) noexcept {
  packet[0] = static_cast<std::byte>(owed_);
  packet[1] = std::byte{flags};
  if (!send(packet.size())) return false;
  owed_ = bytes_owed_ = 0;
  owes_credits_ = false;
  return true;
}

std::uint8_t PacketDriver::arrive(std::uint32_t slot, std::span<const std::byte> packet) noexcept {
  const bool is_signal = packet.size() == header_size;
  const bool is_valid = packet.size() >= header_size && static_cast<std::size_t>(packet[0]) <= uncredited() &&
                        (is_signal || traits().is_lossy || held_.size() < windows_.own);
  if (!is_valid && !traits().is_lossy) fail(Status::failed);
  if (is_valid) credits_ += static_cast<std::size_t>(packet[0]);
  if (is_valid && !is_signal) {
    held_.push({packet.subspan(header_size), slot, packet[1] != std::byte{}});
    return 0;
  }
  const auto flags = is_valid ? static_cast<std::uint8_t>(packet[1]) : std::uint8_t{0};
  free_slot(slot);
  return flags;
}

std::size_t PacketDriver::read(std::span<iovec> pieces) noexcept {
  if (held_.empty()) {
    if (has_last_arrival_) end_input();
    return 0;
  }
  std::span<const std::byte>& bytes = held_.front().bytes;
  const std::size_t before = bytes.size();
  for (const iovec& piece : pieces) {
    const std::size_t count = std::min(piece.iov_len, bytes.size());
    protocol::copy_payload(static_cast<std::byte*>(piece.iov_base), bytes.data(), count);
    bytes = bytes.subspan(count);
  }
  const std::size_t count = before - bytes.size();
  bytes_owed_ += count;
  if (!bytes.empty()) return count;
  const Held& packet = held_.pop();
  free_slot(packet.slot);
  if (traits().is_lossy) return count;
  owes_credits_ |= ++owed_ >= windows_.own / 2 || (!packet.more && bytes_owed_ > windows_.most_bytes_owed);
  return_credits();
  return count;
}

void PacketDriver::free_slot(std::uint32_t slot) noexcept {
  release(slot);
  if (++released_ % repost_batch == 0) repost();
}

}  // namespace hetcomm::detail
