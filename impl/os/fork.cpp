#include "os/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include "os/system.hpp"

namespace hetcomm::os {
namespace {

// By descriptor, up to the kernel's usual ceiling: zero, or the generation of the process that marked it. A table of
// fixed size cannot fail to grow, and its untouched pages cost nothing.
std::array<std::atomic<std::uint8_t>, std::size_t{1} << 20> marks;
std::atomic<int> highest_marked{-1};
std::uint8_t generation = 1;  // Changed only in a child that still has one thread.

void close_marked() noexcept {
  for (int fd = highest_marked; fd >= 0; --fd) {
    if (marks[static_cast<std::size_t>(fd)].exchange(0) != 0) ::close(fd);
  }
  generation = static_cast<std::uint8_t>(generation % UINT8_MAX + 1);
}

}  // namespace

struct ForkHook::List {
  std::mutex mutex;
  ForkHook* first = nullptr;
  int error = ::pthread_atfork([] { hooks().mutex.lock(); }, [] { hooks().mutex.unlock(); }, run_in_child);

  static void run_in_child() noexcept {
    close_marked();
    for (const ForkHook* hook = hooks().first; hook != nullptr; hook = hook->next_) hook->in_child_();
    hooks().mutex.unlock();
  }
};

ForkHook::List& ForkHook::hooks() {
  static_assert(std::is_trivially_destructible_v<List>, "static Endpoints may be destroyed after it would be");
  static List list;
  return list;
}

ForkHook::ForkHook(std::function<void()> in_child) : in_child_(std::move(in_child)), list_(hooks()) {
  if (list_.error != 0) throw_error("prepare for fork", list_.error);
  const std::scoped_lock lock(list_.mutex);
  link_ = &list_.first;
  next_ = std::exchange(list_.first, this);
  if (next_ != nullptr) next_->link_ = &next_;
}

ForkHook::~ForkHook() {
  const std::scoped_lock lock(list_.mutex);
  *link_ = next_;
  if (next_ != nullptr) next_->link_ = link_;
}

ForkMark::ForkMark(int fd) noexcept {
  if (fd < 0 || static_cast<std::size_t>(fd) >= marks.size()) return;
  ForkHook::hooks();
  for (int highest = highest_marked; highest < fd && !highest_marked.compare_exchange_weak(highest, fd);) {
  }
  entry_ = &marks[static_cast<std::size_t>(fd)];
  *entry_ = generation_ = generation;
}

}  // namespace hetcomm::os
