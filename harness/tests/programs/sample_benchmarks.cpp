// A Google Benchmark program for the tests of `gate --gbench`. Its own arguments choose what it has and how it behaves.
// Most benchmarks report a fixed manual time, so that no verdict depends on how busy the machine is.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include <benchmark/benchmark.h>

namespace {

using namespace std::chrono_literals;

std::set<std::string> words;

bool has(const char* word) { return words.contains(word); }

void take(benchmark::State& state, double ms) {
  while (state.KeepRunning()) state.SetIterationTime(ms / 1000);
  state.counters["items"] = 7;
  state.SetComplexityN(1);
}

template <class Body>
auto* add(const std::string& name, Body body) {
  return benchmark::RegisterBenchmark(name.c_str(), body);  // NOLINT(clang-analyzer-*): the library owns it.
}

auto* add_fixed(const std::string& name, double ms) {
  return add(name, [ms](benchmark::State& state) { take(state, ms); })->UseManualTime();
}

void spin(benchmark::State& state) {
  for (int sum = 0; state.KeepRunning();) benchmark::DoNotOptimize(sum += 1);
}

void add_kinds() {
  add_fixed("vector<pair<int, T*>>", 1)->Arg(8)->Args({64})->Unit(benchmark::kMillisecond);
  add_fixed("fixed", 2)->Iterations(3);
  add_fixed("repeated", 3)->Repetitions(3);
  add_fixed("aggregated", 4)->Repetitions(3)->ReportAggregatesOnly();
  add_fixed("complex", 5)->Arg(1)->Arg(2)->Complexity(benchmark::o1);
  add("threaded", spin)->Threads(2);
  add("whole", spin)->MeasureProcessCPUTime();
  add_fixed("DISABLED_off", 1);
}

void add_names() {
  add_fixed("a.c", 1);
  add_fixed("abc", 2);
  add_fixed(R"(-[x]{2}(y)|*+?^$\ "q" 'r' `s` $(t) </script>, =1+1)", 3);
  add_fixed("two\nlines", 4);
  add_fixed("grüße\t\x1b[2J", 5);
  add_fixed("caf\xE9", 6);
  add_fixed("twin", 7);
  add_fixed("twin", has("slower") ? 16 : 8);
}

/// How often this has been called, over all runs of the program.
long count_call() {
  std::ofstream calls(std::getenv("SAMPLE_CALLS"), std::ios::app);
  return (calls << 'x').flush().tellp();
}

/// Version 1.7 can skip only with an error.
template <class State>
void skip(State& state) {
  if constexpr (requires { state.SkipWithMessage(""); }) {
    state.SkipWithMessage("not here");
  } else {
    state.SkipWithError("not here, says version 1.7");
  }
}

void misbehave(benchmark::State& state) {
  if (has("skip")) return skip(state);
  if (has("error")) return state.SkipWithError("no such device");
  if (has("crash") || (has("crash-later") && count_call() > 8)) {
    std::fputs("the last thing it said\n", stderr);
    std::raise(SIGKILL);
  }
  if (has("quit")) _exit(0);
  if (has("hang")) pause();
  take(state, 1);
}

/// Writes its program's letter to the file of calls, before and after its loop.
void sign_turn(benchmark::State& state) {
  const char letter = has("slower") ? 'b' : 'a';
  std::ofstream(std::getenv("SAMPLE_CALLS"), std::ios::app) << letter;
  take(state, 0.6);
  std::ofstream(std::getenv("SAMPLE_CALLS"), std::ios::app) << letter << ' ';
}

/// Brief slices never reach a flush, which doubles the time of a `slower` program.
void flush_now_and_then(benchmark::State& state) {
  const double flush = has("slower") ? 0.02 : 1e-4;
  for (int done = 1; state.KeepRunning(); ++done) state.SetIterationTime(done % 200 == 0 ? flush : 1e-4);
}

/// Brief slices see only the first use of a pool. With `slower`, that is cheaper, and every later use is dearer.
void reuse_pool(benchmark::State& state) {
  const double cold = has("slower") ? 1e-4 : 2e-4;
  const double warm = has("slower") ? 1.4e-6 : 1e-6;
  for (int done = 0; state.KeepRunning(); ++done) state.SetIterationTime(done < 20 ? cold : warm);
}

void log_much(benchmark::State& state) {
  for (int line = 0; line < 100; ++line) std::fputs("working\n", stderr);
  take(state, 1);
}

/// Only its first iteration is slow, and slower still in a `slower` program.
void fill_table_once(benchmark::State& state) {
  static bool filled = false;
  while (state.KeepRunning()) state.SetIterationTime(std::exchange(filled, true) ? 0.2 : has("slower") ? 9 : 3);
}

}  // namespace

int main(int argc, char** argv) {
  words = {argv + 1, argv + argc};
  if (has("abort-at-start")) std::raise(SIGKILL);
  if (has("costly")) std::this_thread::sleep_for(40ms);
  if (has("lock") || has("try-lock")) {
    if (flock(open(std::getenv("SAMPLE_CALLS"), O_CREAT | O_RDWR, 0600), LOCK_EX | (has("lock") ? 0 : LOCK_NB)) != 0)
      return 1;
  }
  if (has("count-starts")) count_call();
  if (has("chatty"))
    std::printf("steady/manual_time\n{\"context\": 1}\nprocess %d\nready in %d ms... ", getpid(), getpid());
  benchmark::Initialize(&argc, argv);
  add_fixed("steady", 1);
  add_fixed("changing", has("slower") ? 1.03 : 1);
  if (has("kinds")) add_kinds();
  if (has("names")) add_names();
  if (has("extra")) add_fixed("extra", 1);
  if (has("faulty")) add("faulty", misbehave)->UseManualTime();
  if (has("uneven")) add("flush", flush_now_and_then)->UseManualTime();
  if (has("uneven")) add("pool", reuse_pool)->UseManualTime();
  if (has("turns")) add("turns", sign_turn)->UseManualTime();
  if (has("logging")) add("logging", log_much)->UseManualTime();
  if (has("lazy")) add("lazy", fill_table_once)->UseManualTime();
  benchmark::RunSpecifiedBenchmarks();
  if (has("chatty")) std::printf("done");
}
