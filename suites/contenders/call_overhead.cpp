// What hetcomm's calls cost when nothing has to be waited for: both ends are in one thread, so no cache line moves.
// Under callgrind, the instructions of `transfer_repeatedly` are the library's and little else.
//
// Divide the total of this command by the million iterations:
//   valgrind --tool=callgrind --toggle-collect='*transfer_repeatedly*' PROGRAM --benchmark_filter='persistent/8/'
#include <future>
#include <string>

#include <benchmark/benchmark.h>
#include <hetcomm/hetcomm.hpp>

namespace {

using hetcomm::forever;

struct Ends {
  explicit Ends(const benchmark::State& state)
      : source(hetcomm::Buffer::allocate(state.range(0))), sink(hetcomm::Buffer::allocate(state.range(0))) {
    const hetcomm::Options options{.buffers = {{sink, hetcomm::Access::read_write}}, .waiting = hetcomm::Waiting::spin};
    hetcomm::Listener listener("thread://call-overhead", options);
    auto accepted = std::async(std::launch::async, [&] { return listener.accept(std::chrono::seconds(60)); });
    sender = hetcomm::connect(listener.address(), {.waiting = options.waiting}, std::chrono::seconds(60));
    receiver = accepted.get();
  }
  hetcomm::Buffer source, sink;
  hetcomm::Endpoint sender, receiver;
};

template <class Transfer>
[[gnu::noinline]] void transfer_repeatedly(benchmark::State& state, Transfer transfer) {
  for ([[maybe_unused]] auto iteration : state) {
    if (!transfer()) {
      state.SkipWithError("a transfer failed");
      break;
    }
  }
}

void blocking(benchmark::State& state) {
  Ends ends(state);
  transfer_repeatedly(state, [&] {
    return ends.sender.send(ends.source, forever).ok() && ends.receiver.recv(ends.sink, forever).ok();
  });
}

void persistent(benchmark::State& state) {
  Ends ends(state);
  hetcomm::Request send = ends.sender.prepare_send(ends.source);
  hetcomm::Request receive = ends.receiver.prepare_recv(ends.sink);
  transfer_repeatedly(state, [&] {
    return receive.start() == hetcomm::Status::ok && send.start() == hetcomm::Status::ok &&
           receive.wait(forever).ok() && send.wait(forever).ok();
  });
}

void one_sided_write(benchmark::State& state) {
  Ends ends(state);
  const hetcomm::Remote remote = ends.sender.remote(0);
  transfer_repeatedly(state, [&] { return remote.write(0, ends.source, forever).ok(); });
}

/// A fixed count has no trial runs before it, which callgrind would count too.
void configure(benchmark::internal::Benchmark* benchmark) { benchmark->Arg(8)->Arg(256)->Iterations(1'000'000); }

BENCHMARK(blocking)->Apply(configure);
BENCHMARK(persistent)->Apply(configure);
BENCHMARK(one_sided_write)->Apply(configure);

}  // namespace

BENCHMARK_MAIN();
