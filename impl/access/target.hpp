#pragma once

#include <memory>

#include "access/exposures.hpp"
#include "access/records.hpp"
#include "channel/access_stream.hpp"

namespace hetcomm::detail {

/// The target's end of the protocol. It stops the stream as garbled if the peer breaks it.
class AccessTarget {
 public:
  AccessTarget(std::unique_ptr<AccessStream> stream, const Exposures& exposures);

  [[nodiscard]] AccessStream& stream() const noexcept { return *stream_; }

  /// Serves a bounded number of requests. True if anything moved.
  bool progress() noexcept;
  /// As `AccessStream::arm`.
  bool arm(os::PollSet& set) noexcept;

 private:
  bool take_request() noexcept;
  /// Each does what it can now of the current request, and says whether that was anything.
  bool take_written() noexcept;
  /// The short way for a run of them to host memory. It leaves whatever else it meets.
  void take_posted_writes() noexcept;
  /// Null unless the request is within an exposure and its rights.
  [[nodiscard]] const Exposures::Entry* find_allowed(const AccessRequest& request) const noexcept;
  bool respond() noexcept;

  /// Calls `use` with the part of the buffer that the request is about, unless that is refused.
  template <class Use>
  void with_target(Use use) noexcept;
  void put_response(const AccessStream::Payload& payload = {}) noexcept;

  std::unique_ptr<AccessStream> stream_;
  const Exposures& exposures_;
  std::unique_ptr<std::byte[]> for_devices_;  // A chunk on its way to or from device memory.

  enum class Step : std::uint8_t { listening, writing, responding };
  Step step_ = Step::listening;
  AccessRequest request_;
  AccessResponse response_;
  std::size_t written_ = 0;
  bool refused_posted_ = false;
};

}  // namespace hetcomm::detail
