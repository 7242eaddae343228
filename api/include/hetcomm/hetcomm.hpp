// hetcomm: point-to-point communication between threads, processes and hosts. docs/api.md has the rules, R1 to R18.
#pragma once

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
