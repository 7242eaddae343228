// hetbench-metrics: all that needs Prometheus-cpp. It is a program apart so that hetbench, which is started for every
// worker, does not have to load libcurl and a web server. hetbench checks the arguments, and runs it as one of:
//
//   hetbench-metrics prometheus|openmetrics OUT PATH...
//   hetbench-metrics push URL PATH...
//   hetbench-metrics serve ADDRESS FOLDER
#include <fmt/format.h>

#include "base/errors.hpp"
#include "export/network.hpp"

namespace hetbench::metrics {
namespace {

void dispatch(const std::vector<std::string>& words) {
  if (words.size() < 2) throw UsageError("this program is run by hetbench export, serve and run --push");
  const std::string& action = words[0];
  const std::string& destination = words[1];
  if (action == "serve") return serve(words.at(2), destination);

  const Archive archive = read_archive({words.begin() + 2, words.end()});
  const std::vector<const StoredRun*> runs = pointers_to(archive.runs);
  if (action == "push") return push(destination, newest_topics(runs));

  const std::string text = action == "openmetrics" ? to_openmetrics(runs) : to_prometheus(newest_topics(runs));
  if (destination != "-") return write_atomically(destination, text);
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "standard output");
  }
}

}  // namespace
}  // namespace hetbench::metrics

int main(int argc, char** argv) {
  try {
    hetbench::metrics::dispatch({argv + 1, argv + argc});
    return hetbench::exit_success;
  } catch (const std::exception& error) {
    fmt::print(stderr, "hetbench: {}\n", error.what());
    const bool usage = dynamic_cast<const hetbench::UsageError*>(&error) != nullptr;
    // A push that hangs may still be inside libcurl, which must not be torn down under it.
    std::_Exit(usage ? hetbench::exit_usage : hetbench::exit_failure);
  }
}
