#include "access/target.hpp"

#include "base/blocks.hpp"
#include "base/wire.hpp"
#include "channel/window.hpp"
#include "memory/device.hpp"
#include "os/race_detector.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

constexpr int requests_per_turn = 64;

bool is_well_formed(const AccessRequest& request) noexcept {
  if (request.size > AccessStream::max_payload || request.size > request.extent) return false;
  if (request.kind == Kind::write) return true;
  if (request.posted != 0) return false;
  return request.kind == Kind::read || (request.kind == Kind::atomic && request.size == sizeof(std::uint64_t));
}

/// A device has no instruction for this that the host could use, so the word is loaded, changed and stored.
Status apply_on_device(const Block& word, const AtomicOp& op, std::uint64_t& previous) noexcept {
  if (reinterpret_cast<std::uintptr_t>(Internals::address(word)) % sizeof previous != 0) {
    return Status::invalid_argument;
  }
  Device& device = *device_of(word);
  const std::scoped_lock lock(device.atomics);
  std::uint64_t value = 0;
  if (!device.copy_now(Block::of(value), word)) return Status::failed;
  if (!apply_atomic(reinterpret_cast<std::byte*>(&value), op, previous)) return Status::invalid_argument;
  return value == previous || device.copy_now(word, Block::of(value)) ? Status::ok : Status::failed;
}

Status apply(const Block& word, const AtomicOp& op, std::uint64_t& previous) noexcept {
  if (Internals::on_device(word)) return apply_on_device(word, op, previous);
  const os::OnBehalfOfPeer on_behalf;
  return apply_atomic(Internals::address(word), op, previous) ? Status::ok : Status::invalid_argument;
}

}  // namespace

AccessTarget::AccessTarget(std::unique_ptr<AccessStream> stream, const Exposures& exposures)
    : stream_(std::move(stream)),
      exposures_(exposures),
      for_devices_(std::make_unique_for_overwrite<std::byte[]>(AccessStream::max_payload)) {}

bool AccessTarget::progress() noexcept {
  bool moved = false;
  for (int turn = 0; turn < requests_per_turn && stream_->state() == AccessStream::State::open; ++turn) {
    if (step_ == Step::listening && !take_request()) break;
    if (!(step_ == Step::writing ? take_written() : respond())) break;
    if (request_.posted != 0 && step_ == Step::listening) take_posted_writes();
    moved = true;
  }
  return moved;
}

// Taking them one by one from the stream would cost several times as much as the writes themselves.
void AccessTarget::take_posted_writes() noexcept {
  const std::span<const std::byte> all = stream_->buffered();
  std::span<const std::byte> rest = all;
  const os::OnBehalfOfPeer on_behalf;
  while (rest.size() >= AccessRequest::wire_size) {
    const auto request = decode<AccessRequest>(rest);
    const std::span<const std::byte> payload = rest.subspan(AccessRequest::wire_size);
    if (request.posted == 0 || !is_well_formed(request) || request.size > payload.size()) break;
    const Exposures::Entry* const entry = find_allowed(request);
    if (entry == nullptr || entry->region->device()) break;
    move_bytes(entry->region->address() + request.at, payload.data(), request.size);
    rest = payload.subspan(request.size);
  }
  if (rest.size() != all.size()) stream_->take({.size = all.size() - rest.size()});
}

inline const Exposures::Entry* AccessTarget::find_allowed(const AccessRequest& request) const noexcept {
  const Exposures::Entry* const entry = exposures_.find(request.key);
  const bool is_allowed = entry != nullptr && allows(entry->grant.access, needed_for(request.kind)) &&
                          is_inside(request.at, request.extent, entry->region->size());
  return is_allowed ? entry : nullptr;
}

bool AccessTarget::arm(os::PollSet& set) noexcept {
  return stream_->arm(set, step_ == Step::responding ? AccessStream::Interest::none : AccessStream::Interest::any);
}

bool AccessTarget::take_request() noexcept {
  std::array<std::byte, AccessRequest::wire_size> header;
  if (!stream_->next(header)) return false;
  WireReader reader(header);
  request_.fields(reader);
  if (!is_well_formed(request_)) {
    stream_->stop(AccessStream::State::garbled);
    return false;
  }
  response_ = {};
  written_ = 0;
  step_ = request_.kind == Kind::write ? Step::writing : Step::responding;
  return true;
}

template <class Use>
void AccessTarget::with_target(Use use) noexcept {
  const Exposures::Entry* const entry = find_allowed(request_);
  if (entry == nullptr) {
    response_.status = Status::invalid_argument;
  } else if (!entry->may_stage && entry->region->device()) {
    response_.status = Status::unsupported;
  } else {
    use(Internals::part(Internals::whole(*entry->region), request_.at, request_.size), *entry->region);
  }
}

bool AccessTarget::take_written() noexcept {
  const std::size_t before = written_;
  const auto take_into = [&](std::span<const Block> blocks) {
    if (written_ != request_.size) written_ += stream_->take({blocks, written_, request_.size - written_});
  };
  with_target([&](const Block& target, const Region& region) {
    if (region.device()) {
      const Block chunk(for_devices_.get(), request_.size);
      take_into({&chunk, 1});
      if (written_ == request_.size) response_.status = copy_unordered(target, chunk);
    } else {
      const os::OnBehalfOfPeer on_behalf;
      take_into({&target, 1});
      response_.value = region.size();
    }
  });
  if (response_.status != Status::ok) take_into({});
  if (written_ != request_.size) return written_ != before;
  if (request_.posted != 0 && response_.status != Status::ok) refused_posted_ = true;
  step_ = request_.posted != 0 ? Step::listening : Step::responding;
  return true;
}

bool AccessTarget::respond() noexcept {
  if (!stream_->has_room(request_.kind == Kind::read ? request_.size : 0)) return false;
  if (request_.kind == Kind::atomic) {
    with_target(
        [&](const Block& word, const Region&) { response_.status = apply(word, request_.atomic, response_.value); });
  } else if (request_.kind == Kind::read) {
    with_target([&](const Block& target, const Region& region) {
      const Block source = region.device() ? Block(for_devices_.get(), request_.size) : target;
      if (region.device()) response_.status = copy_unordered(source, target);
      response_.value = region.device() ? 0 : region.size();
      const os::OnBehalfOfPeer on_behalf;
      if (response_.status == Status::ok) put_response({{&source, 1}, 0, request_.size});
    });
  }
  if (step_ == Step::responding) put_response();
  return true;
}

void AccessTarget::put_response(const AccessStream::Payload& payload) noexcept {
  response_.refused_posted = std::exchange(refused_posted_, false) ? 1 : 0;
  stream_->put(encode(response_), payload);
  step_ = Step::listening;
}

}  // namespace hetcomm::detail
