// R23 Real time: no hidden work after set-up, marked packets, and turns.
#include <netinet/in.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/hidden_work.hpp"
#include "support/network.hpp"
#include "support/resources.hpp"
#include "support/scarcity.hpp"
#include "support/suite.hpp"
#include "support/topics.hpp"

namespace hetcomm::conformance {
namespace {

Scope real_time(const Scope& scope = natural()) { return scope.with(Feature::realtime).any_memory(); }

bool has_swap() {
  struct sysinfo info{};
  system_call(::sysinfo(&info));
  return info.totalswap != 0;
}

template <class Chosen>
Chosen in_real_time(Chosen chosen) {
  if (has_swap()) throw NotAvailable("with swap, Options::realtime needs mlockall, which would hide what is checked");
  chosen.realtime = true;
  return chosen;
}

/// One side of round trips whose size, memory and calls change from one to the next.
class Traffic {
 public:
  Traffic(const Side& other, Part part, Options chosen) : leads_(part == Part::leads) {
    chosen.buffers = {{areas_[0].buffer()}};
    endpoint_ = !leads_ ? other.connect(chosen) : other.accept(chosen);
    for (std::size_t kind = 0; kind < areas_.size(); ++kind) {
      sends_.at(kind) = endpoint_.prepare_send(areas_.at(kind).block(0, at_most(longest, endpoint_)));
      receives_.at(kind) = endpoint_.prepare_recv(areas_.at(kind).block());
    }
    poller_.add(receives_.back(), 0);
  }

  void run(std::uint32_t messages) {
    for (std::uint32_t trip = 1; trip <= messages / 2; ++trip) {
      if (!leads_) receive(trip);
      send(trip);
      if (leads_) receive(trip);
      if (leads_ && trip % 64 == 0) sleep_for(100us);  // The peer falls asleep too.
    }
  }

 private:
  static constexpr std::size_t longest = 2 * mib;

  [[nodiscard]] std::size_t size_of(std::uint32_t trip) const {
    static constexpr std::array<std::size_t, 11> sizes{1, 8, 48, 64, 64, 200, 1000, 1400, 4096, 9000, 40000};
    return at_most(trip % 499 == 0 ? longest >> trip % 4 : sizes.at(trip % sizes.size()), endpoint_);
  }

  void send(std::uint32_t trip) {
    const std::size_t kind = trip / 7 % areas_.size();
    const std::size_t size = size_of(trip);
    const Block own = areas_.at(kind).block(0, size);
    const Block block = trip % 5 == 0 ? endpoint_.claim(own) : own;
    block.bytes().front() = block.bytes().back() = static_cast<std::byte>(trip);
    if (trip % 5 < 3) {
      must(endpoint_.send(block, patience, trip));
    } else {
      must(sends_.at(kind).start_prefix(size, trip));
      must(sends_.at(kind).wait(patience));
    }
  }

  void receive(std::uint32_t trip) {
    const std::size_t kind = trip % areas_.size();
    const Result got =
        must(trip / 3 % 2 == 0 ? receive_blocking(areas_.at(kind).block(), trip) : receive_started(kind));
    const std::span bytes = areas_.at(kind).block(0, got.bytes).bytes();
    must_hold(got.note == trip && got.bytes == size_of(trip) && bytes.front() == static_cast<std::byte>(trip) &&
                  bytes.back() == bytes.front(),
              "it is the message that was sent");
  }

  Result receive_blocking(Block block, std::uint32_t trip) {
    if (trip % 13 == 0) must(endpoint_.peek(patience));
    // A long message is then taken back in the middle.
    for (int polls = trip % 499 == 0 ? 100 : 1; polls != 0; --polls) {
      if (const Result got = endpoint_.recv(block, 0s); got.status != Status::timed_out) return got;
    }
    return endpoint_.recv(block, patience);
  }

  Result receive_started(std::size_t kind) {
    Request& request = receives_.at(kind);
    must(request.start());
    if (kind == 0) return request.wait(patience);
    if (kind == 1) return wait_any(std::array{&request}, patience).result;
    Poller::Event event{.result = {Status::timed_out}};
    (void)poller_.wait({&event, 1}, patience);
    return event.result;
  }

  bool leads_;
  // Listed, shareable, and the application's own.
  std::array<Area, 3> areas_{Area(longest, 1, host_memory()), Area(longest, 1, host_memory()),
                             Area(longest, 1, heap_memory())};
  Endpoint endpoint_;
  Poller poller_;
  std::array<Request, 3> sends_, receives_;
};

HiddenWork hidden_work_of_messages(const Side& other, Part part, const Options& chosen, std::uint32_t messages) {
  Traffic traffic(other, part, chosen);
  return hidden_work_in(other, part, [&] { traffic.run(messages); });
}

// A peer in a process of its own has used nothing before.
CONFORMANCE(R23, MessagesOfMixedSizesDoNoHiddenWork, real_time()) {
  static constexpr auto play = [](Side& other, Part part) {
    EXPECT_EQ(hidden_work_of_messages(other, part, in_real_time(options()), 100'000), HiddenWork());
  };
  (void)in_real_time(options());
  Peer peer([](Side& other) { play(other, Part::follows); });
  play(peer, Part::leads);
}

CONFORMANCE(R23, OneSideAloneMayAskForIt, real_time().on(local_processes | plain_tcp)) {
  (void)in_real_time(options());
  const Peer peer([](Side& other) {
    EXPECT_EQ(hidden_work_of_messages(other, Part::follows, in_real_time(options()), 4000), HiddenWork());
  });
  const HiddenWork without = hidden_work_of_messages(peer, Part::leads, options(), 4000);
  // That side has yet to touch the shared memory, which shows that the faults are counted.
  if (current().transport->resolves_to == "shm" && !is_sanitized && ::geteuid() == 0) {
    EXPECT_NE(without.page_faults + without.allocations, 0);
  }
}

CONFORMANCE(R23, OneSidedAccessDoesNoHiddenWork, real_time(one_sided())) {
  static constexpr auto play = [](Side& other, Part part) {
    const std::array areas{Area(mib, 1, host_memory()), Area(mib, 1, heap_memory())};
    const Area own(mib, 2, heap_memory());
    Options chosen = in_real_time(options());
    for (const Area& area : areas) chosen.buffers.push_back({area.buffer(), Access::read_write});
    Endpoint endpoint = part == Part::follows ? other.connect(chosen) : other.accept(chosen);
    const std::array remotes{endpoint.remote(0), endpoint.remote(1)};
    const auto access = [&] {
      for (std::size_t turn = 0; turn < 400; ++turn) {
        const Remote& remote = remotes.at(turn % 2);
        const Block block = own.block(0, std::size_t{8} << turn % 17);
        must(remote.write(8, block, patience));
        must(remote.read(8, block, patience));
        must_hold(must(remote.atomic(0, AtomicOp::add(1), patience)).previous != 0, "the word has its pattern");
      }
      must(endpoint.flush(patience));
    };
    EXPECT_EQ(hidden_work_in(other, part, access), HiddenWork());
  };
  (void)in_real_time(options());
  Peer peer([](Side& other) { play(other, Part::follows); });
  play(peer, Part::leads);
}

/// The subscriber holds what it may, so that the publisher needs its spare slots.
void take_frames(Subscriber& subscriber, std::uint32_t last) {
  std::array<Sample, 4> held;
  for (std::uint32_t note = 0, count = 0; note != last; ++count) {
    Sample& sample = held.at(count % held.size()) = subscriber.take(patience);
    must(sample.status());
    note = sample.note();
    must_hold(sample.bytes().back() == static_cast<std::byte>(note), "it is the frame that was published");
  }
}

CONFORMANCE(R23, TopicsDoNoHiddenWork, real_time(topics())) {
  static constexpr std::uint32_t frames = 300;
  (void)in_real_time(options());
  in_own_process([] {
    const Peer peer([](Side& other) {
      Subscriber subscriber(other.hear(), in_real_time(subscribing(Keep::newest)), patience);
      other.signal();
      EXPECT_EQ(hidden_work_in(other, Part::follows, [&] { take_frames(subscriber, frames); }), HiddenWork());
    });
    Source source(in_real_time(usable(PublisherOptions{.size = 40000, .slots = 2, .max_subscribers = 2})));
    source.invite(peer);
    const auto publish = [&] {
      for (std::uint32_t note = 1; note <= frames; ++note) {
        Loan loan = source.publisher.loan(patience);
        must(loan.status());
        const std::size_t size = note % 3 == 0 ? 64 : loan.bytes().size();
        loan.bytes()[size - 1] = static_cast<std::byte>(note);
        sleep_for(note == frames ? 100ms : 200us);  // The last must not find a socket full.
        must(source.publisher.publish(std::move(loan), size, note));
      }
    };
    EXPECT_EQ(hidden_work_in(peer, Part::leads, publish), HiddenWork());
  });
}

CONFORMANCE(R23, SetUpFailsIfTheLibraryCannotBeLocked, real_time()) {
  if (is_sanitized) throw NotAvailable("a sanitizer turns mlock off");
  (void)in_real_time(options());
  in_own_process([] {
    constexpr uid_t nobody = 65534;
    if (::geteuid() == 0 && ::setuid(nobody) != 0) throw NotAvailable("root cannot become another user here");
    const Limit limit(RLIMIT_MEMLOCK, 64 * kib);
    must_throw(Status::failed, [] { Listener(fresh_address(), in_real_time(options())); }, "ulimit -l");
  });
}

CONFORMANCE(R23, ATransportThatCannotPromiseItRefuses, natural().any_memory()) {
  Options chosen = in_real_time(options());
  if (make_pair().accepted.capabilities().has(Feature::realtime)) {
    Pair pair = make_pair(chosen);
    send_pattern(pair.connected, 100, 1);
    return receive_pattern(pair.accepted, 100, 1);
  }
  must_throw(Status::unsupported, [&] { Listener(fresh_address(), chosen); }, "Options::realtime");
}

int option_of(int socket, int level, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  system_call(::getsockopt(socket, level, name, &value, &size));
  return value;
}

CONFORMANCE(R23, APriorityMarksEveryConnectedSocket,
            natural().on(kernel_sockets | raw_stream | raw_datagrams).any_memory()) {
  in_own_process([] {
    struct Marks {
      Priority priority;
      int dscp, queue;
    };
    for (const auto [priority, dscp, queue] :
         {Marks{Priority::normal, 0, 0}, Marks{Priority::urgent, 46, 6}, Marks{Priority::bulk, 8, 2}}) {
      Options chosen = options();
      chosen.priority = priority;
      const Pair pair = make_pair(chosen);
      int sockets = 0;
      for (int fd = peer_descriptor + 1; fd < 64; ++fd) {
        sockaddr_storage far{};
        socklen_t size = sizeof far;
        if (::getpeername(fd, reinterpret_cast<sockaddr*>(&far), &size) != 0 || far.ss_family == AF_UNIX) continue;
        ++sockets;
        EXPECT_EQ((is_ipv6() ? option_of(fd, IPPROTO_IPV6, IPV6_TCLASS) : option_of(fd, IPPROTO_IP, IP_TOS)) >> 2,
                  dscp);
        EXPECT_EQ(option_of(fd, SOL_SOCKET, SO_PRIORITY), queue);
      }
      EXPECT_NE(sockets, 0);
    }
  });
}

pid_t library_thread() {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (std::string name; std::ifstream(task.path() / "comm") >> name && name == "hetcomm")
      return std::stoi(task.path().filename());
  }
  throw Failure("the library has no thread");
}

CONFORMANCE(R23, TheLibrarysThreadTakesACpuAndAPriority, natural().on(threads).any_memory()) {
  in_own_process([] {
    const int cpu = system_call(::sched_getcpu());
    const auto is_on_that_cpu = [cpu] {
      cpu_set_t cpus{};
      system_call(::sched_getaffinity(library_thread(), sizeof cpus, &cpus));
      return CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus);
    };
    must_throw(Status::invalid_argument, [] { configure_library_thread({.cpu = 1 << 20}); }, "ThreadOptions::cpu");
    must_throw(Status::invalid_argument, [] { configure_library_thread({.priority = 100}); }, "1 to 99");
    configure_library_thread({.cpu = cpu});
    const pid_t thread = library_thread();
    (void)make_pair({.progress = Progress::thread});
    EXPECT_EQ(library_thread(), thread);
    EXPECT_TRUE(is_on_that_cpu());
    try {
      configure_library_thread({.priority = 7});
    } catch (const Error& error) {
      must_mention(error.what(), "ulimit -r");
      throw NotAvailable("this user may not have a real-time priority");
    }
    sched_param parameters{};
    system_call(::sched_getparam(thread, &parameters));
    EXPECT_EQ(::sched_getscheduler(thread), SCHED_FIFO);
    EXPECT_EQ(parameters.sched_priority, 7);
    EXPECT_TRUE(is_on_that_cpu());
  });
}

CONFORMANCE(R23, ALongRequestMovesInTurnsAndStaysWhole, reliable().on(threads | local_processes | plain_tcp)) {
  if (current().memory->named) throw Unsupported("a device copies by itself");
  constexpr std::size_t size = 6 * mib;
  Pair pair = make_pair();
  const Pair for_short_messages = make_pair();
  (void)for_short_messages.accepted.stats();  // It is now this thread's.
  const Area from(size, 1);
  const std::array to{Area(size), Area(size)};
  Request send = pair.connected.prepare_send(from.block());
  for (const bool cancels : {false, true}) {
    to[0].fill(blank);
    Request receive = started(pair.accepted.prepare_recv(to[0].block()));
    must(send.start(1));
    Result sent = send.wait(0s);
    Result got = must(receive.wait(0s), Status::timed_out);
    const bool is_cancelled = cancels && receive.cancel();
    if (is_cancelled) receive = started(pair.accepted.prepare_recv(to[1].block()));
    for (const auto end = Clock::now() + patience; (!sent || !got) && Clock::now() < end;) {
      if (!sent) sent = send.wait(0s);
      if (!got) got = receive.wait(0s);
    }
    must(sent);
    must_be_pattern(got, to.at(is_cancelled ? 1 : 0), size, 1);
  }
}

}  // namespace
}  // namespace hetcomm::conformance
