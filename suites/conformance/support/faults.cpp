#include "support/faults.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "support/suite.hpp"

namespace hetcomm::conformance {

bool a_store_faults(const std::byte* place) {
  std::array<int, 2> ends{};
  system_call(::pipe(ends.data()));
  const std::array owned{Descriptor(ends[0]), Descriptor(ends[1])};
  system_call(::write(ends[1], place, 1));
  return ::read(ends[0], const_cast<std::byte*>(place), 1) < 0 && errno == EFAULT;
}

void in_forked_child(const std::function<void()>& body) {
  std::fflush(stdout);
  const pid_t child = system_call(::fork());
  if (child == 0) {
    ::alarm(patience.count());
    record_failures(body);
    std::fflush(stdout);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  system_call(::waitpid(child, &status, 0));
  must_hold(status == 0, "the forked child ends well");
}

}  // namespace hetcomm::conformance
