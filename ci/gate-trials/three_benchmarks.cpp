// An ordinary Google Benchmark program for the trials of `gate --gbench`. One benchmark is bound by branches, one by
// allocation and pointer chasing, and one by arithmetic. A build with -DSLOWER=0, 1 or 2 gives that one 3% more work.
#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include <benchmark/benchmark.h>

#ifndef SLOWER
#define SLOWER (-1)
#endif

namespace {

/// Read at run time, so that every build has the same code.
volatile int slower = SLOWER;

std::size_t units_of_work(int benchmark) { return slower == benchmark ? 103 : 100; }

/// The keys are new each time, or the branch predictor would learn them.
void sort_records(benchmark::State& state) {
  const std::size_t records = units_of_work(0);
  std::mt19937 random(1);
  std::array<std::mt19937::result_type, 32> keys{};
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t record = 0; record < records; ++record) {
      std::ranges::generate(keys, std::ref(random));
      std::ranges::sort(keys);
      benchmark::DoNotOptimize(keys);
    }
  }
}
BENCHMARK(sort_records);

void count_words(benchmark::State& state) {
  std::mt19937 random(2);
  std::vector<std::vector<std::string>> documents(units_of_work(1));
  for (auto& words : documents) {
    while (words.size() < 24) words.push_back("a-rather-long-word-" + std::to_string(random() % 32));
  }
  for ([[maybe_unused]] auto iteration : state) {
    for (const auto& words : documents) {
      std::unordered_map<std::string, int> counts;
      for (const std::string& word : words) ++counts[word];
      benchmark::DoNotOptimize(counts);
    }
  }
}
BENCHMARK(count_words);

void blur_image(benchmark::State& state) {
  constexpr std::size_t width = 1024;
  const std::size_t pixels = units_of_work(2) * width;
  const std::vector<float> image(pixels + 2 * width + 2, 0.5F);
  std::vector<float> blurred(pixels);
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t at = 0; at < pixels; ++at) {
      const float* middle = &image[at + width + 1];
      blurred[at] = 0.5F * *middle + 0.125F * (middle[-1] + middle[1] + *(middle - width) + middle[width]);
    }
    benchmark::DoNotOptimize(blurred.data());
    benchmark::ClobberMemory();
  }
}
BENCHMARK(blur_image);

}  // namespace

BENCHMARK_MAIN();
