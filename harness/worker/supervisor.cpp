#include "worker/supervisor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include <fmt/format.h>

#include "os/child.hpp"
#include "worker/mpi_job.hpp"

namespace hetbench {
namespace {

constexpr std::array streams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};

/// A socket that `action`, bind or connect, has tied to the abstract name of this rank's supervisor.
Descriptor meeting_point(const Identity& identity, int (*action)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path + 1, sizeof address.sun_path - 1, "hetbench-{}-{}", identity.job, identity.rank);
  Descriptor point(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  checked(action(point.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "meeting the supervisor");
  return point;
}

pid_t peer_of(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  checked(getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "SO_PEERCRED");
  if (peer.uid != geteuid()) throw std::runtime_error("another user's process came to the supervisor's socket");
  return peer.pid;
}

/// One byte, with room for the three streams.
struct Parcel {
  char byte = 0;
  iovec vector{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof streams)> control{};
  msghdr message{.msg_iov = &vector, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

void hand_over(const Descriptor& connection) {
  Parcel parcel;
  cmsghdr* const header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_len = CMSG_LEN(sizeof streams);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), streams.data(), sizeof streams);
  checked(sendmsg(connection.get(), &parcel.message, MSG_NOSIGNAL), "handing over the streams");
}

/// Everything that the job writes, in memory as shared segments must be. Every supervisor removes it, in case one is
/// killed.
struct Scratch {
  explicit Scratch(const Identity& identity) : path("/dev/shm/hetbench-" + identity.job) {}
  ~Scratch() {
    // Supervisor 0 has adopted the ranks, which die with mpiexec; until they have, they may still make files.
    while (wait(nullptr) > 0) {
    }
    std::error_code raced_another_supervisor;
    std::filesystem::remove_all(path, raced_another_supervisor);
  }
  std::string path;
};

}  // namespace

int supervise_rank(const Identity& identity, const std::string& program) {
  const Descriptor dismissal = divert_signals({SIGTERM, SIGHUP, SIGINT});
  prctl(PR_SET_PDEATHSIG, SIGCONT);  // It must outlive the controller, and wake even if it was stopped.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const Descriptor listener = meeting_point(identity, bind);
  checked(listen(listener.get(), 1), "listen");
  const Scratch scratch(identity);
  const std::unique_ptr<Process> mpiexec = start_mpi_job(identity, program, scratch.path);

  // The input is not read, but only watched for its hang-up.
  std::array<pollfd, 4> watched{{{listener.get(), POLLIN, 0},
                                 {mpiexec ? mpiexec->handle() : -1, POLLIN, 0},
                                 {STDIN_FILENO, POLLRDHUP, 0},
                                 {dismissal.get(), POLLIN, 0}}};
  poll(watched.data(), watched.size(), -1);
  if (watched[0].revents != 0) {
    const Descriptor connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept");
    const Descriptor rank = handle_of(peer_of(connection));
    hand_over(connection);
    watched[0].fd = rank.get();
    poll(watched.data(), watched.size(), -1);
    kill_by_handle(rank.get());
    readable(rank.get(), std::chrono::seconds(1));
  }
  if (watched[1].revents != 0) fmt::print(stderr, "mpiexec {}\n", mpiexec->how_it_ended());
  if (watched[0].revents != 0) fmt::print(stderr, "its MPI rank died\n");
  // Its own orderly end takes seconds, and does nothing that removing the scratch folder does not.
  if (mpiexec) kill_by_handle(mpiexec->handle());
  return watched[0].revents != 0 || watched[1].revents != 0 ? 1 : 0;
}

void adopt_streams(const Identity& identity) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Descriptor connection = meeting_point(identity, connect);
  peer_of(connection);
  Parcel parcel;
  if (recvmsg(connection.get(), &parcel.message, 0) != 1 || CMSG_FIRSTHDR(&parcel.message) == nullptr) {
    throw std::runtime_error("the supervisor has gone");
  }
  auto received = streams;
  std::memcpy(received.data(), CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof received);
  for (const int stream : streams) dup2(Descriptor(received[stream], "recvmsg").get(), stream);
}

}  // namespace hetbench
