// The loops that are timed in each language, on messages of 8 B. Each side writes or reads every one.
#pragma once

#include <stdint.h>  // NOLINT(modernize-*)

#ifdef __cplusplus
extern "C" {
#endif

enum { window = 64 };

/// One side of a new connection that spins. It calls `mark` before, between and after three loops: `count` round trips;
/// `count` messages by blocking calls; and `count` by requests, `window` at a time. Returns the sum of what it
/// received.
uint64_t loops_in_c(const char* address, int leads, uint64_t count, void (*mark)(void));  // NOLINT(modernize-*)

#ifdef __cplusplus
}
#endif
