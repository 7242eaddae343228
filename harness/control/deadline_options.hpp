// Flows and priorities, as people type them. Each parser throws UsageError, naming the value and what is valid.
#pragma once

#include "os/scheduling.hpp"
#include "performance/slice.hpp"

namespace hetbench {

/// Each is "SIZE@RATE" or "SIZE@RATE,deadline=TIME". Without a deadline, a message has until the next is due.
std::vector<Flow> parse_flows(const std::vector<std::string>& texts);

/// As `parse_flows` takes them, with a space between two.
std::string format_flows(const std::vector<Flow>& flows);

/// "fifo:80", "rr:10", "normal"; or "80", for fifo.
Priority parse_priority(std::string_view text);

}  // namespace hetbench
