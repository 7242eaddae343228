// How much slower the first message of each size is than the later ones, with and without Options::realtime.
//
// Each trial is a new pair of processes, or of threads in a new process, one on each of the first two CPUs. For each
// size in turn they make paced round trips, whose answers are empty. A figure is the median over the trials.
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <hetcomm/hetcomm.hpp>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::array<std::size_t, 6> sizes{8, 64, 1024, 8192, 60000, std::size_t{1} << 20};
constexpr std::size_t trips = 41;
constexpr int trials = 21;
constexpr auto period = 1ms;
constexpr auto patience = 10s;

/// In microseconds, by size. Zero for one that the transport does not carry.
struct Times {
  std::array<double, sizes.size()> first{}, later{};
};

/// What the processes of a trial share.
struct Shared {
  std::array<char, 200> address{};
  std::atomic<bool> is_listening, is_answering, has_times;
  Times times;
};

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

void check(bool is_ok, const std::string& what) {
  if (!is_ok) throw std::runtime_error(what);
}

void spin_until(const std::atomic<bool>& flag) {
  for (const Clock::time_point end = Clock::now() + patience; !flag;) {
    if (Clock::now() > end) throw std::runtime_error("the other side has failed");
  }
}

void pin_to(std::size_t index) {
  cpu_set_t cpus{};
  check(::sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) >= 2, "this needs two CPUs");
  std::size_t cpu = 0;
  while (CPU_ISSET(cpu, &cpus) == 0 || index-- != 0) ++cpu;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  ::sched_setaffinity(0, sizeof cpus, &cpus);
}

void answer(Shared& shared, const hetcomm::Options& options) {
  pin_to(1);
  std::vector<std::byte> memory(sizes.back());
  spin_until(shared.is_listening);
  hetcomm::Endpoint endpoint = hetcomm::connect(shared.address.data(), options, patience);
  shared.is_answering = true;
  while (endpoint.recv(memory, patience) && endpoint.send({}, patience)) {
  }
}

Times ask(Shared& shared, const std::string& address, const hetcomm::Options& options) {
  pin_to(0);
  hetcomm::Listener listener(address, options);
  listener.address().copy(shared.address.data(), shared.address.size() - 1);
  shared.is_listening = true;
  const std::vector<std::byte> memory(sizes.back());
  std::vector<double> times(trips);
  hetcomm::Endpoint endpoint = listener.accept(patience);
  Times result;
  spin_until(shared.is_answering);
  Clock::time_point due = Clock::now() + period;  // A longer pause would make any message slower.
  for (std::size_t at = 0; at < sizes.size() && sizes.at(at) <= endpoint.capabilities().max_message; ++at) {
    for (double& time : times) {
      Clock::time_point start = Clock::now();
      while (start < due) start = Clock::now();
      const bool is_ok = endpoint.send(std::span(memory).first(sizes.at(at)), patience) && endpoint.recv({}, patience);
      time = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
      if (!is_ok) throw std::runtime_error(endpoint.reason());
      due = start + period;
    }
    result.first.at(at) = times.front();
    result.later.at(at) = median({times.begin() + 1, times.end()});
  }
  return result;
}

/// Runs `body` in a child, which has used nothing of the library's yet.
void in_child(auto body) {
  const pid_t child = ::fork();
  check(child >= 0, "cannot fork");
  if (child != 0) return;
  try {
    body();
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    ::_exit(1);
  }
  ::_exit(0);
}

Times trial(const std::string& transport, bool realtime) {
  const hetcomm::Options options{.waiting = hetcomm::Waiting::spin, .realtime = realtime};
  const bool is_local = transport == "thread" || transport == "shm";
  const std::string address =
      transport + "://" + (is_local ? "first-use-" + std::to_string(::getpid()) : "127.0.0.1:0");
  void* const page = ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  check(page != MAP_FAILED, "cannot map a page");
  Shared& shared = *new (page) Shared;
  const auto answer_there = [&] { answer(shared, options); };
  in_child([&] {
    const std::jthread thread = transport == "thread" ? std::jthread(answer_there) : std::jthread();
    shared.times = ask(shared, address, options);
    shared.has_times = true;
  });
  if (transport != "thread") in_child(answer_there);
  while (::wait(nullptr) > 0) {
  }
  check(shared.has_times, "a trial failed");
  const Times times = shared.times;
  ::munmap(page, sizeof(Shared));
  return times;
}

void print(const std::vector<Times>& all, std::size_t at) {
  std::vector<double> first;
  std::vector<double> later;
  std::vector<double> ratios;
  for (const Times& times : all) {
    first.push_back(times.first.at(at));
    later.push_back(times.later.at(at));
    ratios.push_back(first.back() / later.back());
  }
  std::printf("  %9.2f %9.2f %6.1fx", median(first), median(later), median(ratios));
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> transports(argv + 1, argv + argc);
  if (transports.empty()) transports = {"thread", "shm", "tcp", "udp"};
  std::printf("%17s  %-27s  with realtime\n", "", "first and later round trips, in us");
  for (const std::string& transport : transports) {
    std::array<std::vector<Times>, 2> all;
    for (int count = 0; count < 2 * trials; ++count) all.at(count % 2).push_back(trial(transport, count % 2 != 0));
    for (std::size_t at = 0; at < sizes.size() && all[0][0].later.at(at) != 0; ++at) {
      std::printf("%-7s %7zu B", transport.c_str(), sizes.at(at));
      for (const std::vector<Times>& one : all) print(one, at);
      std::printf("\n");
    }
  }
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
