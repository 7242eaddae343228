// Arm's cores have numbers in place of a name: the implementer and part fields of MIDR_EL1.
#pragma once

#include <string>

namespace hetbench {

/// The architecture keeps this implementer for software, so no real core has it.
inline constexpr unsigned software_implementer = 0;

/// Such as "Arm Cortex-A78AE", or "Arm part 0xfff" for one that is not known.
std::string arm_core_name(unsigned implementer, unsigned part);

}  // namespace hetbench
