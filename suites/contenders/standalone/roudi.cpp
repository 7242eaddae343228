#include "contenders/standalone/roudi.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <cstring>

#include "contenders/posix.hpp"

namespace hetbench {
namespace {

constexpr const char* config_file = "/tmp/roudi.toml";

void write_file(const char* path, const std::string& text) {
  const Descriptor file(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), path);
  checked(write(file.get(), text.data(), text.size()), path);
}

/// Returns whether that took a user namespace, as it does for all but root.
bool enter_new_namespace() {
  const bool needs_user = unshare(CLONE_NEWNS) != 0;
  if (needs_user) {
    const std::string user = std::to_string(geteuid());
    const std::string group = std::to_string(getegid());
    checked(unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", user + " " + user + " 1");
    write_file("/proc/self/gid_map", group + " " + group + " 1");
  }
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "mount");
  for (const char* folder : {"/tmp", "/dev/shm"}) checked(mount("hetbench", folder, "tmpfs", 0, nullptr), "mount");
  return needs_user;
}

void join_namespaces(const std::string& process, bool has_user) {
  const auto open_one = [&](const char* kind) {
    const std::string path = "/proc/" + process + "/ns/" + kind;
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC), path.c_str());
  };
  const Descriptor mounts = open_one("mnt");
  if (has_user) checked(setns(open_one("user").get(), CLONE_NEWUSER), "setns");
  checked(setns(mounts.get(), CLONE_NEWNS), "setns");
}

/// Collective.
void isolate(const Job& job) {
  try {
    const bool has_user = job.rank == 0 && enter_new_namespace();
    const std::string process = job.exchange(std::to_string(getpid())).front();
    const bool joins_user = job.exchange(has_user ? "user" : "").front() == "user";
    if (job.rank != 0) join_namespaces(process, joins_user);
  } catch (const std::system_error& error) {
    throw Unsupported(std::string("iceoryx needs a mount namespace of its own, to keep clear of any other RouDi (") +
                      error.what() + "); run as root, allow user namespaces, or give the container CAP_SYS_ADMIN");
  }
}

std::string config_of(const std::map<std::size_t, std::size_t>& pools) {
  std::string text = "[general]\nversion = 1\n[[segment]]\n";
  for (const auto& [size, count] : pools) {
    text += "[[segment.mempool]]\nsize = " + std::to_string(size) + "\ncount = " + std::to_string(count) + "\n";
  }
  return text;
}

[[noreturn]] void become_roudi(pid_t parent, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  close(STDIN_FILENO);  // It is the controller's line to this rank.
  open("/dev/null", O_RDONLY);
  execlp("iox-roudi", "iox-roudi", "--monitoring-mode", "off", "--config-file", config_file, nullptr);
  dprintf(STDERR_FILENO, "%s; install iceoryx\n", std::strerror(errno));
  _exit(127);
}

void await_ready(const Descriptor& output) {
  std::string said;
  while (said.find("RouDi is ready for clients") == std::string::npos) {
    std::array<char, 1024> piece{};
    const ssize_t size = checked(read(output.get(), piece.data(), piece.size()), "read");
    if (size == 0) {
      constexpr std::size_t most = 300;
      throw Unsupported("iox-roudi did not start: " + said.substr(said.size() - std::min(said.size(), most)));
    }
    said.append(piece.data(), size);
  }
}

void spawn_roudi(const std::map<std::size_t, std::size_t>& pools) {
  write_file(config_file, config_of(pools));
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  static const Descriptor output(ends[0], "pipe");  // It stays open, so that the daemon can go on printing.
  const pid_t parent = getpid();
  const pid_t roudi = checked(fork(), "fork");
  if (roudi == 0) become_roudi(parent, ends[1]);
  close(ends[1]);
  await_ready(output);
}

}  // namespace

void start_private_roudi(const Job& job, const std::map<std::size_t, std::size_t>& pools) {
  isolate(job);
  if (job.rank == 0) spawn_roudi(pools);
  job.exchange({});
}

}  // namespace hetbench
