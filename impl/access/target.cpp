#include "access/target.hpp"

#include "channel/window.hpp"
#include "memory/device.hpp"
#include "base/wire.hpp"
#include "os/race_detector.hpp"

namespace hetcomm::detail {
namespace {

using Kind = Operation::Kind;

constexpr int questions_per_turn = 64;

bool is_well_formed(const AccessRequest& question) noexcept {
  if (question.size > max_access_chunk || question.size > question.extent) return false;
  if (question.kind == Kind::write) return true;
  if (question.posted != 0) return false;
  return question.kind == Kind::read || (question.kind == Kind::atomic && question.size == sizeof(std::uint64_t));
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

AccessTarget::AccessTarget(AccessStream& stream, Exposures& exposures)
    : stream_(stream),
      exposures_(exposures),
      for_devices_(std::make_unique_for_overwrite<std::byte[]>(max_access_chunk)) {}

bool AccessTarget::progress() noexcept {
  bool moved = false;
  for (int turn = 0; turn < questions_per_turn && stream_.state() == AccessStream::State::open; ++turn) {
    if (stage_ == Stage::listening && !take_question()) break;
    if (!(stage_ == Stage::writing ? take_written() : answer())) break;
    moved = true;
  }
  return moved;
}

bool AccessTarget::arm(os::PollSet& set, AccessStream::Interest interest) noexcept {
  return stream_.arm(set, stage_ == Stage::answering ? AccessStream::Interest::none : interest);
}

bool AccessTarget::take_question() noexcept {
  std::array<std::byte, AccessRequest::wire_size> header;
  if (!stream_.next(header)) return false;
  WireReader reader(header);
  question_.fields(reader);
  if (!is_well_formed(question_)) {
    stream_.stop(AccessStream::State::garbled);
    return false;
  }
  answer_ = {};
  written_ = 0;
  stage_ = question_.kind == Kind::write ? Stage::writing : Stage::answering;
  return true;
}

template <class Use>
void AccessTarget::with_target(Use use) noexcept {
  exposures_.with(question_.key, [&](const Exposures::Entry* entry) {
    if (entry == nullptr || !allows(entry->grant.access, needed_for(question_.kind)) ||
        !is_inside(question_.at, question_.extent, entry->region->size())) {
      answer_.status = Status::invalid_argument;
    } else if (!entry->may_stage && entry->region->device()) {
      answer_.status = Status::unsupported;
    } else {
      use(Internals::part(Internals::whole(*entry->region), question_.at, question_.size), *entry->region);
    }
  });
}

bool AccessTarget::take_written() noexcept {
  const std::size_t before = written_;
  const auto take_into = [&](std::span<const Block> blocks) {
    if (written_ != question_.size) written_ += stream_.take({blocks, written_, question_.size - written_});
  };
  with_target([&](const Block& target, const Region& region) {
    if (region.device()) {
      const Block chunk(for_devices_.get(), question_.size);
      take_into({&chunk, 1});
      if (written_ == question_.size) answer_.status = copy(target, chunk);
    } else {
      const os::OnBehalfOfPeer on_behalf;
      take_into({&target, 1});
      answer_.value = region.size();
    }
  });
  if (answer_.status != Status::ok) take_into({});
  if (written_ != question_.size) return written_ != before;
  if (question_.posted != 0 && answer_.status != Status::ok) refused_posted_ = true;
  stage_ = question_.posted != 0 ? Stage::listening : Stage::answering;
  return true;
}

bool AccessTarget::answer() noexcept {
  if (!stream_.has_room(question_.kind == Kind::read ? question_.size : 0)) return false;
  if (question_.kind == Kind::atomic) {
    with_target(
        [&](const Block& word, const Region&) { answer_.status = apply(word, question_.atomic, answer_.value); });
  } else if (question_.kind == Kind::read) {
    with_target([&](const Block& target, const Region& region) {
      const Block source = region.device() ? Block(for_devices_.get(), question_.size) : target;
      if (region.device()) answer_.status = copy(source, target);
      answer_.value = region.device() ? 0 : region.size();
      const os::OnBehalfOfPeer on_behalf;
      if (answer_.status == Status::ok) put_answer({{&source, 1}, 0, question_.size});
    });
  }
  if (stage_ == Stage::answering) put_answer();
  return true;
}

void AccessTarget::put_answer(const AccessStream::Payload& payload) noexcept {
  answer_.refused_posted = std::exchange(refused_posted_, false) ? 1 : 0;
  stream_.put(encode(answer_), payload);
  stage_ = Stage::listening;
}

}  // namespace hetcomm::detail
