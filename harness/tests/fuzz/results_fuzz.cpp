// Any text is results or a UsageError. Results can be shown, and are saved in a form that reads the same.
#include "results/resave.hpp"
#include "results/table.hpp"
#include "results/timestamp.hpp"
#include "text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetbench;
  const std::string text = fuzz::text_of(data, size);
  const auto results = fuzz::unless_refused([&] { return parse_results(text, "input"); });
  if (!results) return 0;
  for (const auto& [key, fact] : results->context) {
    if (const auto time = parse_timestamp(fact)) (void)format_timestamp(*time);
  }
  (void)to_table(*results);
  const std::string saved = to_json(*results);
  fuzz::check(to_json(parse_results(saved, "the saved results")) == saved, "saved results read the same");
  const Results again = parse_results(to_json_keeping_keys(*results, text), "the results saved again");
  fuzz::check(again.cases.size() == results->cases.size(), "saving again keeps every case");
  return 0;
}
