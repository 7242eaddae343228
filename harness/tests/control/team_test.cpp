// The controller against workers that misbehave, played by shell scripts.
#include "control/team.hpp"

#include <gmock/gmock.h>

namespace hetbench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string greets = R"(echo '@hetbench {"hello":{"version":1}}'; read -r _; )"
                           R"(echo '@hetbench {"ready":{"library":"fake 1","added":2}}'; )";

Team team_of(const std::string& script) { return {{.name = "fake/shm"}, {{{"sh", "-c", script}}}, Wait::spin}; }

TEST(Team, PassesOverBannersAndUnknownKeys) {
  EXPECT_EQ(team_of("echo Welcome; printf 'no newline'; " + greets + "read -r _").library(), "fake 1");
}

TEST(Team, NamesBothProtocolVersions) {
  EXPECT_THAT([] { team_of(R"(echo '@hetbench {"hello":{"version":99}}'; read -r _)"); },
              ThrowsMessage<WorkerLost>(HasSubstr("protocol 99, and this hetbench 1")));
}

TEST(Team, QuotesAWorkerThatDies) {
  EXPECT_THAT([] { team_of(greets + "read -r _; echo out of luck >&2; exit 7").measure({}); },
              ThrowsMessage<WorkerLost>(HasSubstr("status 7: out of luck")));
}

TEST(Team, RefusesAMalformedMessage) {
  EXPECT_THAT([] { team_of("echo '@hetbench {'; read -r _"); }, ThrowsMessage<WorkerLost>(HasSubstr("malformed")));
}

}  // namespace
}  // namespace hetbench
