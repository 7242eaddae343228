#include "os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <sstream>

#include <fmt/format.h>

#include "os/child.hpp"

namespace hetbench {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
    read_end = {ends[0], "pipe"};
    write_end = {ends[1], "pipe"};
  }
  Descriptor read_end, write_end;
};

}  // namespace

Process::Process(const std::vector<std::string>& command, Kind kind) : kind_(kind) {
  Pipe in;
  Pipe out;
  pid_ = fork_dependent();
  if (pid_ == 0) {
    if (kind == Kind::launcher) {
      setsid();
    } else {
      setpgid(0, 0);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    dup2(in.read_end.get(), STDIN_FILENO);
    dup2(out.write_end.get(), STDOUT_FILENO);
    dup2(errors_.descriptor(), STDERR_FILENO);
    execute(command);
    fmt::print(stderr, "cannot start {}: {}\n", command.front(), std::strerror(errno));
    _exit(127);
  }
  input_ = std::move(in.write_end);
  output_ = std::move(out.read_end);
  handle_ = handle_of(pid_);
}

void Process::dismiss() {
  input_ = {};
  if (kind_ == Kind::program) kill(pid_, SIGTERM);
  kill(pid_, SIGCONT);
}

Process::~Process() {
  dismiss();
  if (kind_ == Kind::launcher && !readable(handle(), std::chrono::seconds(2))) kill(-pid_, SIGTERM);
  if (!readable(handle(), std::chrono::seconds(3))) kill(pid_, SIGKILL);
  // Until it has been waited for, its number cannot come to name another group.
  if (kind_ == Kind::program) kill(-pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool Process::succeeded() const {
  siginfo_t end{};
  return waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_code == CLD_EXITED && end.si_status == 0;
}

std::string Process::how_it_ended() const {
  std::string words = "ended";
  siginfo_t end{};
  readable(handle(), std::chrono::milliseconds(500));
  if (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0) {
    words = end.si_code == CLD_EXITED ? fmt::format("ended with status {}", end.si_status)
                                      : fmt::format("was ended by a signal ({})", strsignal(end.si_status));
  }
  // One program gives its cause first, and another after a log. A launcher's first words may be a login banner.
  constexpr off_t most = 400;
  std::istringstream stream(kind_ == Kind::program ? errors_.excerpt(most, most / 2) : errors_.excerpt(0, most));
  const char* separator = ": ";
  for (std::string word; stream >> word;) {
    if (!word.starts_with("-----")) words += std::exchange(separator, " ") + word;
  }
  return words;
}

bool readable(int descriptor, std::chrono::milliseconds patience) {
  pollfd watched{descriptor, POLLIN, 0};
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    const int ready = poll(&watched, 1, static_cast<int>(std::clamp(left, {}, trim_period).count()));
    const bool is_over = ready == 0 ? left <= trim_period : ready > 0 || errno != EINTR;
    trim_error_logs();
    if (is_over) return ready > 0;
  }
}

void execute(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words.front(), words.data());
}

std::filesystem::path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace hetbench
