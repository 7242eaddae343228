#include "hosts/survey.hpp"

#include <fcntl.h>

#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "os/interrupts.hpp"
#include "os/process.hpp"

namespace hetbench {
namespace {

constexpr std::chrono::seconds patience(10);

/// False if nothing came in time.
bool await(int descriptor, short events, std::chrono::steady_clock::time_point deadline) {
  std::vector<pollfd> watched{{descriptor, events, 0}};
  return await_any(watched, deadline);
}

[[noreturn]] void give_up(const Remote& remote, const Process& launcher, bool silent, std::string_view advice = {}) {
  const std::string words = launcher.how_it_ended();
  if (!silent) throw std::runtime_error(fmt::format("{} {}{}", remote.launcher.front(), words, advice));
  const std::size_t colon = words.find(':');
  throw std::runtime_error(fmt::format("{} did not answer in {} s; it may be unreachable, or asking for a password{}",
                                       remote.launcher.front(), patience.count(),
                                       colon == std::string::npos ? "" : words.substr(colon)));
}

template <class Kind>
Kind hear(const Remote& remote, const Process& launcher, std::string_view advice) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (protocol::Reader reader;;) {
    if (auto message = reader.next()) {
      if (auto* wanted = std::get_if<Kind>(&*message)) return std::move(*wanted);
    } else if (!await(launcher.output(), POLLIN, deadline)) {
      give_up(remote, launcher, true);
    } else if (!reader.fill(launcher.output())) {
      // ssh keeps 255 for failures of its own.
      give_up(remote, launcher, false, launcher.how_it_ended().starts_with("ended with status 255") ? "" : advice);
    }
  }
}

// It is unpacked aside and then renamed, since hosts may share their home folder.
constexpr const char* install_script =
    R"(set -e; to=${XDG_CACHE_HOME:-${HOME:?}/.cache}/hetbench/$1; mkdir -p "${to%/*}"; aside=$(mktemp -d "$to.XXXXXX"); )"
    R"(trap 'rm -rf "$aside"' EXIT; head -c "$2" | tar -xzf - -C "$aside"; )"
    R"sh(own=$(uname -m); made=$(cat "$aside"/*/architecture 2>/dev/null || echo "$own"); [ "$made" = "$own" ] || )sh"
    R"({ echo "the bundle is for $made, and this host is $own; add a --bundle from ci/bundle --arch $own" >&2; exit 65; }; )"
    R"([ -d "$to" ] || mv -T "$aside"/* "$to" || [ -d "$to" ]; "$to/bin/hetbench" host)";

constexpr std::string_view ended_for_architecture = "ended with status 65";

void send_bundle(const Remote& remote, const Process& launcher, std::string_view rest) {
  fcntl(launcher.input(), F_SETFL, O_NONBLOCK);
  while (!rest.empty()) {
    if (!await(launcher.input(), POLLOUT, std::chrono::steady_clock::now() + patience)) give_up(remote, launcher, true);
    const ssize_t written = write(launcher.input(), rest.data(), rest.size());
    if (written < 0 && errno != EAGAIN) give_up(remote, launcher, false);
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

}  // namespace

protocol::Survey survey(const Remote& remote, const std::string& program) {
  const Process launcher(remote.command({program, "host"}), Process::Kind::launcher);
  auto answer = hear<protocol::Survey>(
      remote, launcher,
      fmt::format(" (if {} is missing there, or of another release or architecture, see --remote-path and --bundle)",
                  program));
  if (answer.version != protocol::version || answer.cpus.empty()) {
    throw std::runtime_error(
        fmt::format("its hetbench speaks protocol {}, and this one {}; see --remote-path and --bundle", answer.version,
                    protocol::version));
  }
  return answer;
}

std::string read_bundle(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string start(2, '\0');
  if (!file.read(start.data(), 2) || start != "\x1f\x8b") {
    throw UsageError(fmt::format("--bundle '{}' is not a .tar.gz that can be read; ci/bundle makes one", path));
  }
  return start + (std::ostringstream() << file.rdbuf()).str();
}

std::string install(const Remote& remote, const std::vector<std::string>& bundles) {
  for (auto bundle = bundles.begin();; ++bundle) {
    const std::string name = fmt::format("{:016x}", std::hash<std::string>()(*bundle));
    const Process launcher(remote.command({"sh", "-c", install_script, "sh", name, std::to_string(bundle->size())}),
                           Process::Kind::launcher);
    send_bundle(remote, launcher, *bundle);
    try {
      return hear<protocol::Survey>(remote, launcher, " (while unpacking and trying the bundle)").program;
    } catch (const std::runtime_error&) {
      if (bundle + 1 == bundles.end() || !launcher.how_it_ended().starts_with(ended_for_architecture)) throw;
    }
  }
}

}  // namespace hetbench
