// zeromq/{tcp,ipc}: a DEALER socket on each side. Messages are written and read in ZeroMQ's own memory, as in its perf
// tools, so that only the kernel copies them.
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <zmq.h>

#include <array>
#include <hetbench/contender.hpp>

namespace hetbench {
namespace {

void check(int result, const char* call) {
  if (result < 0) throw std::runtime_error(std::string(call) + ": " + zmq_strerror(zmq_errno()));
}

class Message {
 public:
  Message() { zmq_msg_init(&message_); }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  ~Message() { zmq_msg_close(&message_); }

  zmq_msg_t* get() { return &message_; }
  Bytes bytes() { return {static_cast<std::byte*>(zmq_msg_data(&message_)), zmq_msg_size(&message_)}; }

 private:
  zmq_msg_t message_{};
};

/// It has no `try_receive`, because ZeroMQ's I/O thread may share this side's CPU, and a spinning caller would starve
/// it.
class ZeroMq {
 public:
  static constexpr bool queues_sends = true;  // The high-water mark of 1,000 is over any window.
  static constexpr bool loans_are_copied = true;

  static void start(const Job& /*job*/) {
    // Otherwise malloc would return each long message's pages to the kernel, and fault them in again for the next.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    context = zmq_ctx_new();
    for (const int cpu : spare_cpus()) check(zmq_ctx_set(context, ZMQ_THREAD_AFFINITY_CPU_ADD, cpu), "zmq_ctx_set");
  }

  explicit ZeroMq(const Side& side) : socket_(zmq_socket(context, ZMQ_DEALER), zmq_close) {
    check(socket_ ? 0 : -1, "zmq_socket");
    const bool ipv6 = side.address.find(':') != std::string::npos;
    set(ZMQ_IPV6, ipv6 ? 1 : 0);
    set(ZMQ_LINGER, 0);
    get(ZMQ_FD, events_);
    std::array<char, 256> endpoint{};
    if (side.listens) {
      // An abstract name leaves no file behind.
      const std::string wanted = side.transport == "ipc"
                                     ? "ipc://@" + side.name
                                     : "tcp://" + (ipv6 ? "[" + side.address + "]" : side.address) + ":*";
      check(zmq_bind(socket_.get(), wanted.c_str()), "zmq_bind");
      get(ZMQ_LAST_ENDPOINT, endpoint);
    }
    const std::string listener = side.exchange(endpoint.data());
    if (!side.listens) check(zmq_connect(socket_.get(), listener.c_str()), "zmq_connect");
  }

  Bytes loan(std::size_t size) {
    check(zmq_msg_init_size(out_.get(), size), "zmq_msg_init_size");  // The last send left it empty.
    return out_.bytes();
  }
  void send_loan() {
    while (zmq_msg_send(out_.get(), socket_.get(), 0) < 0) check(zmq_errno() == EINTR ? 0 : -1, "zmq_msg_send");
  }

  ConstBytes receive() {
    while (!take(0)) {
    }
    return in_.bytes();
  }

  /// ZeroMQ's own timeouts are in milliseconds. Its descriptor tells of news only after a call has found none.
  ConstBytes receive_for(nanoseconds limit) {
    const auto end = std::chrono::steady_clock::now() + limit;
    while (!take(ZMQ_DONTWAIT)) {
      const nanoseconds left = end - std::chrono::steady_clock::now();
      if (left <= nanoseconds(0)) {
        if (limit == nanoseconds(0)) sched_yield();  // The caller is polling, and the I/O thread needs this CPU.
        return {};
      }
      pollfd watched{events_, POLLIN, 0};
      const timespec timeout = to_timespec(left);
      ppoll(&watched, 1, &timeout, nullptr);
    }
    return in_.bytes();
  }

 private:
  void set(int option, int value) {
    check(zmq_setsockopt(socket_.get(), option, &value, sizeof value), "zmq_setsockopt");
  }
  void get(int option, auto& value) {
    std::size_t size = sizeof value;
    check(zmq_getsockopt(socket_.get(), option, &value, &size), "zmq_getsockopt");
  }

  bool take(int flags) {
    if (zmq_msg_recv(in_.get(), socket_.get(), flags) >= 0) return true;
    check(zmq_errno() == EAGAIN || zmq_errno() == EINTR ? 0 : -1, "zmq_msg_recv");
    return false;
  }

  static inline void* context = nullptr;  ///< One for the process, as in any program.
  std::unique_ptr<void, int (*)(void*)> socket_;
  int events_ = -1;
  Message out_, in_;
};

std::string library() {
  int major = 0;
  int minor = 0;
  int patch = 0;
  zmq_version(&major, &minor, &patch);
  return "ZeroMQ " + std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

}  // namespace
}  // namespace hetbench

int main(int argc, char** argv) {
  using namespace hetbench;
  return run_worker(argc, argv,
                    {offer<ZeroMq>({.name = "zeromq/tcp", .library = library(), .reach = Reach::host}),
                     offer<ZeroMq>({.name = "zeromq/ipc", .library = library()})});
}
