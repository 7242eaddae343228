#include "profile/draft.hpp"

#include <toml++/toml.h>

#include <sstream>

#include <fmt/format.h>

#include "results/checksum.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

std::string in_quotes(const std::string& text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value(printable(text)), toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string list_of(const std::vector<std::string>& texts) {
  std::string list = "[\n";
  for (const std::string& text : texts) list += "  " + in_quotes(text) + ",\n";
  return list + "]";
}

std::string comment(const std::string& text) { return "# " + printable(text) + "\n"; }

}  // namespace

std::string draft_profile(const Survey& survey) {
  std::string text = comment("Drafted by hetbench probe, for " + survey.cpu + ".");
  for (const std::string& warning : survey.warnings) text += comment("Warning: " + warning);
  text += fmt::format("\nname = {}\n\ncpus = [{}]\n", in_quotes(survey.host), fmt::join(survey.cpus, ", "));
  for (const CpuPair& pair : survey.topology.pairs) {
    text += fmt::format("# cpus = [{}, {}]  # {}\n", pair.first, pair.second, pair.distance);
  }

  if (!survey.topology.attachments.empty()) text += '\n';
  for (const Attachment& device : survey.topology.attachments) {
    const std::string what = device.kind == "rdma" ? fmt::format("rdma_devices = [{}]", in_quotes(device.name))
                                                   : fmt::format("{}: {}", device.kind, device.name);
    text += comment(fmt::format("{}, near CPUs {}", what, device.near_cpus));
  }
  text += fmt::format(R"(
suites = ["latency", "throughput", "jitter"]
# sizes = ["8", "4KiB", "1MiB"]

# The sender writes and the receiver reads every payload. Without this key, neither does.
touch = true

# These worked here. A run fails if one is missing.
contenders = {}

# Likewise. A run measures the first, unless --memory says otherwise.
memory = {}

# Set budgets from a run on this machine, and check them with: hetbench gate RESULTS --profile THIS_FILE
# [[budget]]
# suite = "latency"
# via = "hetcomm/shm"
# size = "8"
# figure = "p99.9"
# at_most = "20us"

)",
                      list_of(survey.contenders), list_of(survey.memory_kinds));
  return draft_checksum.added_to(text);
}

}  // namespace hetbench
