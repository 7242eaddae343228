#include "os/hangup.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "os/child.hpp"

namespace hetbench {

void exit_on_hangup() {
  const pid_t child = fork_dependent();
  if (child == 0) return;
  const Descriptor handle = handle_of(child);
  std::array<pollfd, 2> watched{{{handle.get(), POLLIN, 0}, {STDIN_FILENO, POLLRDHUP, 0}}};
  while (poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) {
  }
  // An idle rank ends by itself, and tidily.
  const bool dismissed = watched[1].revents != 0;
  if (dismissed && poll(watched.data(), 1, 200) <= 0) kill(child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  if (dismissed) _exit(0);
  if (WIFSIGNALED(status)) std::fprintf(stderr, "it was ended by a signal (%s)\n", strsignal(WTERMSIG(status)));
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace hetbench
