#include "worker/relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <cstring>

#include <fmt/format.h>

#include "os/child.hpp"
#include "os/limits.hpp"
#include "os/process.hpp"
#include "worker/protocol.hpp"

namespace hetbench {
namespace {

/// Its output goes straight to the controller.
pid_t spawn(const std::vector<std::string>& command, const Descriptor& input) {
  const pid_t child = fork_dependent();
  if (child != 0) {
    setpgid(child, child);  // Both do, so that the group is there whichever runs first.
    return child;
  }
  setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(input.get(), STDIN_FILENO);
  execute(command);
  fmt::print(stderr, "cannot start {}: {}\n", command.front(), std::strerror(errno));
  _exit(127);
}

/// Returns true once the controller has gone, and false if the worker ends first.
bool pass_on_messages(pid_t group, const Descriptor& worker, const Descriptor& input, const Descriptor& dismissal) {
  std::array<pollfd, 3> watched{{{worker.get(), POLLIN, 0}, {dismissal.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
  bool is_paused = false;
  for (protocol::Reader reader;;) {
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[0].revents != 0) return false;
    if (watched[1].revents != 0 || !reader.fill(STDIN_FILENO)) return true;
    while (const std::optional<protocol::Message> message = reader.next()) {
      const bool pauses = std::holds_alternative<protocol::Pause>(*message);
      // A worker counts each SIGCONT as the end of a stop.
      if (std::exchange(is_paused, pauses) != pauses) kill(-group, pauses ? SIGSTOP : SIGCONT);
      if (!pauses) protocol::send(input.get(), *message);
    }
  }
}

}  // namespace

int relay_to(const std::vector<std::string>& command) {
  const Descriptor dismissal = divert_signals({SIGTERM, SIGHUP, SIGINT});
  prctl(PR_SET_PDEATHSIG, SIGCONT);  // It must outlive the controller, and wake even if it was stopped.
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // A container may have no init process to wait for what the worker leaves.
  std::signal(SIGPIPE, SIG_IGN);     // The worker inherits this, so a write to a dead peer gives it an error.
  lift_descriptor_limit();

  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  Descriptor input(ends[1], "pipe");
  const pid_t child = spawn(command, Descriptor(ends[0], "pipe"));
  const Descriptor worker = handle_of(child);
  const bool dismissed = pass_on_messages(child, worker, input, dismissal);

  // An idle worker ends when its input does, which lets a profiler around it save its data.
  input = {};
  kill(-child, SIGCONT);
  readable(worker.get(), std::chrono::seconds(1));
  kill(-child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  while (waitpid(-child, nullptr, 0) > 0) {
  }
  if (dismissed) return 0;
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  fmt::print(stderr, "\n(it was ended by a signal: {})\n", strsignal(WTERMSIG(status)));
  return 128 + WTERMSIG(status);
}

}  // namespace hetbench
