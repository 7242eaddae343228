// What a test may see and set of the stand-in runtime, beyond what the vendor's calls can.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace hetcomm::simulator {

/// The current device for this thread; -1 until one has been chosen.
int& current_device();
/// The current device, for a call that starts a context on device 0 if there is none.
int start_context();
/// A bit for each device on which a context was used since the last call.
unsigned take_used_contexts();

/// With STAND_IN_GPU=jetson in the environment, the runtime has no cudaIpc calls, and no GPUDirect.
bool is_jetson();

/// Devices know pinned memory by another address than the CPU does, on which the CPU would fault.
void* as_device_address(void* pinned);
void* as_host_address(const void* either);

/// What cuStreamWaitValue32 and hipStreamWaitValue64 do. A test uses it for a kernel that runs until it is told to end.
void enqueue_wait(void* stream, const std::uint64_t* counter, std::uint64_t value);
/// Begins or ends the capture of a graph from a stream that the default stream would wait for.
void set_capturing(bool on);

/// Streams that have not been destroyed.
struct StreamCounts {
  int ordinary = 0;
  int urgent = 0;
};
StreamCounts count_streams();

}  // namespace hetcomm::simulator

#pragma GCC visibility pop
