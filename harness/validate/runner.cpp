#include <array>
#include <sstream>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/in_parallel.hpp"
#include "base/values.hpp"
#include "os/interrupts.hpp"
#include "os/process.hpp"
#include "validate/validation.hpp"

namespace hetbench::validation {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

struct Output {
  std::string text;
  std::string trouble;  ///< Empty if the process ended by itself, with success.
};

Output capture(const std::vector<std::string>& command, std::chrono::nanoseconds limit) {
  const Process process(command);
  Output output;
  std::array<char, 4096> piece{};
  for (const auto deadline = Clock::now() + limit; Clock::now() < deadline && pending_interrupt() == 0;) {
    // Its children share the pipe, so the end of the process may come without the end of the file.
    const bool has_output = readable(process.output(), 100ms);
    const ssize_t got = has_output ? read(process.output(), piece.data(), piece.size()) : 0;
    if (got > 0) {
      output.text.append(piece.data(), got);
    } else if (readable(process.handle(), 100ms) && (has_output || !readable(process.output(), 0ms))) {
      if (!process.succeeded()) output.trouble = "the process " + process.how_it_ended();
      return output;
    }
  }
  output.trouble = fmt::format("hung: no end within {:g} s", std::chrono::duration<double>(limit).count());
  return output;
}

void judge(Case& one, const Output& output) {
  constexpr std::string_view mark = "verdict: ";
  const std::size_t at = output.text.rfind(mark);
  const std::string verdict = at == std::string::npos ? "" : output.text.substr(at + mark.size());
  one.detail = output.text.substr(0, at);
  if (!output.trouble.empty()) {
    if (verdict != "fail\n") one.detail += output.trouble + "\n";
  } else if (verdict == "pass\n") {
    one.verdict = Verdict::pass;
  } else if (verdict.starts_with("unsupported: ") || verdict.starts_with("not available: ")) {
    one.verdict = verdict.starts_with("unsupported") ? Verdict::unsupported : Verdict::not_available;
    one.detail = verdict.substr(verdict.find(':') + 2);
  } else {
    one.detail += "the process ended with no verdict\n";
  }
}

}  // namespace

std::vector<Case> list_cases(const std::string& program, const std::vector<std::string>& vias,
                             const std::vector<std::string>& memory_kinds) {
  std::vector<std::string> command{program, "--list"};
  for (const std::string& via : vias) command.push_back("--via=" + plain_name(via));
  for (const std::string& memory : memory_kinds) command.push_back("--memory=" + memory);
  const Output output = capture(command, 60s);
  if (!output.trouble.empty()) throw std::runtime_error("cannot list the conformance cases: " + output.trouble);
  std::vector<Case> cases;
  std::istringstream words(output.text);
  for (Case one; words >> one.name >> one.rule >> one.transport >> one.via >> one.memory >> one.tier;) {
    cases.push_back(one);
  }
  return cases;
}

void run_cases(const std::vector<Case*>& cases, const std::string& program, const std::vector<std::string>& options,
               unsigned jobs, std::chrono::nanoseconds limit, const std::function<void(const Case&)>& ended) {
  const bool show_progress = isatty(STDERR_FILENO) != 0;
  in_parallel(cases.size(), jobs, [&](std::size_t index) {
    if (pending_interrupt() != 0) return;
    if (show_progress) tell_user(fmt::format("\rcase {} of {}", index + 1, cases.size()));
    Case& one = *cases[index];
    std::vector<std::string> own{program, "--run=" + one.name};
    own.insert(own.end(), options.begin(), options.end());
    const auto begin = Clock::now();
    try {
      judge(one, capture(own, limit));
    } catch (const std::exception& error) {
      one.detail = error.what();
    }
    one.time = Clock::now() - begin;
    one.ended = pending_interrupt() == 0;
    if (ended) ended(one);
  });
  if (show_progress) tell_user("\r\033[K");
}

}  // namespace hetbench::validation
