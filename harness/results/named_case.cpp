#include "results/named_case.hpp"

#include <boost/locale/utf.hpp>
#include <fmt/format.h>

namespace hetbench {
namespace {

Case named_case(std::string_view suite, std::string_view name, const char* spans, const char* tool) {
  return {.suite = std::string(suite),
          .via = std::string(user_program),
          .memory = "host",
          .locality = "unknown",
          .wait = "unknown",
          .name = name.empty() ? "(unnamed)" : valid_utf8(name),
          .metric = std::string(iteration_time),
          .spans = spans,
          .tool = tool};
}

}  // namespace

Case gbench_case(std::string_view name) { return named_case(gbench_suite, name, "one iteration", "Google Benchmark"); }

Case command_case(std::string_view command_line) {
  return named_case(command_suite, command_line, "the whole command", "hetbench gate --command");
}

void set_rounds(Case& one, std::vector<double> rounds) {
  one.estimate = median_of(rounds);
  one.metrics[one.metric] = one.estimate.value;
  one.rounds = std::move(rounds);
}

std::string valid_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string valid;
  while (!text.empty()) {
    const char* next = text.data();
    const utf::code_point letter = utf::utf_traits<char>::decode(next, text.data() + text.size());
    const bool sound = letter != utf::illegal && letter != utf::incomplete;
    const std::size_t length = sound ? next - text.data() : 1;
    if (sound) {
      valid += text.substr(0, length);
    } else {
      valid += fmt::format("\\x{:02X}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(length);
  }
  return valid;
}

}  // namespace hetbench
