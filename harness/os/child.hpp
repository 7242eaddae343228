// The system calls by which one process keeps hold of another.
#pragma once

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <csignal>
#include <initializer_list>

#include "contenders/posix.hpp"

namespace hetbench {

/// As `fork`, but the kernel kills the child if this process dies.
inline pid_t fork_dependent() {
  const pid_t owner = getpid();
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != owner) _exit(1);  // It died before the request was made.
  }
  return child;
}

/// Becomes readable when the process has ended. Unlike its id, this never comes to name another.
inline Descriptor handle_of(pid_t process) {
  return {static_cast<int>(syscall(SYS_pidfd_open, process, 0)), "pidfd_open"};
}

inline void kill_by_handle(int handle) { syscall(SYS_pidfd_send_signal, handle, SIGKILL, nullptr, 0); }

/// From now on these signals interrupt nothing, and make the descriptor readable instead.
inline Descriptor divert_signals(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  return {signalfd(-1, &set, SFD_CLOEXEC), "signalfd"};
}

}  // namespace hetbench
