#include "support/scripts.hpp"

#include <sstream>

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include "support/catalog.hpp"
#include "support/must.hpp"

namespace hetcomm::conformance {

void for_random_scripts(const std::function<void(const Script&, const Script&)>& play) {
  const auto scripts = rc::gen::resize(100, rc::gen::container<Script>(rc::gen::arbitrary<std::uint32_t>()));
  rc::detail::TestParams parameters;
  parameters.seed = settings().seed;
  parameters.maxSuccess = 8;
  // The two sides race, so a shorter script that passes says nothing. The seed replays the scripts.
  parameters.disableShrinking = true;
  // With these arguments given, RapidCheck does not announce a seed of its own, which plays no part.
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkTestable(
      [&] {
        const Script first = *scripts;
        play(first, *scripts);
      },
      rc::detail::TestMetadata(), parameters, silent, std::unordered_map<std::string, rc::detail::Reproduce>());
  if (result.is<rc::detail::SuccessResult>()) return;
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  throw Failure("seed " + std::to_string(settings().seed) + ": " + message.str());
}

}  // namespace hetcomm::conformance
