// What this machine has.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "contenders/catalog.hpp"
#include "os/scheduling.hpp"

namespace hetbench {

/// The facts of the hardware and its kernel. Each of the last four is there only where it applies.
inline constexpr std::array hardware_facts{"cpu",        "architecture", "page_size", "kernel",  "clock",
                                           "clock_step", "cores",        "board",     "emulated"};

/// Named facts: host and the above; and cpu_quota and priority, if this process has one.
std::vector<std::pair<std::string, std::string>> describe_machine();

/// `count` CPUs, on separate cores of the fastest kind, as far as there are any.
std::vector<int> default_cpus(std::size_t count);

bool same_core(int one, int other);

/// In bytes.
std::size_t physical_memory();

bool is_on_path(const std::string& program);

/// The path of the worker program of a contender that has one.
std::string program_of(const Contender& contender);

/// The cause and the cure, or nothing if the contender's parts are all here.
std::string why_missing(const Contender& contender);

}  // namespace hetbench
