#include "endpoint/detached_requests.hpp"

#include <array>
#include <new>

#include "endpoint/endpoint_state.hpp"
#include "engine/wait.hpp"
#include "os/release_thread.hpp"

namespace hetcomm::detail {
namespace {

using namespace std::chrono_literals;

// Only for memory that an adapter or a device is reading, or for want of memory to copy it to.
constexpr auto patience = 1s;
// For the kernels that are to fill it.
constexpr auto patience_with_kernels = 10s;

/// Whether the application may free the block once its request is gone.
bool is_borrowed(const Block& block) noexcept {
  const Region* const region = Internals::region(block);
  return block.size() != 0 && (region == nullptr || !region->is_owned());
}

/// Copies the borrowed bytes that take part into the request, and lists in `list` where each block now is.
bool copy_borrowed(RequestState& request, std::span<Block> list) noexcept {
  std::uint64_t left = request.op.size;
  std::size_t needed = 0;
  for (std::size_t index = 0; index < list.size(); ++index) {
    const Block& block = request.blocks[index];
    list[index] = is_borrowed(block) ? block.first(left) : block;
    left -= std::min<std::uint64_t>(left, block.size());
    if (is_borrowed(block) && Internals::on_device(block)) return false;
    if (is_borrowed(block)) needed += list[index].size();
  }
  request.copy.reset(new (std::nothrow) std::byte[needed]);
  std::byte* next = request.copy.get();
  if (next == nullptr) return false;
  for (Block& block : list) {
    if (!is_borrowed(block)) continue;
    std::ranges::copy(block.bytes(), next);
    block = Block(std::exchange(next, next + block.size()), block.size());
  }
  return true;
}

bool let_go_of_borrowed(RequestState& request) noexcept {
  if (std::ranges::none_of(request.blocks, is_borrowed)) return true;
  EndpointState& endpoint = *request.endpoint;
  StreamOrdering& ordering = endpoint.ordering();
  const auto is_filled = [&] { return !ordering.awaits_device(request.op); };
  if (!is_filled() && !wait_until(endpoint, patience_with_kernels, is_filled)) return false;
  std::array<Block, max_blocks> storage;
  const std::span<Block> copy = std::span(storage).first(request.blocks.size());
  const bool copied = copy_borrowed(request, copy);
  if (copied && ordering.has(request.op)) {
    request.op.relocate(copy);
    request.op.registered = false;  // The copy is in no Buffer.
    return true;
  }
  bool relocated = false;
  return wait_until(endpoint, patience + time_to_move(request.op.size), [&] {
    Connection* const open = endpoint.connection();
    return relocated = relocated || request.op.done() || (copied && open->top().relocate(request.op, copy));
  });
}

}  // namespace

bool DetachedRequests::adopt(std::unique_ptr<RequestState> request) noexcept {
  const bool is_free = request->op.done() || let_go_of_borrowed(*request);
  if (request->op.done()) {
    // Its owner has asked for this, or has ended the endpoint.
    if (request->op.status != Status::cancelled) retire(std::move(request));
  } else {
    request->next_detached = first_;
    first_ = request.release();
  }
  return is_free;
}

void DetachedRequests::reap_all() noexcept {
  for (RequestState** link = &first_; *link != nullptr;) {
    if ((*link)->op.done()) {
      retire(std::unique_ptr<RequestState>(std::exchange(*link, (*link)->next_detached)));
    } else {
      link = &(*link)->next_detached;
    }
  }
}

void DetachedRequests::retire(std::unique_ptr<RequestState> request) noexcept {
  for (std::shared_ptr<Region>& region : request->regions) {
    const bool is_slow = region->device() || (region->shared() != nullptr && region->shared()->has_attachments());
    if (is_slow && region.use_count() == 1) release_later(std::move(region));
  }
  const Operation& op = request->op;
  if (op.status == Status::ok) return;
  const bool sends = op.kind == Operation::Kind::send;
  has_lost_writes_ = has_lost_writes_ || !sends;
  if (Status& failure = sends ? send_failure_ : write_failure_; failure == Status::ok) failure = op.status;
}

Status DetachedRequests::take_write_failure() noexcept { return std::exchange(write_failure_, Status::ok); }

}  // namespace hetcomm::detail
