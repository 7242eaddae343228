#include "os/process.hpp"

#include <gmock/gmock.h>

#include "os/interrupts.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;

/// Logs 16 MiB, and ends only once its log takes less than 1 MiB of memory.
const std::vector<std::string> flood{"sh", "-c",
                                     "exec >&2; echo first words; yes 2>&- | head -c 16777216; "
                                     "until [ $(stat -L -c %b /proc/$$/fd/2) -lt 2048 ]; do sleep 0.05; done; "
                                     "echo last words; exit 3"};

TEST(Process, OnlyTheEndsOfALongLogAreKept) {
  const Process process(flood);
  ASSERT_TRUE(readable(process.handle(), 20s));
  EXPECT_THAT(process.how_it_ended(),
              testing::MatchesRegex(R"(ended with status 3: first words[ y]* \.\.\. [ y]*last words)"));
}

TEST(Process, ALogIsTrimmedWhileItsOwnerAwaitsAnswers) {
  const Process process(flood);
  std::vector<pollfd> watched{{process.handle(), POLLIN, 0}};
  EXPECT_TRUE(await_any(watched, std::chrono::steady_clock::now() + 20s));
}

TEST(Process, AWaitLastsForAllOfItsTime) {
  const Process process({"sleep", "600"});
  std::vector<pollfd> watched{{process.handle(), POLLIN, 0}};
  const auto began = std::chrono::steady_clock::now();
  EXPECT_FALSE(await_any(watched, began + 250ms));
  EXPECT_FALSE(readable(process.handle(), 250ms));
  EXPECT_GE(std::chrono::steady_clock::now() - began, 500ms);
}

}  // namespace
}  // namespace hetbench
