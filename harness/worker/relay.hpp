// A standalone worker holds other people's code, which may start threads that spin and processes that linger. So
// hetbench stays as its parent, on whichever host, and passes the controller's messages on. At `pause` it stops the
// worker's whole process group until the next message, and when the controller goes, it kills that group.
#pragma once

#include <string>
#include <vector>

namespace hetbench {

/// Runs `command`, and ends as it does. Returns the exit code.
int relay_to(const std::vector<std::string>& command);

}  // namespace hetbench
