#pragma once

namespace hetcomm::detail {

/// Allocates now what this thread's `wait_any` needs for up to 1,024 requests on 16 endpoints. Throws std::bad_alloc.
void prepare_wait_any();

}  // namespace hetcomm::detail
