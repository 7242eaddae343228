// The profiles that come with hetbench.
#pragma once

#include <filesystem>

namespace hetbench {

/// `given`, unless it is a bare name such as "generic" and no file is called that: then the shipped profile of that
/// name. Throws UsageError, listing the names, if there is none.
std::filesystem::path find_profile(const std::filesystem::path& given);

}  // namespace hetbench
