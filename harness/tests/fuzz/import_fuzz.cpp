// Any text, as the output of any tool that hetbench imports, is a UsageError or gives results that hetbench can read.
#include "import/import.hpp"
#include "text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetbench;
  const ForeignFile file{"input", fuzz::text_of(data, size)};
  // The length chooses, so that a tool's real output is a seed as it stands.
  const ImportOptions options = size % 4 == 0 ? ImportOptions() : ImportOptions{.size = 8, .test = "tag_lat"};
  const std::vector files(size % 4 == 3 ? 2 : 1, file);
  const auto imported = fuzz::unless_refused([&] { return import_files(files, options); });
  if (!imported) return 0;
  const Results read = parse_results(to_json(imported->results), "the imported results");
  fuzz::check(read.cases.size() == imported->results.cases.size(), "every imported case is read back");
  return 0;
}
