// hetbench load: runs stress-ng until its controller has gone.
#include "control/load.hpp"

#include <poll.h>

#include <array>

#include <fmt/format.h>

#include "base/values.hpp"
#include "commands/machine_commands.hpp"
#include "machine/machine.hpp"
#include "os/child.hpp"

namespace hetbench {
namespace {

/// For the files of stress-ng.
struct Scratch {
  Scratch() {
    if (mkdtemp(path.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path);
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::string path = std::filesystem::temp_directory_path() / "hetbench-load-XXXXXX";
};

}  // namespace

int load_command(const std::vector<std::string>& kinds) {
  const Descriptor dismissal = divert_signals({SIGTERM, SIGHUP, SIGINT, SIGPIPE});
  prctl(PR_SET_PDEATHSIG, SIGCONT);  // It must outlive the controller, to clean up.
  set_priority({});                  // A load with an inherited real-time priority would take the machine.
  if (!is_on_path("stress-ng")) throw std::runtime_error("--load needs stress-ng on the PATH; install stress-ng");

  const Scratch scratch;
  std::vector<std::string> command{"stress-ng", "--quiet", "--timeout", "0", "--temp-path", scratch.path};
  for (const std::string& name : kinds) {
    const LoadKind& kind = choose("load", name, all_load_kinds);
    command.insert(command.end(), {std::string(kind.stressor), std::to_string(allowed_cpus().size())});
    command.insert(command.end(), kind.settings.begin(), kind.settings.end());
  }
  const Process stress(command);
  // That is time for it to refuse its options, or else to get going.
  if (!readable(stress.handle(), std::chrono::milliseconds(300))) protocol::send(STDOUT_FILENO, protocol::Ready{});
  std::array<pollfd, 3> watched{
      {{stress.handle(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}, {dismissal.get(), POLLIN, 0}}};
  const auto patience = static_cast<int>(std::chrono::milliseconds(Load::longest_silence).count());
  for (protocol::Reader controller; poll(watched.data(), watched.size(), patience) > 0; controller.next()) {
    if (watched[0].revents != 0 || watched[2].revents != 0 || !controller.fill(STDIN_FILENO)) break;
  }
  if (watched[0].revents != 0) throw std::runtime_error("stress-ng " + stress.how_it_ended());
  // Its own orderly end can take longer than the controller waits, which would leave the scratch folder behind.
  kill_by_handle(stress.handle());
  return exit_success;
}

}  // namespace hetbench
