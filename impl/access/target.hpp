#pragma once

#include <memory>

#include "channel/access_stream.hpp"
#include "access/exposures.hpp"
#include "access/records.hpp"

namespace hetcomm::detail {

/// The target's end of the protocol. It stops the stream as garbled if the peer breaks it.
class AccessTarget {
 public:
  AccessTarget(AccessStream& stream, Exposures& exposures);

  /// Serves a bounded number of questions. True if anything moved.
  bool progress() noexcept;
  /// As `AccessStream::arm`.
  bool arm(os::PollSet& set, AccessStream::Interest interest) noexcept;

 private:
  bool take_question() noexcept;
  /// Each does what it can now of the current question, and says whether that was anything.
  bool take_written() noexcept;
  bool answer() noexcept;

  /// Calls `use` with the part of the buffer that the question is about, unless that is refused.
  template <class Use>
  void with_target(Use use) noexcept;
  void put_answer(const AccessStream::Payload& payload = {}) noexcept;

  AccessStream& stream_;
  Exposures& exposures_;
  std::unique_ptr<std::byte[]> for_devices_;  // A chunk on its way to or from device memory.

  enum class Stage : std::uint8_t { listening, writing, answering };
  Stage stage_ = Stage::listening;
  AccessRequest question_;
  AccessResponse answer_;
  std::size_t written_ = 0;
  bool refused_posted_ = false;
};

}  // namespace hetcomm::detail
