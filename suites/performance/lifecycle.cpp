#include "performance/lifecycle.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <system_error>

namespace hetbench {

void run_victim(const std::function<void()>& life) {
  const pid_t parent = getpid();
  const pid_t victim = fork();
  if (victim < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (victim == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      if (getppid() == parent) life();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
    _exit(1);
  }
  int status = 0;
  if (waitpid(victim, &status, 0) != victim || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
    throw std::runtime_error("the process that was to be killed ended in another way");
  }
}

void die() {
  raise(SIGKILL);
  _exit(1);
}

}  // namespace hetbench
