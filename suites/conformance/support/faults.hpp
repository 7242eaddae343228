// Doing what might end this process, so that it does not.
#pragma once

#include <cstddef>
#include <functional>

namespace hetcomm::conformance {

/// Lets the kernel make the store, which then gives an error in place of a signal.
bool a_store_faults(const std::byte* place);

/// Runs `body` in a forked child. Its failures are the check's.
void in_forked_child(const std::function<void()>& body);

}  // namespace hetcomm::conformance
