#pragma once

#include "protocol/frame_reader.hpp"
#include "protocol/frame_writer.hpp"

namespace hetcomm::detail::protocol {

/// An AccessStream whose records travel in frames. Short records share a frame, and so a system call. Long payloads go
/// straight between their blocks and the driver.
class RecordStream final : public AccessStream {
 public:
  /// The channel finds it in `listing` for as long as it lives. Throws std::bad_alloc.
  /// With a `lifeline`, withdrawals are told there, which must be as quick as any other way between the two hosts.
  RecordStream(End end, FrameReader& reader, FrameWriter& writer, Lifeline* lifeline, RecordStream*& listing);
  ~RecordStream() override;

  [[nodiscard]] std::size_t chunk_for(std::uint64_t /*size*/) const noexcept override { return max_payload; }
  bool has_room(std::size_t payload) noexcept override;
  void put(std::span<const std::byte> header, const Payload& payload) noexcept override;
  void push() noexcept override;
  bool next(std::span<std::byte> header) noexcept override;
  std::size_t take(const Payload& payload) noexcept override;
  std::span<const std::byte> buffered() noexcept override {
    return header_size_ == 0 ? reader_.payload_ahead(incoming_) : std::span<const std::byte>();
  }
  bool arm(os::PollSet& set, Interest interest) noexcept override;
  std::uint64_t epoch() noexcept override;
  void note_flush() noexcept override;
  void note_withdrawal() noexcept override;

  void fault_in() noexcept {
    backlog_.fault_in();
    reader_.fault_in();
  }

  /// Goes on writing what has been pushed. True if any of that went.
  bool progress() noexcept { return is_pushed_ && write({}) != 0; }
  [[nodiscard]] bool is_idle() const noexcept { return backlog_.empty() && !is_pushed_; }
  /// Whether the last `arm` asked for records.
  [[nodiscard]] bool reads() const noexcept { return reads_; }

 private:
  /// Writes the backlog, and then `payload`. Returns how many bytes of the two were taken.
  std::size_t write(const Payload& payload) noexcept;
  /// Whether the current frame has bytes left, after moving on to the next if need be.
  bool is_in_payload() noexcept;

  FrameReader& reader_;
  FrameWriter& writer_;
  Lifeline* lifeline_;
  RecordStream*& listing_;
  Flow incoming_;
  FrameKind outgoing_;
  bool is_pushed_ = false;  // Some of the backlog, or the end of a frame, is waiting for the writer.
  bool lacks_room_ = false;
  bool reads_ = false;
  bool has_flushed_ = false;  // Since the lifeline was last read for withdrawals.
  ByteQueue backlog_;
  std::array<std::byte, max_header> header_{};  // The start of the next record.
  std::size_t header_size_ = 0;
};

}  // namespace hetcomm::detail::protocol
