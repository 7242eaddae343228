// c_against_cpp ROUNDS CPU CPU: the same loops in C and in C++, in turn, between two processes on shm.
// Each line has a loop, a language, and nanoseconds for each message.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include <hetcomm/hetcomm.hpp>

#include "loops.h"

namespace {

using namespace hetcomm;
using namespace std::chrono_literals;

constexpr std::uint64_t messages = 1024 * window;
std::vector<std::chrono::steady_clock::time_point> marks;

void mark() { marks.push_back(std::chrono::steady_clock::now()); }

void check(Status status) {
  if (status != Status::ok) throw Error(status, std::string(to_string(status)));
}

void send_word(Endpoint& endpoint, std::uint64_t word) { check(endpoint.send(Block::of(word), forever).status); }

std::uint64_t receive_word(Endpoint& endpoint) {
  std::uint64_t word = 0;
  check(endpoint.recv(Block::of(word), forever).status);
  return word;
}

std::uint64_t loops_in_cpp(const char* address, bool leads, std::uint64_t count) {
  const Options options{.waiting = Waiting::spin};
  Endpoint endpoint = leads ? Listener(address, options).accept(10s) : connect(address, options, 10s);
  std::array<std::uint64_t, window> words{};
  std::array<Request, window> requests;
  for (int slot = 0; slot < window; ++slot) {
    requests[slot] =
        leads ? endpoint.prepare_send(Block::of(words[slot])) : endpoint.prepare_recv(Block::of(words[slot]));
  }
  const auto acknowledge = [&] { leads ? (void)receive_word(endpoint) : send_word(endpoint, 0); };
  std::uint64_t sum = 0;

  for (std::uint64_t index = 0; index < 2 * count; ++index) {
    if (index == count) mark();
    if (leads) send_word(endpoint, index);
    sum += receive_word(endpoint);
    if (!leads) send_word(endpoint, index);
  }
  mark();

  for (std::uint64_t index = 0; index < count; ++index) {
    leads ? send_word(endpoint, index) : (void)(sum += receive_word(endpoint));
  }
  acknowledge();
  mark();

  for (std::uint64_t index = 0; index < count; index += window) {
    for (int slot = 0; slot < window; ++slot) {
      if (leads) words[slot] = index;
      check(requests[slot].start());
    }
    for (int slot = 0; slot < window; ++slot) {
      check(requests[slot].wait(forever).status);
      sum += words[slot];
    }
  }
  acknowledge();
  mark();
  return sum;
}

void print_times(const char* language) {
  const auto each = [](std::size_t loop) {
    return std::chrono::duration<double, std::nano>(marks[loop + 1] - marks[loop]).count() / messages;
  };
  std::cout << "latency " << language << ' ' << each(0) / 2 << "\nblocking " << language << ' ' << each(1)
            << "\nrequests " << language << ' ' << each(2) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return std::cerr << "usage: c_against_cpp ROUNDS CPU CPU\n", 2;
  const std::string address = "shm://c-against-cpp-" + std::to_string(::getpid());
  const bool leads = ::fork() != 0;
  cpu_set_t cpus{};
  CPU_SET(std::stoi(argv[leads ? 2 : 3]), &cpus);
  if (::sched_setaffinity(0, sizeof cpus, &cpus) != 0) return std::cerr << "cannot run on that CPU\n", 1;

  for (int round = 0; round < std::stoi(argv[1]); ++round) {
    std::array<std::uint64_t, 2> sums{};
    for (const bool is_c : {round % 2 == 0, round % 2 != 0}) {
      marks.clear();
      sums[is_c ? 0 : 1] = is_c ? loops_in_c(address.c_str(), leads ? 1 : 0, messages, mark)
                                : loops_in_cpp(address.c_str(), leads, messages);
      if (leads) print_times(is_c ? "C" : "C++");
    }
    if (sums[0] != sums[1]) return std::cerr << "the languages received different messages\n", 1;
  }
  int status = 0;
  return leads && (::wait(&status) < 0 || status != 0) ? 1 : 0;
}
