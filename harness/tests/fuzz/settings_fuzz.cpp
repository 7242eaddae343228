// Any text as a profile and as a host file, and each of its lines as every kind of value that people type. Each is a
// UsageError, or is within its range and reads the same when it is written again.
#include <cmath>
#include <sstream>

#include <fmt/format.h>

#include "base/values.hpp"
#include "contenders/catalog.hpp"
#include "control/deadline_options.hpp"
#include "hosts/names.hpp"
#include "profile/profile.hpp"
#include "results/figures.hpp"
#include "results/timestamp.hpp"
#include "text.hpp"

namespace hetbench {
namespace {

using fuzz::check;
using fuzz::unless_refused;

void check_hosts(const std::optional<std::vector<std::string>>& hosts) {
  if (!hosts) return;
  for (const std::string& host : *hosts) {
    check(!host.starts_with('-') && host.find_first_of(" \t\n;&|$`'\"<>()*?\\") == std::string::npos,
          "no host name is an option, or code for a shell");
  }
  check(expand_hosts(fmt::format("{}", fmt::join(*hosts, ","))) == *hosts, "hosts read the same");
}

void check_number(std::optional<double> number, double most = INFINITY) {
  check(!number || (std::isfinite(*number) && *number >= 0 && *number <= most), "a number is within its range");
}

void read_value(const std::string& text) {
  check_hosts(unless_refused([&] { return expand_hosts(text); }));
  check_number(unless_refused([&] { return parse_rate(text); }));
  check_number(unless_refused([&] { return parse_percentage("threshold", text); }));
  check_number(unless_refused([&] { return parse_share("share", text); }), 1);
  check_number(unless_refused([&] { return parse_factor(text); }));
  check_number(unless_refused([&] { return parse_bandwidth(text); }));
  (void)doubt_about_size(text);
  (void)unless_refused([&] { return parse_tail(text); });
  if (const auto whole = unless_refused([&] { return parse_whole("count", text); }))
    check(parse_whole("count", std::to_string(*whole)) == *whole, "a count reads the same");
  if (const auto time = unless_refused([&] { return parse_duration("time", text); }))
    check(time->count() >= 0, "no time is negative");
  if (const auto sizes = unless_refused([&] { return parse_sizes({text}); }))
    check(!sizes->empty() && std::ranges::is_sorted(*sizes), "sizes rise");
  if (const auto memory = unless_refused([&] { return parse_memory(text, memory_kind_names()); }))
    check(parse_memory(*memory, memory_kind_names()) == *memory, "a kind of memory reads the same");
  if (const auto priority = unless_refused([&] { return parse_priority(text); }))
    check(parse_priority(priority->name()).name() == priority->name(), "a priority reads the same");
  if (const auto flows = unless_refused([&] { return parse_flows({text}); }))
    check(parse_flows({format_flows(*flows)}).front().size == flows->front().size, "a flow reads the same");
  if (const auto time = parse_timestamp(text)) (void)format_timestamp(*time);
}

}  // namespace
}  // namespace hetbench

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hetbench;
  const std::string text = fuzz::text_of(data, size);
  if (const auto profile = unless_refused([&] { return parse_profile(text, "input", size % 2 == 0); })) {
    for (const Budget& budget : profile->budgets) check_number(budget.limit);
  }
  check_hosts(unless_refused([&] { return parse_hostfile(text, "input"); }));
  std::istringstream lines(text);
  std::string line;
  for (int count = 0; count < 3 && std::getline(lines, line); ++count) read_value(line);
  return 0;
}
