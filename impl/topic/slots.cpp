#include "topic/slots.hpp"

#include <map>
#include <mutex>

#include "base/internals.hpp"
#include "memory/host/host_memory.hpp"

namespace hetcomm::detail::topic {
namespace {

/// It names no file, so an endpoint never maps it into its peer, which could then write to it.
class SlotRegion final : public Region {
 public:
  SlotRegion(std::shared_ptr<os::SealedMemory> memory, std::size_t offset, std::size_t size) noexcept
      : Region(memory->data() + offset, size, nullptr, Lifetime::owned), memory_(std::move(memory)) {}

 private:
  std::shared_ptr<os::SealedMemory> memory_;
};

struct SlotsList {
  std::mutex mutex;
  std::map<std::uint64_t, std::weak_ptr<const Slots>> by_topic;
  // A forked child cannot use its parent's devices.
  os::ForkHook fork_hook{[this] {
    std::construct_at(&mutex);
    is_inherited = true;
  }};
  bool is_inherited = false;

  void forget_stale() {
    if (std::exchange(is_inherited, false)) by_topic.clear();
    std::erase_if(by_topic, [](const auto& entry) { return entry.second.expired(); });
  }
};

SlotsList& slots_list() {
  static auto* const instance = new SlotsList;  // Never freed: static Publishers may need it after it would be.
  return *instance;
}

}  // namespace

Slots::Slots(std::size_t size, std::uint32_t count, std::uint32_t capacity, const Memory& memory)
    : size_(size), kind_(memory.kind), match_(memory.match), device_(memory.device), blocks_(capacity) {
  if (&find_memory_kind(kind_) == &host_memory) {
    reserve_slots([&] { memory_ = std::make_shared<os::SealedMemory>(capacity * slot_stride(size)); });
    memory_->open(count * slot_stride(size));
  }
  while (buffers_.size() < count) add();
}

std::uint32_t Slots::add() {
  const std::uint32_t slot = count();
  if (slot == capacity()) throw Error(Status::failed, "every spare slot is in use");
  if (memory_) {
    memory_->open((slot + 1) * slot_stride(size_));
    buffers_.push_back(Internals::buffer(std::make_shared<SlotRegion>(memory_, slot * slot_stride(size_), size_)));
  } else {
    buffers_.push_back(Buffer::allocate(size_, {kind_, device_, match_}));
  }
  blocks_[slot] = buffers_.back();
  return slot;
}

void reserve_slots(const std::function<void()>& reserve) try { reserve(); } catch (const Error& error) {
  throw Error(error.status(), std::string(error.what()) +
                                  ". A topic reserves addresses for spare slots: lower the publisher's max_subscribers "
                                  "and max_held, or raise `ulimit -v`, `-f` or, under mlockall, `-l`");
}

void list_slots(std::uint64_t topic, const std::shared_ptr<const Slots>& slots) {
  const std::scoped_lock lock(slots_list().mutex);
  slots_list().forget_stale();
  slots_list().by_topic.emplace(topic, slots);
}

std::shared_ptr<const Slots> find_slots(std::uint64_t topic) {
  const std::scoped_lock lock(slots_list().mutex);
  slots_list().forget_stale();
  const auto found = slots_list().by_topic.find(topic);
  return found == slots_list().by_topic.end() ? nullptr : found->second.lock();
}

}  // namespace hetcomm::detail::topic
