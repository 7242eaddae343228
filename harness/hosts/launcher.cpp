#include "hosts/launcher.hpp"

#include <wordexp.h>

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "base/errors.hpp"

namespace hetbench {
namespace {

std::vector<std::string> words_of(const std::string& command) {
  wordexp_t expansion{};
  if (wordexp(command.c_str(), &expansion, WRDE_NOCMD) != 0) {
    throw UsageError(
        fmt::format("bad --launcher '{}'; give one command, with any | & ; < > ( ) {{ }} inside quotes", command));
  }
  std::vector<std::string> words(expansion.we_wordv, expansion.we_wordv + expansion.we_wordc);
  wordfree(&expansion);
  return words;
}

bool names_program(const std::string& word, std::initializer_list<std::string_view> programs) {
  return std::ranges::count(programs, std::filesystem::path(word).filename().string()) != 0;
}

/// They go after the user's own, since ssh takes the first value that it is given.
std::vector<std::string> options_for(const std::string& program, const std::string& host) {
  if (names_program(program, {"ssh"})) {
    // A worker that became the master of a shared connection would take the others with it when it ends.
    return {"-T",
            "-oControlMaster=no",
            "-oBatchMode=yes",
            "-oConnectTimeout=5",
            "-oServerAliveInterval=10",
            "-oLogLevel=ERROR",
            "--",
            host};
  }
  // The workers pin themselves, and those of all contenders are there at once.
  if (names_program(program, {"mpirun", "mpiexec"})) return {"-n", "1", "-host", host, "-bind-to", "none"};
  if (names_program(program, {"srun"})) {
    return {"--nodes=1", "--ntasks=1",      "--nodelist=" + host, "--overlap",
            "--whole",   "--cpu-bind=none", "--mpi=none",         "--quiet"};
  }
  return {};
}

}  // namespace

Remote reach(std::string launcher, const std::string& host) {
  constexpr std::string_view mark = "{host}";
  const bool whole = launcher.find(mark) != std::string::npos;
  for (std::size_t at = 0; (at = launcher.find(mark)) != std::string::npos;) launcher.replace(at, mark.size(), host);
  Remote remote{.host = host, .launcher = words_of(launcher)};
  if (!whole || remote.launcher.empty()) {
    const std::vector<std::string> options =
        remote.launcher.empty() ? remote.launcher : options_for(remote.launcher[0], host);
    if (options.empty()) {
      throw UsageError(
          fmt::format("bad --launcher '{}'; give ssh, mpirun, srun, or a command with {{host}} in it", launcher));
    }
    remote.launcher.insert(remote.launcher.end(), options.begin(), options.end());
  }
  remote.through_shell = !names_program(remote.launcher.front(), {"mpirun", "mpiexec", "srun"}) &&
                         std::ranges::any_of(remote.launcher, [&](const std::string& word) {
                           return word != host && names_program(word, {"ssh", "rsh", "dbclient", "adb"});
                         });
  return remote;
}

}  // namespace hetbench
