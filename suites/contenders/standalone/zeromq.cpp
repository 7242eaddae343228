// zeromq/{tcp,ipc}: a DEALER socket on each side. Messages are written and read in ZeroMQ's own memory, as in its perf
// tools, so that only the kernel copies them. A topic is an XPUB socket, which unlike PUB can wait in place of
// dropping, and a SUB socket for each reader.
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

void* context = nullptr;  // NOLINT(*-avoid-non-const-global-variables): one for the process, as in any program.

/// With the message that is being written, and the one that was last received.
class Socket {
 public:
  Socket(int type, const std::string& address) : socket_(zmq_socket(context, type), zmq_close) {
    check(socket_ ? 0 : -1, "zmq_socket");
    set(ZMQ_IPV6, is_ipv6(address) ? 1 : 0);
    set(ZMQ_LINGER, 0);
  }

  void set(int option, int value) {
    check(zmq_setsockopt(socket_.get(), option, &value, sizeof value), "zmq_setsockopt");
  }
  void get(int option, auto& value) {
    std::size_t size = sizeof value;
    check(zmq_getsockopt(socket_.get(), option, &value, &size), "zmq_getsockopt");
  }
  void subscribe() { check(zmq_setsockopt(socket_.get(), ZMQ_SUBSCRIBE, "", 0), "zmq_setsockopt"); }

  /// Returns where to connect. An abstract name leaves no file behind.
  std::string bind(const std::string& transport, const std::string& name, const std::string& address) {
    const std::string wanted =
        transport == "ipc" ? "ipc://@" + name : "tcp://" + (is_ipv6(address) ? "[" + address + "]" : address) + ":*";
    check(zmq_bind(socket_.get(), wanted.c_str()), "zmq_bind");
    std::array<char, 256> endpoint{};
    get(ZMQ_LAST_ENDPOINT, endpoint);
    return endpoint.data();
  }
  void connect(const std::string& endpoint) { check(zmq_connect(socket_.get(), endpoint.c_str()), "zmq_connect"); }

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
  /// Empty if none has come.
  ConstBytes poll() { return take(ZMQ_DONTWAIT) ? in_.bytes() : ConstBytes(); }

 private:
  static bool is_ipv6(const std::string& address) { return address.find(':') != std::string::npos; }

  bool take(int flags) {
    if (zmq_msg_recv(in_.get(), socket_.get(), flags) >= 0) return true;
    check(zmq_errno() == EAGAIN || zmq_errno() == EINTR ? 0 : -1, "zmq_msg_recv");
    return false;
  }

  std::unique_ptr<void, int (*)(void*)> socket_;
  Message out_, in_;
};

/// Its high-water marks count messages and not bytes, and short ones flow only with the default of 1,000. So the mark
/// is as many as fit in the memory of a topic of the longest frames.
int high_water_mark(const Topic& topic) {
  return static_cast<int>(std::clamp<std::size_t>(64 * mebibyte / topic.size, topic.slots, 1000));
}

/// It has no `try_receive`, because ZeroMQ's I/O thread may share this side's CPU, and a spinning caller would starve
/// it.
class ZeroMq {
 public:
  static constexpr bool queues_sends = true;  // The high-water mark of 1,000 is over any window.
  static constexpr bool loans_are_copied = true;

  class Publisher {
   public:
    explicit Publisher(const Topic& topic) : topic_(topic), socket_(ZMQ_XPUB, topic.site.address) {
      socket_.set(ZMQ_XPUB_NODROP, 1);
      socket_.set(ZMQ_XPUB_VERBOSE, 1);
      socket_.set(ZMQ_SNDHWM, high_water_mark(topic));
    }

    std::string address() { return socket_.bind(topic_.site.transport, topic_.name, topic_.site.address); }
    void await_subscribers() {
      for (std::size_t count = 0; count < topic_.readers; ++count) socket_.receive();
    }
    Bytes loan() { return socket_.loan(topic_.size); }
    void publish() { socket_.send_loan(); }
    static void flush() {}

   private:
    const Topic& topic_;
    Socket socket_;
  };

  class Subscriber {
   public:
    Subscriber(const Topic& topic, const std::string& address) : socket_(ZMQ_SUB, topic.site.address) {
      socket_.set(ZMQ_RCVHWM, high_water_mark(topic));
      socket_.subscribe();
      socket_.connect(address);
    }
    ConstBytes take() { return socket_.receive(); }

   private:
    Socket socket_;
  };

  static void start(const Job& /*job*/) {
    // Otherwise malloc would return each long message's pages to the kernel, and fault them in again for the next.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    context = zmq_ctx_new();
    for (const int cpu : spare_cpus()) check(zmq_ctx_set(context, ZMQ_THREAD_AFFINITY_CPU_ADD, cpu), "zmq_ctx_set");
  }

  explicit ZeroMq(const Side& side) : socket_(ZMQ_DEALER, side.address) {
    socket_.get(ZMQ_FD, events_);
    const std::string listener =
        side.exchange(side.listens ? socket_.bind(side.transport, side.name, side.address) : "");
    if (!side.listens) socket_.connect(listener);
  }

  Bytes loan(std::size_t size) { return socket_.loan(size); }
  void send_loan() { socket_.send_loan(); }
  ConstBytes receive() { return socket_.receive(); }

  /// ZeroMQ's own timeouts are in milliseconds. Its descriptor tells of news only after a call has found none.
  ConstBytes receive_for(nanoseconds limit) {
    for (const auto end = std::chrono::steady_clock::now() + limit;;) {
      if (const ConstBytes message = socket_.poll(); !message.empty()) return message;
      const nanoseconds left = end - std::chrono::steady_clock::now();
      if (left <= nanoseconds(0)) {
        if (limit == nanoseconds(0)) sched_yield();  // The caller is polling, and the I/O thread needs this CPU.
        return {};
      }
      pollfd watched{events_, POLLIN, 0};
      const timespec timeout = to_timespec(left);
      ppoll(&watched, 1, &timeout, nullptr);
    }
  }

 private:
  Socket socket_;
  int events_ = -1;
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
