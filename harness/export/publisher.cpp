#include "export/publisher.hpp"

#include <sys/mman.h>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/values.hpp"
#include "os/process.hpp"

namespace hetbench {

std::vector<std::string> metrics_command(const std::vector<std::string>& arguments) {
  std::vector<std::string> command{own_executable().replace_filename("hetbench-metrics")};
  if (access(command[0].c_str(), X_OK) != 0) {
    throw UsageError(fmt::format("{} is missing; install prometheus-cpp-dev and build again", command[0]));
  }
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string pushgateway_url(std::string_view text) {
  std::string url(trim(text));
  if (url.find('@') != std::string::npos) {
    throw UsageError(
        "--push takes no password, which the results would record with the command line; set "
        "HETBENCH_PUSH_USER and HETBENCH_PUSH_PASSWORD");
  }
  if (url.find("://") == std::string::npos) url = "http://" + url;
  const std::size_t host = url.find("://") + 3;
  const std::string scheme = plain_name(url.substr(0, host));
  if ((scheme != "http://" && scheme != "https://") || url.find_first_of("/:", host) == host || url.size() == host ||
      url.find_first_of(" \t\r\n?#") != std::string::npos || url.find("/metrics/job", host) != std::string::npos) {
    throw UsageError(fmt::format("bad --push '{}'; give the Pushgateway's root, as in http://127.0.0.1:9091", text));
  }
  for (const std::string_view ending : {"/", "/metrics"}) {
    if (url.substr(host).ends_with(ending)) url.resize(url.size() - ending.size());
  }
  return url;
}

Publisher::Publisher(std::string_view url) : command_(metrics_command({"push", pushgateway_url(url)})) {}

void Publisher::push_interim(const Results& results) {
  try {
    if (!failed_) push_final(results);
  } catch (const std::runtime_error& error) {
    failed_ = true;
    tell_user(fmt::format("\nhetbench: {}. The run goes on, and will try again at its end.\n", error.what()));
  }
}

void Publisher::push_final(const Results& results) const {
  const Descriptor file(memfd_create("results", MFD_CLOEXEC), "memfd_create");
  const std::string text = to_json(results);
  for (std::string_view rest = text; !rest.empty();) {
    rest.remove_prefix(checked(write(file.get(), rest.data(), rest.size()), "write"));
  }
  std::vector<std::string> command = command_;
  command.push_back(fmt::format("/proc/{}/fd/{}", getpid(), file.get()));
  // It gives up on a silent Pushgateway by itself, and much sooner.
  const Process sender(command);
  if (!readable(sender.handle(), std::chrono::minutes(5))) throw std::runtime_error("the push did not end");
  if (sender.succeeded()) return;
  const std::string words = sender.how_it_ended();
  constexpr std::string_view prefix = "hetbench: ";
  const std::size_t message = words.find(prefix);
  throw std::runtime_error(message == std::string::npos ? "the push " + words : words.substr(message + prefix.size()));
}

}  // namespace hetbench
