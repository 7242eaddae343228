// The only way for a check to be skipped on a machine that could run it.
#pragma once

namespace hetcomm::conformance {

/// Returns if the current transport declares all that the current case needs. Otherwise checks that what is missing
/// answers `unsupported`, and throws Unsupported.
void require_capabilities();

}  // namespace hetcomm::conformance
