// hetbench cases: the other end of `validation::run_cases_across`.
#include "base/errors.hpp"
#include "commands/machine_commands.hpp"
#include "os/hangup.hpp"
#include "os/process.hpp"
#include "validate/across.hpp"
#include "worker/peers.hpp"

namespace hetbench {

int cases_command() {
  exit_on_hangup();
  Controller controller(own_output());
  const auto listen = [&] { return std::get<protocol::Exchange>(controller.listen()).values; };
  const std::vector<std::string> settings = listen();
  const std::vector<std::string> options = listen();
  std::vector<validation::Case> cases;
  for (const std::string& name : listen()) cases.push_back({.name = name});
  std::vector<validation::Case*> all;
  all.reserve(cases.size());
  for (validation::Case& one : cases) all.push_back(&one);
  if (!settings.at(0).empty()) setenv("HETCOMM_CONFORMANCE_HOSTS", settings[0].c_str(), 1);
  validation::run_cases(all, validation::suite_beside(own_executable()), options,
                        static_cast<unsigned>(std::stoul(settings.at(1))), nanoseconds(std::stoll(settings.at(2))),
                        [&](const validation::Case& one) {
                          controller.tell(protocol::Exchange{{std::to_string(&one - cases.data()),
                                                              std::to_string(static_cast<int>(one.verdict)),
                                                              std::to_string(one.time.count()), one.detail}});
                        });
  return exit_success;
}

}  // namespace hetbench
