#pragma once

namespace hetcomm::simulator {

/// The stand-in runtime's current device for this thread; -1 until one has been chosen.
[[gnu::visibility("default")]] int& current_device();

}  // namespace hetcomm::simulator
