// hetcomm: point-to-point communication between threads, processes and hosts.
// docs/reference/api.md shows how the calls fit together, and docs/reference/rules.md has the rules, R1 to R23.
#pragma once

#if __cplusplus < 202002L
#error "hetcomm needs C++20: add -std=c++20. In C, include <hetcomm/hetcomm.h>."
#endif

#include <hetcomm/buffer.hpp>    // IWYU pragma: export
#include <hetcomm/device.hpp>    // IWYU pragma: export
#include <hetcomm/endpoint.hpp>  // IWYU pragma: export
#include <hetcomm/options.hpp>   // IWYU pragma: export
#include <hetcomm/poller.hpp>    // IWYU pragma: export
#include <hetcomm/remote.hpp>    // IWYU pragma: export
#include <hetcomm/request.hpp>   // IWYU pragma: export
#include <hetcomm/result.hpp>    // IWYU pragma: export
#include <hetcomm/stream.hpp>    // IWYU pragma: export
#include <hetcomm/timeout.hpp>   // IWYU pragma: export
