#include "control/user_workers.hpp"

#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "contenders/catalog.hpp"
#include "os/process.hpp"
#include "results/format.hpp"

namespace hetbench {
namespace {

constexpr std::size_t most_contenders = 64, longest_name = 48, longest_text = 200;
constexpr std::chrono::seconds patience(10);

/// The program did not say what it offers.
class NoWorker : public UsageError {
 public:
  using UsageError::UsageError;
};

std::string shown(const std::string& text) { return printable(text.substr(0, longest_text)); }

void require_executable(const std::string& subject, const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) throw NoWorker(subject + ": no such file");
  if (access(path.c_str(), X_OK) != 0 || !std::filesystem::is_regular_file(path, ignored)) {
    throw NoWorker(subject + " is not an executable file; give the program that hetbench_add_contender built");
  }
}

/// Passes over whatever else the program prints, as a library's banner.
protocol::Offers ask(const std::string& subject, const std::string& path, const std::optional<Remote>& host) {
  if (!host) require_executable(subject, path);
  const std::vector<std::string> words{path, "--version"};
  const Process process(host ? host->command(words) : words, host ? Process::Kind::launcher : Process::Kind::program);
  const auto end = std::chrono::steady_clock::now() + patience;
  std::string ending = fmt::format("did not answer in {} s", patience.count());
  try {
    for (protocol::Reader reader;;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - std::chrono::steady_clock::now());
      if (left.count() <= 0 || !readable(process.output(), left)) break;
      if (!reader.fill(process.output())) {
        readable(process.handle(), std::chrono::milliseconds(500));
        ending = process.succeeded() ? "offered no contenders" : process.how_it_ended();
        break;
      }
      if (auto message = reader.next()) return std::get<protocol::Offers>(*message);
    }
  } catch (const std::exception& error) {
    ending = fmt::format("gave a malformed answer ({})", error.what());
  }
  throw NoWorker(
      fmt::format("{} is not a worker that hetbench_add_contender built, or cannot start: with --version, it {}",
                  subject, printable(ending)));
}

void check_offers(const std::string& subject, const protocol::Offers& offers) {
  if (offers.version != protocol::version) {
    throw UsageError(fmt::format("{} was built with hetbench {}, which speaks protocol {} and not {}; build it again",
                                 subject, shown(offers.release), offers.version, protocol::version));
  }
  if (offers.contenders.empty() || offers.contenders.size() > most_contenders) {
    throw UsageError(fmt::format("{} offers {} contenders; give it from 1 to {}", subject, offers.contenders.size(),
                                 most_contenders));
  }
  std::set<std::string> names;
  for (const protocol::Offered& one : offers.contenders) {
    std::string reason = why_bad_name(one.name);
    if (!names.insert(one.name).second) reason = "it does so twice";
    if (one.baseline == one.name) reason = "a contender cannot be its own baseline";
    if (!reason.empty()) throw UsageError(fmt::format("{} offers '{}', but {}", subject, shown(one.name), reason));
  }
}

const Contender* find_contender(std::string_view name) {
  const auto found = std::ranges::find(all_contenders(), name, &Contender::name);
  return found == all_contenders().end() ? nullptr : &*found;
}

void add(const protocol::Offered& one, const std::string& program, const std::string& warning) {
  add_fabric_contenders(one.baseline);
  add_user_contender({.name = one.name,
                      .summary = shown(one.summary),
                      .crosses_hosts = one.crosses_hosts,
                      .unreliable = one.unreliable,
                      .baseline = one.baseline,
                      .program = program,
                      .warning = warning});
}

}  // namespace

std::string UserWorker::release_warning() const {
  if (offers.release == protocol::release) return {};
  return fmt::format("the worker was built with hetbench {} and not {}, so its timed loops may differ; build it again",
                     shown(offers.release), protocol::release);
}

std::string why_bad_name(std::string_view name) {
  const auto is_word = [](std::string_view part) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789", signs = "_.+-";
    const auto is_allowed = [&](char one) {
      return letters.find(one) != letters.npos || signs.find(one) != signs.npos;
    };
    return !part.empty() && letters.find(part.front()) != letters.npos && std::ranges::all_of(part, is_allowed);
  };
  const std::size_t slash = name.find('/');
  if (slash == name.npos || name.size() > longest_name || !is_word(name.substr(0, slash)) ||
      !is_word(name.substr(slash + 1))) {
    return fmt::format("a name is stack/transport, as in mine/tcp, of up to {} lower-case letters, digits and _.+-",
                       longest_name);
  }
  const std::string_view stack = name.substr(0, slash + 1);
  const auto has_stack = [&](const Contender& one) { return !one.is_users && one.name.starts_with(stack); };
  // The stack `user` is that of the cases which are users' own programs.
  if (stack == "user/" || std::ranges::any_of(all_contenders(), has_stack)) {
    return fmt::format("the stack '{}' is hetbench's own; call it my-{}", name.substr(0, slash), name);
  }
  return {};
}

UserWorker open_worker(std::string_view option, const std::string& path, const std::optional<Remote>& host) {
  const std::string subject = fmt::format("{} '{}'{}", option, printable(path), host ? " on " + host->host : "");
  if (path.empty()) throw NoWorker(subject + ": no such file");
  UserWorker worker{std::filesystem::absolute(path)};
  worker.offers = ask(subject, worker.path, host);
  check_offers(subject, worker.offers);
  return worker;
}

std::optional<UserWorker> open_if_worker(std::string_view option, const std::string& path,
                                         const std::optional<Remote>& host) {
  try {
    return open_worker(option, path, host);
  } catch (const NoWorker&) {
    return std::nullopt;
  }
}

void add_contenders(const UserWorker& worker) {
  for (const protocol::Offered& one : worker.offers.contenders) {
    const Contender* const known = find_contender(one.name);
    if (known == nullptr) {
      add(one, worker.path, worker.release_warning());
    } else if (std::filesystem::path(known->home.program).lexically_normal() !=
               std::filesystem::path(worker.path).lexically_normal()) {
      throw UsageError(printable(fmt::format(
          "both {0} and {1} offer {2}; rename one, or compare them with: hetbench gate --baseline {0} --candidate {1}",
          known->home.program, worker.path, one.name)));
    }
  }
}

void add_compared_contenders(const UserWorker& baseline, const UserWorker& candidate) {
  for (const UserWorker* worker : {&candidate, &baseline}) {
    for (const protocol::Offered& one : worker->offers.contenders) {
      if (find_contender(one.name) == nullptr) add(one, "", "");
    }
  }
}

}  // namespace hetbench
