#include "control/load.hpp"

#include <set>

#include "base/errors.hpp"

namespace hetbench {

Load::Load(const std::vector<std::string>& kinds, const std::vector<Placement>& places) {
  std::set<std::string> machines;
  for (const Placement& place : places) {
    if (kinds.empty() || !machines.insert(place.remote ? place.remote->machine : "").second) continue;
    std::vector<std::string> command = place.command;
    command.emplace_back("load");
    command.insert(command.end(), kinds.begin(), kinds.end());
    loads_.emplace_back(place, command, place.remote ? "the load on " + place.remote->host : "the load");
  }
  for (PlacedProcess& load : loads_) {
    const int output = load.process.output();
    while (!load.reader.next()) {
      if (!readable(output, protocol::start_deadline) || !load.reader.fill(output))
        throw UsageError(load.how_it_ended());
    }
  }
}

void Load::keep_alive() {
  if (std::chrono::steady_clock::now() < next_keep_alive_) return;
  next_keep_alive_ = std::chrono::steady_clock::now() + longest_silence / 10;
  for (const PlacedProcess& load : loads_) protocol::send(load.process.input(), protocol::Hello{});
}

std::string Load::why_ended() const {
  for (const PlacedProcess& load : loads_) {
    if (readable(load.process.handle(), {})) return load.how_it_ended();
  }
  return {};
}

}  // namespace hetbench
