#include "transport/shm/claims.hpp"

#include <algorithm>

#include "os/race_detector.hpp"

namespace hetcomm::detail::shm {

bool Claims::select(const std::shared_ptr<os::SharedMemory>& memory) noexcept try {
  auto view = std::ranges::find_if(
      views_, [&](const View& each) { return !each.memory.owner_before(memory) && !memory.owner_before(each.memory); });
  if (view == views_.end()) {
    const std::scoped_lock lock(mutex_);
    if (revoked_) return false;
    view = views_.emplace(views_.end(), memory);
    if (memory->has_pages()) os::SharedMemory::fault_in(view->mapping.bytes());
  }
  memory_ = memory;
  current_ = &view->mapping;
  return true;
} catch (const std::exception&) {
  return false;
}

std::unique_lock<std::mutex> Claims::hold() noexcept {
  std::unique_lock lock(mutex_);
  if (revoked_) lock.unlock();
  return lock;
}

bool Claims::make_private(std::span<std::byte> claimed, std::span<const std::byte> receive,
                          const std::byte* own) noexcept {
  is_contested_ = is_contested_ || claimer_ != std::this_thread::get_id();
  if (is_contested_) {
    if (!unshare_while_written(claimed, receive)) return false;
  } else {
    if (!current_->unshare()) return false;
    std::ranges::copy(receive.first(claimed.size()), claimed.begin());
  }
  const auto view = std::ranges::find(views_, current_, [](const View& each) { return &each.mapping; });
  view->stands_for = own;
  private_.splice(private_.end(), views_, view);
  current_ = nullptr;
  return true;
}

// The claimer cannot be stopped. So the new pages start from a snapshot, and then get the stores that went to the old
// ones after it, except where the claimer has stored again since.
bool Claims::unshare_while_written(std::span<std::byte> claimed, std::span<const std::byte> receive) const noexcept {
  const os::OnBehalfOfPeer on_behalf;
  const std::unique_ptr<std::byte[]> storage(new (std::nothrow) std::byte[claimed.size()]);
  if (!storage) return false;
  const std::span snapshot(storage.get(), claimed.size());
  std::ranges::copy(receive.first(claimed.size()), snapshot.begin());
  if (!current_->unshare(static_cast<std::size_t>(claimed.data() - current_->bytes().data()), snapshot)) return false;
  for (std::size_t at = 0; at < claimed.size(); ++at) {
    if (receive[at] != snapshot[at])
      std::atomic_ref(claimed[at]).compare_exchange_strong(snapshot[at], receive[at], std::memory_order_relaxed);
  }
  return true;
}

void Claims::revoke() noexcept {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(revoked_, true)) return;
  const os::OnBehalfOfPeer on_behalf;  // The application may be writing there, which is the point.
  for (const View& view : views_) view.mapping.unshare();
}

void Claims::forget_freed() noexcept {
  if (views_.empty()) return;
  const std::scoped_lock lock(mutex_);
  views_.remove_if([](const View& view) { return view.memory.expired(); });
}

}  // namespace hetcomm::detail::shm
