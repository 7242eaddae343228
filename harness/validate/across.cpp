// One launch on each host serves all cases, since a launcher may take a second.
#include "validate/across.hpp"

#include <fmt/format.h>

#include "os/interrupts.hpp"
#include "os/process.hpp"

namespace hetbench::validation {
namespace {

using namespace std::chrono_literals;

[[noreturn]] void lose(const Host& host, const Process& launcher) {
  throw std::runtime_error(fmt::format("lost host {}: {} {}", host.remote.host, host.remote.launcher.front(),
                                       readable(launcher.handle(), 1s) ? launcher.how_it_ended() : "did not answer"));
}

std::string port_of(const Host& far, const Process& stand_by) {
  const std::string secret = far.remote.secret + '\n';
  checked(write(stand_by.input(), secret.data(), secret.size()), "write");
  constexpr std::string_view mark = "port: ";
  std::string heard;
  while (!heard.ends_with('\n') || heard.find(mark) == std::string::npos) {
    char letter = 0;
    if (!readable(stand_by.output(), 15s) || read(stand_by.output(), &letter, 1) != 1) lose(far, stand_by);
    heard += letter;
  }
  return std::to_string(std::stoi(heard.substr(heard.rfind(mark) + mark.size())));
}

}  // namespace

std::string suite_beside(const std::string& hetbench) {
  return std::filesystem::path(hetbench).replace_filename("hetcomm-conformance");
}

bool crosses_hosts(const Case& one) {
  // The IPv6 rows have ::1 for an address; with an IPv6 --interface, the plain ones use that.
  return one.transport == "tcp" || one.transport == "tls" || one.transport == "udp" ||
         one.transport.starts_with("verbs") || (one.transport.starts_with("ofi") && one.transport != "ofi-shm");
}

void run_cases_across(const Host& near, const Host& far, const std::vector<Case*>& cases,
                      const std::vector<std::string>& options, unsigned jobs, std::chrono::nanoseconds limit) {
  if (cases.empty() || pending_interrupt() != 0) return;
  std::optional<Process> stand_by;
  std::string hosts;
  if (&near != &far) {
    stand_by.emplace(far.remote.command({suite_beside(far.survey.program), "--stand-by=" + far.remote.address}),
                     Process::Kind::launcher);
    hosts =
        fmt::format("{} {} {} {}", near.remote.address, far.remote.address, port_of(far, *stand_by), far.remote.secret);
  }
  const Process runner(near.remote.command({near.program, "cases"}), Process::Kind::launcher);
  protocol::Exchange names;
  for (const Case* one : cases) names.values.push_back(one->name);
  for (const protocol::Exchange& order :
       {{{hosts, std::to_string(jobs), std::to_string(limit.count())}}, protocol::Exchange{options}, names}) {
    protocol::send(runner.input(), order);
  }
  protocol::Reader reader;
  auto heard_at = std::chrono::steady_clock::now();
  for (std::size_t left = cases.size(); left != 0 && pending_interrupt() == 0;) {
    const auto message = reader.next();
    if (!message) {
      const bool silent = !readable(runner.output(), 200ms);
      if (silent ? std::chrono::steady_clock::now() > heard_at + limit + 30s : !reader.fill(runner.output())) {
        lose(near, runner);
      }
      continue;
    }
    heard_at = std::chrono::steady_clock::now();
    const std::vector<std::string>& answer = std::get<protocol::Exchange>(*message).values;
    Case& one = *cases.at(std::stoul(answer.at(0)));
    one.verdict = static_cast<Verdict>(std::stoi(answer.at(1)));
    one.time = std::chrono::duration<double>(std::stod(answer.at(2)));
    one.detail = answer.at(3);
    one.ended = true;
    --left;
  }
}

}  // namespace hetbench::validation
