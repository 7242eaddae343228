#include "support/soak.hpp"

#include <iostream>

#include "support/suite.hpp"

namespace hetcomm::conformance {
namespace {

/// What has grown, or nothing.
std::string growth(const Resources& before, const Resources& after, const Resources& spare) {
  // A GPU's runtime shares the heap, and grows its own pools there.
  const auto is_named = [](const char* kind) { return current().memory->name.find(kind) != std::string::npos; };
  const bool shares_heap = is_named("cuda") || is_named("hip") || is_named("ze");
  std::string grown;
  const auto compare = [&](const char* what, std::int64_t Resources::* count, std::int64_t more = 0) {
    if (after.*count <= before.*count + spare.*count + more) return;
    grown += std::string(" ") + what + " from " + std::to_string(before.*count) + " to " + std::to_string(after.*count);
  };
  compare("descriptors", &Resources::descriptors);
  compare("shared mappings", &Resources::shared_mappings);
  if (shares_heap) return grown;
  compare("threads", &Resources::threads);
  compare("heap blocks", &Resources::heap_blocks);
  if (!is_sanitized) compare("resident KiB", &Resources::resident_kib, 16384);
  return grown;
}

}  // namespace

SoakLimits SoakLimits::chosen() { return {settings().soak_kills, settings().soak_time}; }

std::string repeat_kills(SoakLimits limits, const std::string& victims, const std::function<void()>& kill_one,
                         const Resources& spare) {
  for (int first = 0; first < 4; ++first) kill_one();
  const Resources before = Resources::now();
  std::uint64_t kills = 0;
  for (const auto begin = Clock::now(); kills < limits.kills && Clock::now() - begin < limits.time; ++kills) kill_one();

  // The library's thread may still be closing the last connection.
  Resources after = Resources::now();
  for (const auto end = Clock::now() + 2s; !growth(before, after, spare).empty() && Clock::now() < end;) {
    sleep_for(moment);
    after = Resources::now();
  }
  if (const std::string grown = growth(before, after, spare); !grown.empty())
    throw Failure("the kills left something behind:" + grown);
  return std::to_string(kills) + " kills of " + victims + ", heap blocks " + std::to_string(before.heap_blocks) +
         " to " + std::to_string(after.heap_blocks) + ", resident KiB " + std::to_string(before.resident_kib) + " to " +
         std::to_string(after.resident_kib);
}

void report_soak(const std::string& line) {
  if (current().check->scope.tier != Tier::quick) std::cout << line << '\n';
}

}  // namespace hetcomm::conformance
