// Device memory joins the suite only when it is named, since starting its runtime in every case takes long.
#pragma once

#include <string_view>

namespace hetcomm::conformance {

/// Adds "KIND", "KIND@DEVICE" or, for unlike ends, "KIND:KIND", unless the suite has it. A kind is one that
/// `Buffer::allocate` knows, or "window"; DEVICE is a number, or a word of the device's line in `list_devices`.
void add_named_memory(std::string_view name);

/// Adds the kind in a case's name, for a process that is told nothing else.
void add_memory_of_case(std::string_view case_name);

/// Throws NotAvailable, with the reason, unless the current case's memory can be had here.
void require_memory_kind();

}  // namespace hetcomm::conformance
