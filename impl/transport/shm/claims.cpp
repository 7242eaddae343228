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
  if (!current_->unshare()) return false;
  std::ranges::copy(receive.first(claimed.size()), claimed.begin());
  const auto view = std::ranges::find(views_, current_, [](const View& each) { return &each.mapping; });
  view->stands_for = own;
  private_.splice(private_.end(), views_, view);
  current_ = nullptr;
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
