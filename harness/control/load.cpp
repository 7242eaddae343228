#include "control/load.hpp"

#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "results/format.hpp"

namespace hetbench {

Load::Load(const std::vector<std::string>& kinds, const std::vector<Placement>& places) {
  std::set<std::string> machines;
  for (const Placement& place : places) {
    if (kinds.empty() || !machines.insert(place.remote ? place.remote->machine : "").second) continue;
    std::vector<std::string> command = place.command;
    command.emplace_back("load");
    command.insert(command.end(), kinds.begin(), kinds.end());
    processes_.emplace_back(place.remote ? place.remote->command(command) : command,
                            place.remote ? Process::Kind::launcher : Process::Kind::program);
    names_.push_back(place.remote ? "the load on " + place.remote->host : "the load");
  }
  for (std::size_t at = 0; at < processes_.size(); ++at) {
    const Process& process = processes_[at];
    protocol::Reader reader;
    while (!reader.next()) {
      if (readable(process.output(), protocol::start_deadline) && reader.fill(process.output())) continue;
      throw UsageError(fmt::format("{} {}", names_[at], printable(process.how_it_ended())));
    }
  }
}

void Load::keep_alive() {
  if (std::chrono::steady_clock::now() < next_word_) return;
  next_word_ = std::chrono::steady_clock::now() + longest_silence / 10;
  for (const Process& process : processes_) protocol::send(process.input(), protocol::Hello{});
}

std::string Load::why_ended() const {
  for (std::size_t at = 0; at < processes_.size(); ++at) {
    if (readable(processes_[at].handle(), {})) return names_[at] + " " + printable(processes_[at].how_it_ended());
  }
  return {};
}

}  // namespace hetbench
