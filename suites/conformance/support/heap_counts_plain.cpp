#include "support/resources.hpp"

namespace hetcomm::conformance {

const bool is_sanitized = false;

HeapCounts heap_counts() { return operator_new_counts(); }

}  // namespace hetcomm::conformance
