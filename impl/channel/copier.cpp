#include "channel/copier.hpp"

#include <algorithm>
#include <cstring>

namespace hetcomm::detail {
namespace {

// Enough to keep a device's engine busy. More would only make the first piece of a later message wait.
constexpr std::uint64_t pieces_ahead = 4;

/// From `offset` in the list to the end of the block that holds that byte.
Block rest_of_block(std::span<const Block> blocks, std::uint64_t offset) noexcept {
  for (const Block& block : blocks) {
    if (offset < block.size()) return Internals::part(block, offset, block.size() - offset);
    offset -= block.size();
  }
  return {};
}

bool copy_now(std::span<const Block> blocks, std::uint64_t offset, const Block& host, Direction direction) noexcept {
  for (std::size_t done = 0; done < host.size();) {
    const Block own = rest_of_block(blocks, offset + done).first(host.size() - done);
    const Block other = Internals::part(host, done, own.size());
    const auto& [to, from] = direction == Direction::to_device ? std::pair(own, other) : std::pair(other, own);
    if (own.size() == 0) return false;
    if (Device* const device = device_of(own)) {
      if (!device->copy_now(to, from)) return false;
    } else {
      std::memmove(Internals::address(to), Internals::address(from), own.size());
    }
    done += own.size();
  }
  return true;
}

}  // namespace

bool gather_now(std::span<const Block> blocks, std::uint64_t offset, std::span<std::byte> to) noexcept {
  return copy_now(blocks, offset, to, Direction::from_device);
}

bool scatter_now(std::span<const Block> blocks, std::uint64_t offset, std::span<const std::byte> from) noexcept {
  return copy_now(blocks, offset, from, Direction::to_device);
}

Copier::Copier(std::shared_ptr<Device> device, Direction direction)
    : device_(std::move(device)), direction_(direction), queue_(device_->open_queue(direction)) {}

bool Copier::start(BlockCopy& owner, const Block& to, const Block& from) noexcept {
  const std::size_t slot = started_ % owners_.size();
  if (!queue_->start(slot, to, from)) return false;
  owners_[slot] = {&owner, to.size()};
  ++started_;
  return true;
}

void Copier::reap() noexcept {
  while (busy()) {
    const CopyState state = queue_->test(finished_ % owners_.size());
    if (state == CopyState::running) return;
    report_oldest(state);
  }
}

void Copier::await_oldest() noexcept { report_oldest(queue_->wait(finished_ % owners_.size())); }

void Copier::report_oldest(CopyState state) noexcept {
  const Owner& owner = owners_[finished_++ % owners_.size()];
  owner.copy->hear(owner.size, state);
}

void Copiers::open(const std::shared_ptr<Device>& device, Direction direction) {
  if (std::ranges::none_of(copiers_, [&](const auto& copier) { return copier->serves(*device, direction); })) {
    copiers_.push_back(std::make_unique<Copier>(device, direction));
  }
}

Copier& Copiers::find(const Device& device, Direction direction) const noexcept {
  return **std::ranges::find_if(copiers_, [&](const auto& copier) { return copier->serves(device, direction); });
}

void Copiers::reap() const noexcept {
  for (const auto& copier : copiers_) copier->reap();
}

bool Copiers::busy() const noexcept { return std::ranges::any_of(copiers_, &Copier::busy); }

std::uint64_t Copiers::finished() const noexcept {
  std::uint64_t sum = 0;
  for (const auto& copier : copiers_) sum += copier->finished();
  return sum;
}

void BlockCopy::begin(const Plan& plan, std::uint64_t from) noexcept {
  stop();
  *this = BlockCopy();
  plan_ = plan;
  allowed_ = started_ = copied_ = from;
}

void BlockCopy::advance() noexcept {
  while (!all_started() && (started_ - copied_) / pieces_ahead < plan_.piece && start_piece()) {
  }
}

bool BlockCopy::start_piece() noexcept {
  const Block own = rest_of_block(plan_.own, started_);
  const Block other = rest_of_block(plan_.other, started_ % plan_.period);
  const auto size = std::min<std::uint64_t>({own.size(), other.size(), plan_.piece, allowed_ - started_});
  const bool inwards = plan_.direction == Direction::to_device;
  const Block to = (inwards ? own : other).first(size);
  const Block from = (inwards ? other : own).first(size);

  const Device* device = device_of(own);
  if (device == nullptr && device_of(other) != nullptr) device = plan_.fallback;
  Copier* const copier = device != nullptr ? &plan_.copiers->find(*device, plan_.direction) : nullptr;
  if (running_ != 0 && copier != copier_) return false;
  copier_ = copier;
  if (copier == nullptr) {
    std::memcpy(Internals::address(to), Internals::address(from), size);
    copied_ += size;
  } else if (copier->full()) {
    return false;
  } else if (copier->start(*this, to, from)) {
    ++running_;
  } else {
    failed_ = true;
  }
  started_ += size;
  return true;
}

void BlockCopy::hear(std::size_t size, CopyState state) noexcept {
  --running_;
  failed_ = failed_ || state == CopyState::failed;
  if (!failed_) copied_ += size;
}

void BlockCopy::poll() noexcept {
  if (running_ != 0) copier_->reap();
  advance();
}

void BlockCopy::await_piece() noexcept {
  advance();
  // With nothing of its own running, it is waiting for room in the queue.
  if (!settled()) copier_->await_oldest();
}

void BlockCopy::finish() noexcept {
  while (!settled()) await_piece();
}

void BlockCopy::stop() noexcept {
  allowed_ = started_;
  while (running_ != 0) copier_->await_oldest();
}

}  // namespace hetcomm::detail
