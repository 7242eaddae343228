// What a real-time endpoint must not do once it is set up.
#pragma once

#include <cstdint>
#include <functional>
#include <ostream>

#include "support/peer.hpp"

namespace hetcomm::conformance {

/// By all threads of this process. `page_faults` stays zero where this program may not lock its own code, and under a
/// sanitizer, whose own memory faults.
struct HiddenWork {
  std::int64_t allocations = 0;
  std::int64_t page_faults = 0;
  std::int64_t descriptors = 0;
  std::int64_t threads = 0;

  bool operator==(const HiddenWork&) const = default;
};
void PrintTo(const HiddenWork& work, std::ostream* out);

enum class Part : bool { leads, follows };

/// Both sides call this, each with its half of the traffic, which must itself do none of that work.
HiddenWork hidden_work_in(const Side& other, Part part, const std::function<void()>& traffic);

}  // namespace hetcomm::conformance
