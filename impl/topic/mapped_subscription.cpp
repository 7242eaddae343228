// A subscriber that reads the publisher's slots in place.
#include "endpoint/endpoint_state.hpp"
#include "memory/device.hpp"
#include "os/futex.hpp"
#include "os/memory_file.hpp"
#include "topic/reader.hpp"
#include "topic/slots.hpp"
#include "topic/subscription.hpp"
#include "topic/wake_socket.hpp"

namespace hetcomm::detail::topic {
namespace {

[[noreturn]] void throw_garbled() { throw Error(Status::failed, "the publisher's shared memory is garbled"); }

/// The publisher's slots, as this process reaches them. Without `realtime`, spare ones are opened at their first frame.
class SlotView {
 public:
  SlotView(const os::Fd& file, Directory directory, const Terms& terms, const SubscriberOptions& options)
      : directory_(directory),
        size_(terms.size),
        stride_(slot_stride(terms.size)),
        slots_(options.realtime && file ? terms.all_slots : terms.slots) {
    if (file) {
      reserve_slots([&] { host_.emplace(file); });
      host_->open(slots_ * stride_);
    } else if (own_ = find_slots(terms.topic); !own_) {
      device_ = Internals::region(Buffer::allocate(1, options.memory))->device();
      imported_.resize(terms.all_slots);
    }
  }

  /// Opens those that are not spare. False if the device's runtime cannot.
  bool import_all() {
    for (std::uint32_t slot = 0; slot < slots_ && !imported_.empty(); ++slot) {
      if (!import(slot)) return false;
    }
    return true;
  }

  /// Throws Error.
  Block operator[](std::uint32_t slot) {
    if (host_) {
      if (slot >= slots_) host_->open((slot + 1) * stride_);
      return {host_->data() + slot * stride_, size_};
    }
    if (own_) return (*own_)[slot];
    if (!import(slot)) throw Error(Status::failed, "the device's runtime cannot open one of the publisher's slots");
    return imported_[slot];
  }

  void close_imports() noexcept { imported_.clear(); }

  void prefetch(std::uint32_t slot) const noexcept {
    if (host_ && slot < slots_) __builtin_prefetch(host_->data() + slot * stride_);
  }

 private:
  bool import(std::uint32_t slot) {
    if (imported_[slot].size() != 0) return true;
    const DeviceHandle handle = directory_.handle(slot);
    std::shared_ptr<Region> region = device_ ? device_->import(handle, {}, size_) : nullptr;
    if (region) imported_[slot] = Internals::buffer(std::move(region));
    return imported_[slot].size() != 0;
  }

  Directory directory_;
  std::size_t size_, stride_;
  std::uint32_t slots_;
  // One of these three.
  std::optional<os::SealedMemory> host_;
  std::shared_ptr<const Slots> own_;
  std::vector<Buffer> imported_;
  std::shared_ptr<Device> device_;
};

/// What comes beside the terms.
struct Shared {
  os::Fd socket, directory, page, slots;

  static Shared from(Endpoint& endpoint) {
    EndpointState& state = Internals::state(endpoint);
    const Source::Guard guard(state);
    if (state.control() == nullptr) throw_garbled();
    os::Fd socket = state.control()->take_stream();
    std::array<std::byte, 1> byte{};
    std::vector<os::Fd> files;
    if (os::receive_with_files(socket.get(), byte, files) != 1) throw_garbled();
    os::require_arrived(files);
    files.resize(3);
    return {std::move(socket), std::move(files[0]), std::move(files[1]), std::move(files[2])};
  }
};

class MappedSubscription final : public Subscription {
 public:
  MappedSubscription(Endpoint endpoint, Shared shared, const Terms& terms, const SubscriberOptions& options)
      : Subscription({.waiting = options.waiting, .polls_per_check = 128, .is_real_time = options.realtime}, terms),
        endpoint_(std::move(endpoint)),
        socket_(std::move(shared.socket)),
        directory_memory_(shared.directory),
        page_memory_(os::SharedMemory::import(os::random_id(), shared.page)),
        page_(*reinterpret_cast<ReaderPage*>(page_memory_->bytes().data())),
        directory_(directory_memory_.data(), terms.slots),
        reader_(directory_, page_, terms, options.keep),
        slots_(shared.slots, directory_, terms, options) {
    directory_memory_.open(Directory::size_for(terms.slots, shared.slots ? 0 : terms.all_slots));
    if (page_memory_->bytes().size() < ReaderPage::size_for(terms.max_held)) throw_garbled();
    if (options.realtime) expect_slots(terms.all_slots);
  }

  bool open_slots() { return slots_.import_all(); }

  bool poll() noexcept override {
    // The frame's first line then crosses together with its entry, and not after it.
    slots_.prefetch(reader_.likely_next_slot());
    return false;
  }

  void check(os::Time now, bool urgent) noexcept override {
    if ((now < next_check_ && !urgent) || is_inherited() || is_closed()) return;
    next_check_ = now + check_interval;
    drain();
  }

  bool sleep_briefly() noexcept override {
    const std::uint32_t wake_ups = directory_->wake_ups.load();
    reader_.await_frame(ReaderPage::on_futex);
    ++on_futex_;
    if (!event()) unlocked([&] { os::sleep_on_word(directory_->wake_ups, wake_ups, longest_futex_sleep); });
    if (--on_futex_ == 0) reader_.stop_awaiting(ReaderPage::on_futex);
    return true;
  }

 private:
  /// It spans the gap between a camera's frames. The publisher's death may show this much later.
  static constexpr std::chrono::milliseconds longest_futex_sleep{50};

  void wait(Timeout timeout) noexcept override {
    // Called by its own type, a poll is a few loads.
    wait_until(*this, timeout, [this] { return has_frame() || end() != Status::ok || is_closed() || is_inherited(); });
  }

  [[nodiscard]] Status end() const noexcept override {
    const Status told = reader_.end();
    const Status seen = Subscription::end();
    if (seen == Status::failed || told == Status::ok) return seen;
    return told == Status::closed ? Status::closed : Status::disconnected;
  }

  [[nodiscard]] bool has_frame() const noexcept override { return reader_.has_frame(); }

  Frame take_frame() override {
    const std::optional<Frame> frame = reader_.take();
    if (page_.is_evicted.load(std::memory_order_relaxed) != 0) throw Error(Status::failed, was_evicted);
    if (!frame || frame->slot >= terms().all_slots || frame->length > terms().size) throw_garbled();
    last_hold_ = frame->hold;
    return *frame;
  }

  Block open_slot(std::uint32_t slot) override try { return slots_[slot]; } catch (const std::exception&) {
    release(last_hold_);  // A subscriber that has failed must not hold the publisher back.
    leave();
    throw;
  }

  void release(std::uint32_t hold) noexcept override {
    if (reader_.release(hold)) socket_.wake();
  }

  /// The endpoint and the socket stay until the last sample has gone, or the publisher would take its slot back.
  std::unique_ptr<LibraryThread> leave() noexcept override {
    if (reader_.leave()) socket_.wake();
    if (on_futex_ != 0) os::wake_all_on_word(directory_->wake_ups);
    return nullptr;
  }

  void let_go() noexcept override {
    slots_.close_imports();
    socket_ = {};
    endpoint_ = {};
    note_closing();
  }

  bool arm(os::PollSet& set) noexcept override {
    if (is_inherited() || is_closed()) return true;
    if (std::exchange(was_woken_, false)) drain();
    if (Subscription::end() != Status::ok) return true;
    reader_.await_frame(ReaderPage::on_socket);
    is_armed_ = true;
    set.watch(socket_.fd(), POLLIN);
    return true;
  }

  void disarm() noexcept override {
    if (std::exchange(is_armed_, false) && !is_inherited() && !reader_.stop_awaiting(ReaderPage::on_socket))
      was_woken_ = true;
  }

  void drain() noexcept {
    was_woken_ = false;
    if (socket_.drain()) return;
    page_.is_evicted.load(std::memory_order_relaxed) != 0 ? finish(Status::failed, was_evicted)
                                                          : finish(Status::disconnected);
  }

  static constexpr const char* was_evicted =
      "the publisher has dropped this subscriber, as something in this process overwrote the memory that they share";

  Endpoint endpoint_;  // It only shows the publisher that this process lives.
  WakeSocket socket_;
  os::SealedMemory directory_memory_;
  std::shared_ptr<os::SharedMemory> page_memory_;
  ReaderPage& page_;
  Directory directory_;
  Reader reader_;
  SlotView slots_;
  os::Time next_check_;
  std::uint32_t on_futex_ = 0;  // Threads.
  std::uint32_t last_hold_ = 0;
  bool is_armed_ = false;
  bool was_woken_ = false;
};

}  // namespace

std::shared_ptr<Subscription> read_in_place(Endpoint endpoint, const Terms& terms, const SubscriberOptions& options) {
  Shared shared = Shared::from(endpoint);
  // Only a real-time publisher has allocated its spare slots. Another's would have to be mapped in a `take`.
  if (options.realtime && shared.slots && !os::has_all_pages(os::examine_memory_file(shared.slots))) return nullptr;
  auto subscription = std::make_shared<MappedSubscription>(std::move(endpoint), std::move(shared), terms, options);
  if (subscription->open_slots()) return subscription;
  subscription->close();
  return nullptr;
}

}  // namespace hetcomm::detail::topic
