#include "support/process.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <system_error>
#include <thread>

#include "support/catalog.hpp"

namespace hetcomm::conformance {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Descriptor Line::open_pair() {
  std::array<int, 2> ends{};
  system_call(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()));
  socket_ = Descriptor(ends[0]);
  return Descriptor(ends[1]);
}

void Line::write(std::string_view bytes, Where where) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) throw Failure("the other side gave up", where);
    bytes.remove_prefix(sent);
  }
}

bool Line::readable(std::chrono::milliseconds timeout) const {
  pollfd watch{socket_.get(), POLLIN, 0};
  return TEMP_FAILURE_RETRY(::poll(&watch, 1, static_cast<int>(timeout.count()))) > 0;
}

std::string Line::read(std::size_t size, Where where) const {
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size;) {
    // Longer than the other side's own patience, so that the first failure reported is the cause.
    if (!readable(patience + 5s)) throw Failure("the other side is stuck", where);
    const ssize_t got = ::recv(socket_.get(), &bytes[done], size - done, 0);
    if (got <= 0) throw Failure("the other side gave up", where);
    done += got;
  }
  return bytes;
}

std::string Line::read_to_end() const {
  std::string bytes;
  std::array<char, 4096> piece{};
  while (true) {
    must_hold(readable(patience), "the other side ends the stream");
    const ssize_t got = ::recv(socket_.get(), piece.data(), piece.size(), 0);
    if (got <= 0) return bytes;
    bytes.append(piece.data(), got);
  }
}

void Line::end_writing() const { ::shutdown(socket_.get(), SHUT_WR); }

void Line::tell(std::string_view text, Where where) const {
  const std::size_t size = text.size();
  write({reinterpret_cast<const char*>(&size), sizeof size}, where);
  write(text, where);
}

std::string Line::hear(Where where) const {
  std::size_t size = 0;
  std::memcpy(&size, read(sizeof size, where).data(), sizeof size);
  return read(size, where);
}

void Line::meet(Where where) const {
  signal(where);
  await(where);
}

Process::Process(const std::vector<std::string>& arguments, const Descriptor& socket, const std::vector<int>& as) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const int target : as) ::posix_spawn_file_actions_adddup2(&actions, socket.get(), target);
  std::fflush(stdout);  // The child shares it, and its failures belong after what we have printed.
  const int error = ::posix_spawn(&id_, pointers[0], &actions, nullptr, pointers.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Failure("cannot start " + arguments[0] + ": " + std::generic_category().message(error));
}

Process::~Process() {
  send_signal(SIGKILL);
  wait();
}

void Process::send_signal(int number) const {
  if (!reaped_) ::kill(id_, number);
}

void Process::stop() const {
  send_signal(SIGSTOP);
  siginfo_t info{};
  system_call(::waitid(P_PID, id_, &info, WSTOPPED | WEXITED | WNOWAIT));
}

bool Process::is_stopped() const {
  siginfo_t info{};
  return ::waitid(P_PID, id_, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

int Process::wait() {
  const auto deadline = Clock::now() + patience + 5s;
  while (!reaped_ && ::waitpid(id_, &status_, WNOHANG) == 0) {
    if (Clock::now() > deadline) send_signal(SIGKILL);
    std::this_thread::sleep_for(300us);
  }
  reaped_ = true;
  return status_;
}

std::string peer_program() {
  const char* named = std::getenv("HETCOMM_CONFORMANCE_PEER");
  return named != nullptr ? named : "/proc/self/exe";
}

std::string find_tool(const std::string& name, const std::string& package) {
  const char* path = std::getenv("PATH");
  // An ordinary user's PATH lacks the folders of ip and nft, which work for anyone inside a user namespace.
  std::istringstream folders(std::string(path != nullptr ? path : "") + ":/usr/sbin:/sbin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string file = folder + "/" + name;
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  const std::string reason = name + " is not installed (Debian package " + package + ")";
  if (settings().need_tools) throw Failure(reason);
  throw NotAvailable(reason);
}

}  // namespace hetcomm::conformance
