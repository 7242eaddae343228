#include "programs/launch.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>
#include <random>
#include <sstream>

#include <fmt/format.h>

#include "os/child.hpp"
#include "os/interrupts.hpp"
#include "os/process.hpp"

namespace hetbench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::size_t most_output = std::size_t{64} << 20;

/// Moves this process to `cpu`, and frees it again. The kernel then leaves it there while that CPU is otherwise idle.
void move_to(int cpu) {
  cpu_set_t allowed;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  sched_setaffinity(0, sizeof one, &one);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

[[noreturn]] void become(const Launch& launch, std::size_t padding, int errors) {
  setpgid(0, 0);
  // The size of the environment sets the stack's alignment, which affects speed. Where addresses are not random, as
  // Google Benchmark arranges from 1.9.3 on, a longer path would otherwise favour one program in every round.
  setenv("HETBENCH_PADDING", std::string(padding, '.').c_str(), 1);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(nothing, STDIN_FILENO);
  dup2(launch.output != nullptr ? launch.output->descriptor() : nothing, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  if (launch.first_cpu) move_to(*launch.first_cpu);
  execute(launch.command);
  const char* const program = launch.command.front().c_str();
  const char* cause = std::strerror(errno);
  if (errno == ENOENT && access(program, F_OK) == 0) {
    cause = "its interpreter is missing, or its #! line ends in a carriage return";
  }
  dprintf(STDERR_FILENO, "cannot start %s: %s\n", program, cause);
  _exit(127);
}

std::string on_one_line(const std::string& text) {
  std::istringstream words(text);
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return line;
}

}  // namespace

MemoryFile::MemoryFile() : file_(memfd_create("hetbench-program", MFD_CLOEXEC), "memfd_create") {}

std::string MemoryFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.get()); }

std::size_t MemoryFile::size() const {
  struct stat status{};
  checked(fstat(file_.get(), &status), "fstat");
  return status.st_size;
}

std::string MemoryFile::tail(std::size_t most) const {
  const std::size_t end = size();
  std::string text(std::min(most, end), '\0');
  text.resize(checked(pread(file_.get(), text.data(), text.size(), static_cast<off_t>(end - text.size())), "pread"));
  return text;
}

RunningProgram::RunningProgram(const Launch& launch, int errors) : limit_(launch.limit) {
  const std::size_t padding = std::random_device()() % 4096;
  running_since_ = Clock::now();
  pid_ = fork_dependent();
  if (pid_ == 0) become(launch, padding, errors);
  setpgid(pid_, pid_);  // The child may not yet have done so when it is first sent a signal.
  handle_ = handle_of(pid_);
}

RunningProgram::~RunningProgram() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void RunningProgram::pause() {
  before_pause_ = time();
  running_since_.reset();
  kill(-pid_, SIGSTOP);
}

void RunningProgram::resume() {
  if (running_since_) return;
  running_since_ = Clock::now();
  kill(-pid_, SIGCONT);
}

std::chrono::nanoseconds RunningProgram::time() const {
  return before_pause_ + (running_since_ ? Clock::now() - *running_since_ : 0ns);
}

Exit RunningProgram::exit(const std::string& errors) const {
  Exit exit{.time = time(), .errors = on_one_line(errors.substr(errors.size() - std::min(errors.size(), errors_kept)))};
  siginfo_t end{};
  checked(waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (end.si_pid == 0) {
    exit.failure = fmt::format("it did not end within {:g} s (see --case-timeout)", limit_ / 1.0s);
  } else if (end.si_code != CLD_EXITED) {
    exit.failure = fmt::format("it was ended by a signal ({})", strsignal(end.si_status));
  } else {
    exit.status = end.si_status;
    if (exit.status != 0) exit.failure = fmt::format("it ended with status {}", exit.status);
  }
  if (!exit.failure.empty() && !exit.errors.empty()) exit.failure += ": " + exit.errors;
  return exit;
}

Exit run_to_end(const Launch& launch) {
  const MemoryFile errors;
  const RunningProgram program(launch, errors.descriptor());
  for (std::vector<pollfd> watched{{program.handle(), POLLIN, 0}}; program.time() < launch.limit;) {
    await_any(watched, steady_clock::now() + std::min<std::chrono::nanoseconds>(100ms, launch.limit - program.time()));
    if (launch.output != nullptr && launch.output->size() > most_output) {
      return {.time = program.time(), .failure = "it printed more than 64 MiB"};
    }
    if (watched[0].revents != 0) break;
    // A program that logs without end must not fill the memory.
    if (const std::size_t size = errors.size(); size > errors_kept) {
      fallocate(errors.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                static_cast<off_t>(size - errors_kept));
    }
  }
  return program.exit(errors.tail(errors_kept));
}

int cpu_for_next_round() {
  cpu_set_t allowed;
  checked(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  const int own = checked(sched_getcpu(), "sched_getcpu");
  for (int step = 1; step < CPU_SETSIZE; ++step) {
    if (const int cpu = (own + step) % CPU_SETSIZE; CPU_ISSET(cpu, &allowed)) return cpu;
  }
  return own;
}

}  // namespace hetbench
