// A user's worker for the tests, built on the public header alone. $OFFERS names its contenders, with spaces between.
// A name's transport picks the class, and for the socket also its fault.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <hetbench/contender.hpp>
#include <sstream>
#include <thread>

#include <hetcomm/hetcomm.hpp>

namespace {

using hetbench::Bytes;
using hetbench::ConstBytes;
using hetbench::Side;

void check(bool ok) {
  if (!ok) throw std::runtime_error("the peer is not there");
}

/// Only `send` and `receive`, on a Unix stream socket.
class Socket {
 public:
  static void start(const hetbench::Job& job) {
    if (job.transport == "absent") throw hetbench::Unsupported("no such board here");
    if (job.transport == "spinner")
      std::thread([] {
        while (true) sched_yield();
      }).detach();
    if (job.transport == "parent" && fork() == 0) execlp("sleep", "sleep", "100", nullptr);
  }

  explicit Socket(const Side& side, int type = SOCK_STREAM) : fault_(side.transport) {
    sockaddr_un local{AF_UNIX, {}};
    side.name.copy(local.sun_path + 1, sizeof local.sun_path - 1);
    const auto* address = reinterpret_cast<const sockaddr*>(&local);
    hetbench::Descriptor own(socket(AF_UNIX, type, 0), "socket");
    if (side.listens) check(bind(own.get(), address, sizeof local) == 0 && listen(own.get(), 1) == 0);
    side.exchange("");
    if (!side.listens) check(connect(own.get(), address, sizeof local) == 0);
    socket_ = side.listens ? hetbench::Descriptor(accept(own.get(), nullptr, nullptr), "accept") : std::move(own);
    ++connections;
    if (fault_ == "chatty" || fault_ == "crash") std::printf("%0999d\n@hetbench {\n", connections);
    std::fflush(stdout);
  }

  void send(ConstBytes out) {
    if (fault_ == "crash" && connections == 3) {
      std::puts("out of luck");
      std::fflush(stdout);
      raise(SIGSEGV);
    }
    if (fault_ == "hang") pause();
    if (fault_ == "drop" && ++sent_ == 3) return;
    if (const char* delay = std::getenv("DELAY_US")) usleep(static_cast<useconds_t>(std::stoul(delay)));
    if (fault_ == "early") return splice_out(out);
    check(write(socket_.get(), out.data(), out.size()) == std::ssize(out));
  }

  void receive(Bytes in) {
    check(recv(socket_.get(), in.data(), in.size(), MSG_WAITALL) == std::ssize(in));
    if (fault_ == "rare" && ++received_ == 100) in.back() ^= std::byte{1};
    if (fault_ == "first") in.front() ^= std::byte{1};
    if (fault_ == "large" && in.size() > 100) in[100] ^= std::byte{1};
    if (fault_ == "later" && connections > 2) in.back() ^= std::byte{1};
  }

 protected:
  /// The kernel takes the pages and not their bytes, and so reads them only when the other side receives.
  void splice_out(ConstBytes out) const {
    std::array<int, 2> ends{};
    check(pipe(ends.data()) == 0);
    const hetbench::Descriptor from(ends[0], "pipe");
    const hetbench::Descriptor to(ends[1], "pipe");
    const iovec pages{const_cast<std::byte*>(out.data()), out.size()};
    check(vmsplice(to.get(), &pages, 1, 0) == std::ssize(out));
    check(splice(from.get(), nullptr, socket_.get(), nullptr, out.size(), 0) == std::ssize(out));
  }

  static inline int connections = 0;
  std::string fault_;
  hetbench::Descriptor socket_;
  int sent_ = 0, received_ = 0;
};

/// Loans, polling and receiving in place, on a socket that loses one message in a thousand.
class Datagrams : Socket {
 public:
  static constexpr bool unreliable = true, loans_are_copied = true;
  explicit Datagrams(const Side& side) : Socket(side, SOCK_SEQPACKET), out_(side.send_size), in_(side.receive_size) {}

  Bytes loan(std::size_t /*size*/) { return out_; }
  void send_loan() {
    if (++sent_ % 1000 != 10) ::send(socket_.get(), out_.data(), out_.size(), MSG_DONTWAIT);
  }
  ConstBytes try_receive() {
    const ssize_t size = recv(socket_.get(), in_.data(), in_.size(), MSG_DONTWAIT);
    return ConstBytes(in_).first(std::max<ssize_t>(0, fault_ == "short" ? size - 1 : size));
  }

 private:
  std::vector<std::byte> out_, in_;
};

void check(hetcomm::Status status) { check(status == hetcomm::Status::ok); }

hetcomm::Endpoint join(const Side& side, hetcomm::Options options = {}) {
  options.waiting = side.wait == hetbench::Wait::spin ? hetcomm::Waiting::spin : hetcomm::Waiting::adaptive;
  options.depth = 256;
  std::optional<hetcomm::Listener> listener;
  const bool tcp = side.transport == "tcp";
  if (side.listens) listener.emplace(tcp ? "tcp://" + side.address + ":0" : "shm://" + side.name, options);
  const std::string address = side.exchange(listener ? listener->address() : "");
  return listener ? listener->accept(hetcomm::forever) : hetcomm::connect(address, options, hetcomm::forever);
}

/// Requests, an allocator and one-sided access: hetcomm itself, as a user would bring it in.
class Requests {
 public:
  explicit Requests(const Side& side) : endpoint_(join(side)) {}

  Bytes allocate(std::size_t size) { return buffers_.emplace_back(hetcomm::Buffer::allocate(size)).bytes(); }

  void start_send(ConstBytes message) {
    const Bytes bytes(const_cast<std::byte*>(message.data()), message.size());
    check(sends_.next(bytes, [&] { return endpoint_.prepare_send(block_of(bytes)); }).start());
  }
  void wait_send() { check(sends_.take_oldest().wait(hetcomm::forever).status); }

  void post_receive(Bytes message) {
    check(receives_.next(message, [&] { return endpoint_.prepare_recv(block_of(message)); }).start());
  }
  void receive(Bytes /*message*/) { check(receives_.take_oldest().wait(hetcomm::forever).status); }
  bool receive_for(Bytes /*message*/, std::chrono::nanoseconds limit) {
    const hetcomm::Status status = receives_.peek_oldest().wait(limit).status;
    if (status == hetcomm::Status::timed_out) return false;
    check(status);
    receives_.take_oldest();
    return true;
  }

  class Window {
   public:
    Window(const Side& side, std::size_t bytes, std::size_t targets)
        : bytes_(bytes), buffer_(hetcomm::Buffer::allocate(bytes * targets)) {
      endpoint_ = join(side, {.buffers = {{buffer_, hetcomm::Access::read_write}}});
      remote_.emplace(endpoint_.remote(0));
    }
    std::byte* memory(std::size_t target) { return buffer_.bytes().data() + target * bytes_; }
    void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
      check(remote_->write(target * bytes_ + to, buffer_.block(from, size), hetcomm::forever).status);
    }
    void flush() { check(endpoint_.flush(hetcomm::forever)); }
    void read(std::size_t offset, std::size_t size) {
      check(remote_->read(offset, buffer_.block(offset, size), hetcomm::forever).status);
    }
    std::uint64_t fetch_add(std::size_t offset) {
      return remote_->atomic(offset, hetcomm::AtomicOp::add(1), hetcomm::forever).previous;
    }

   private:
    std::size_t bytes_;
    hetcomm::Buffer buffer_;
    hetcomm::Endpoint endpoint_;
    std::optional<hetcomm::Remote> remote_;
  };

 private:
  /// A persistent request for each buffer. hetbench uses its buffers in rotation.
  struct Ring {
    hetcomm::Request& next(Bytes bytes, auto prepare) {
      if (bytes.data() == first) newest = 0;
      if (first == nullptr) first = bytes.data();
      if (newest == requests.size()) requests.push_back(prepare());
      return requests[newest++];
    }
    hetcomm::Request& take_oldest() {
      if (oldest == requests.size()) oldest = 0;
      return requests[oldest++];
    }
    hetcomm::Request& peek_oldest() { return requests[oldest == requests.size() ? 0 : oldest]; }

    std::vector<hetcomm::Request> requests;
    std::byte* first = nullptr;
    std::size_t newest = 0, oldest = 0;
  };

  hetcomm::Block block_of(Bytes bytes) const {
    for (const hetcomm::Buffer& buffer : buffers_) {
      const auto offset = static_cast<std::size_t>(bytes.data() - buffer.bytes().data());
      if (offset < buffer.size()) return buffer.block(offset, bytes.size());
    }
    return bytes;
  }

  std::vector<hetcomm::Buffer> buffers_;
  hetcomm::Endpoint endpoint_;
  Ring sends_, receives_;
};

}  // namespace

int main(int argc, char** argv) {
  std::puts("A banner, as some libraries print");
  std::fflush(stdout);
  std::vector<hetbench::Offer> offers;
  std::istringstream names(std::getenv("OFFERS") != nullptr ? std::getenv("OFFERS") : "mine/shm");
  for (std::string name; names >> name;) {
    hetbench::Description description{.name = name, .summary = "A \033[31msample", .library = "sample 1"};
    if (name.ends_with("/tcp")) description.reach = hetbench::Reach::host;
    if (const char* baseline = std::getenv("BASELINE")) description.baseline = baseline;
    if (name.ends_with("/shm") || name.ends_with("/tcp")) {
      offers.push_back(hetbench::offer<Requests>(description));
    } else if (name.ends_with("/lossy") || name.ends_with("/short")) {
      offers.push_back(hetbench::offer<Datagrams>(description));
    } else {
      offers.push_back(hetbench::offer<Socket>(description));
    }
  }
  return hetbench::run_worker(argc, argv, offers);
}
