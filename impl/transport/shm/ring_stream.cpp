// A side that publishes then exchanges the other's flag, and one that sleeps exchanges its flag and then looks for
// news. Whichever exchange comes second sees what came before the first. An exchange waits for the record's cache line
// to cross, which takes several times as long as the rest of a short write, so `put` leaves it to `push`.
#include "transport/shm/ring_stream.hpp"

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "os/prefetch.hpp"
#include "os/socket.hpp"
#include "os/system.hpp"

namespace hetcomm::detail {
namespace {

constexpr std::size_t line = sizeof(RingStream::Slot);
constexpr std::size_t slot_count = std::tuple_size_v<decltype(RingStream::Ring::slots)>;
constexpr std::size_t ring_bytes = sizeof(RingStream::Ring::bytes);
// The reader still has each slot from the last lap. Taking them back early lets those misses overlap.
constexpr std::size_t slots_ahead = 8;
constexpr std::chrono::milliseconds recheck_delay(10);
constexpr std::size_t shortest_chunk = std::size_t{4} << 10;
// Long payloads go much faster round a ring that the reader's cache cannot hold. Short ones keep to this much of it, so
// that the rest need have no pages.
constexpr std::size_t narrow_bytes = 4 * RingStream::max_payload;

/// Where a payload ends that is placed at `position` or, so as to stay in one piece, at the next start of the ring.
constexpr std::uint64_t end_of(std::uint64_t position, std::size_t lines) noexcept {
  const std::size_t offset = position % ring_bytes;
  const bool fits = offset + lines <= (lines < shortest_chunk ? narrow_bytes : ring_bytes);
  return position + (fits ? 0 : ring_bytes - offset) + lines;
}

constexpr std::size_t whole_lines(std::size_t size) noexcept { return (size + line - 1) / line * line; }

/// The first bytes on the socket. With them goes the file of the rings.
struct RingOffer {
  std::uint64_t memory = 0;

  static constexpr std::size_t wire_size = 8;
  void fields(auto& io) { io(memory); }
};

}  // namespace

std::unique_ptr<RingStream> RingStream::offer(os::Fd socket) {
  auto [memory, file] = os::SharedMemory::create_sparse(sizeof(Layout));
  const int number = file.get();
  // A peer that is gone will ask for nothing.
  if (os::send_with_files(socket.get(), encode(RingOffer{memory->id()}), {&number, 1}) < 0 && errno != EPIPE &&
      errno != ECONNRESET) {
    os::throw_error("pass shared memory to the peer");
  }
  return std::make_unique<RingStream>(std::move(socket), std::move(memory), End::target);
}

std::unique_ptr<RingStream> RingStream::accept(os::Fd socket) {
  std::array<std::byte, RingOffer::wire_size> offer{};
  std::vector<os::Fd> files;
  os::receive_with_files(socket.get(), offer, files);
  os::require_arrived(files);
  files.resize(1);
  auto memory = os::SharedMemory::import(decode<RingOffer>(offer).memory, files.front());
  if (memory->bytes().size() < sizeof(Layout)) throw Error(Status::failed, "the peer's shared memory is not usable");
  return std::make_unique<RingStream>(std::move(socket), std::move(memory), End::initiator);
}

std::span<std::byte> RingStream::Position::pass(Ring& ring, std::size_t header, std::size_t payload) noexcept {
  Slot& slot = ring.slots[slots++ % slot_count];
  if (header + payload <= slot.bytes.size()) return std::span(slot.bytes).subspan(header, payload);
  bytes = end_of(bytes, whole_lines(payload));
  return std::span(ring.bytes).subspan((bytes - whole_lines(payload)) % ring_bytes, payload);
}

RingStream::RingStream(os::Fd socket, std::shared_ptr<os::SharedMemory> memory, End end) noexcept
    : socket_(std::move(socket)), memory_(std::move(memory)) {
  auto& layout = *reinterpret_cast<Layout*>(memory_->bytes().data());
  out_ = end == End::initiator ? &layout.requests : &layout.responses;
  in_ = end == End::initiator ? &layout.responses : &layout.requests;
  for (Ring* ring : {out_, in_}) os::SharedMemory::fault_in(std::as_writable_bytes(std::span(ring->slots)));
  withdrawals_ = &layout.withdrawals;
}

// Several chunks let the two copies overlap, and each costs a few cache misses.
std::size_t RingStream::chunk_for(std::uint64_t size) const noexcept {
  return std::clamp<std::uint64_t>(whole_lines(size / 8), shortest_chunk, max_payload);
}

bool RingStream::fits(std::size_t payload) const noexcept {
  return written_.slots - freed_.slots < slot_count &&
         end_of(written_.bytes, whole_lines(payload)) - freed_.bytes <= ring_bytes;
}

bool RingStream::has_room(std::size_t payload) noexcept {
  if (payload > max_payload) stop(State::garbled);  // The peer has asked to read more than a chunk.
  lacks_room_ = !fits(payload);
  if (lacks_room_) {
    push();
    // Pairs with return_room: the reader has finished with that much.
    freed_ = {out_->slots_taken.load(std::memory_order_acquire), out_->bytes_taken.load(std::memory_order_acquire)};
    wanted_room_ = payload;
    lacks_room_ = !fits(payload);
  }
  return !lacks_room_ && state() == State::open;
}

void RingStream::put(std::span<const std::byte> header, const Payload& payload) noexcept {
  Slot& slot = out_->slots[written_.slots % slot_count];
  const std::span<std::byte> room = written_.pass(*out_, header.size(), payload.size);
  room.size() <= line ? gather(payload.blocks, payload.offset, room)
                      : writer_.write(out_->bytes.data(), room, payload.blocks, payload.offset);
  std::ranges::copy(header, slot.bytes.begin());
  slot.stamp.store(std::uint64_t{payload.size} << 32 | static_cast<std::uint32_t>(written_.slots),
                   std::memory_order_release);  // Pairs with arrival.
  unpushed_ = true;
  os::prefetch_for_writing(&out_->slots[(written_.slots + slots_ahead) % slot_count]);
  const Interest sleeper = out_->reader_sleeps.load(std::memory_order_relaxed);
  if (sleeper == Interest::any || (sleeper != Interest::none && payload.size >= shortest_chunk)) push();
}

void RingStream::push() noexcept {
  if (std::exchange(unpushed_, false)) wake(out_->reader_sleeps);
}

std::optional<std::size_t> RingStream::arrival() const noexcept {
  const std::uint64_t stamp = in_->slots[read_.slots % slot_count].stamp.load(std::memory_order_acquire);
  if (static_cast<std::uint32_t>(stamp) != static_cast<std::uint32_t>(read_.slots + 1)) return std::nullopt;
  return stamp >> 32;
}

bool RingStream::next(std::span<std::byte> header) noexcept {
  const std::optional<std::size_t> size = arrival();
  if (!size) {
    push();
    return false;
  }
  if (*size > max_payload || !untaken_.empty()) {
    stop(State::garbled);
    return false;
  }
  std::memcpy(header.data(), in_->slots[read_.slots % slot_count].bytes.data(), header.size());
  untaken_ = read_.pass(*in_, header.size(), *size);
  if (untaken_.empty()) return_room();
  return true;
}

std::size_t RingStream::take(const Payload& payload) noexcept {
  if (payload.size != untaken_.size()) {
    stop(State::garbled);
    return 0;
  }
  const std::span<const std::byte> bytes = std::exchange(untaken_, {});
  bytes.size() <= line ? scatter(payload.blocks, payload.offset, bytes)
                       : scatter<copy_from_ring>(payload.blocks, payload.offset, bytes);
  return_room();
  return payload.size;
}

// What is kept back is too little to stop a writer that this side has caught up with.
void RingStream::return_room() noexcept {
  if (read_.slots - returned_.slots < slot_count / 8 && read_.bytes - returned_.bytes < max_payload / 2) return;
  returned_ = read_;
  in_->bytes_taken.store(read_.bytes, std::memory_order_release);
  in_->slots_taken.store(read_.slots, std::memory_order_release);
  wake(in_->writer_sleeps);
}

// If the socket is full, the sleeper has reason enough to wake.
void RingStream::wake(std::atomic<Interest>& sleeps) const noexcept {
  if (sleeps.exchange(Interest::none) != Interest::none) os::send_some(socket_.get(), std::array<std::byte, 1>{});
}

bool RingStream::arm(os::PollSet& set, Interest interest) noexcept {
  const bool reads = interest != Interest::none;
  if (state() != State::open || (!reads && !lacks_room_)) return true;
  std::array<std::byte, 64> earlier_wake_ups;
  if (const ssize_t count = os::receive_some(socket_.get(), earlier_wake_ups);
      count == 0 || (count < 0 && !os::would_block(errno))) {
    stop(State::ended);
    return false;
  }
  set.watch(socket_.get(), POLLIN);
  // A record that is not pushed may, rarely, still be leaving a writer that has found the flag down.
  if (reads && in_->reader_sleeps.exchange(interest) != interest && interest == Interest::any) {
    recheck_at_ = os::deadline_after(recheck_delay);
  } else if (recheck_at_ != os::Time() && os::Clock::now() >= recheck_at_) {
    recheck_at_ = {};
  }
  if (recheck_at_ != os::Time()) set.wake_by(recheck_at_);
  if (lacks_room_) out_->writer_sleeps.exchange(Interest::any);
  return !(reads && arrival()) && !(lacks_room_ && has_room(wanted_room_));
}

void RingStream::disarm() noexcept {
  for (std::atomic<Interest>* sleeps : {&in_->reader_sleeps, &out_->writer_sleeps}) {
    // A target leaves its flag up, since lowering it would call for another recheck. That costs one wake-up.
    const Interest interest = sleeps->load(std::memory_order_relaxed);
    if (interest != Interest::none && (sleeps != &in_->reader_sleeps || interest != Interest::any))
      sleeps->exchange(Interest::none);
  }
}

}  // namespace hetcomm::detail
