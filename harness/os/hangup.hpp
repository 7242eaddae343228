// Behind a launcher, the only sign that the controller has gone is the end of the input, which a busy rank never reads.
#pragma once

namespace hetbench {

/// Returns in a child. The parent sleeps until the child ends, or kills it when the input hangs up, and then ends too.
void exit_on_hangup();

}  // namespace hetbench
