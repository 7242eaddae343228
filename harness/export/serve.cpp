#include <prometheus/exposer.h>
#include <sys/stat.h>

#include <csignal>
#include <utility>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "export/network.hpp"
#include "results/headline.hpp"

namespace hetbench::metrics {
namespace {

namespace fs = std::filesystem;

/// Changes whenever a file is written, replaced, or made readable.
using Version = std::tuple<ino_t, off_t, std::time_t, long>;

Version version_of(const fs::path& file) {
  struct stat status{};
  stat(file.c_str(), &status);
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

/// Looks at the folder at each scrape, and reads only what has changed. That also works on network file systems, which
/// send no notifications.
class Folder : public prometheus::Collectable {
 public:
  explicit Folder(fs::path path) : path_(std::move(path)) { refresh(); }

  [[nodiscard]] Families Collect() const override {
    const std::scoped_lock lock(mutex_);
    try {
      refresh();
      listing_error_.clear();
      return families_;
    } catch (const std::exception& error) {
      if (std::exchange(listing_error_, error.what()) != error.what()) {
        fmt::print(stderr, "hetbench: {}\n", error.what());
      }
      return families_of({folder_topic(0, 1)});
    }
  }

 private:
  struct File {
    Version version;
    std::optional<StoredRun> run{};  ///< Absent if it could not be read.
  };

  static File read(const fs::path& path, const Version& version) {
    try {
      File file{version, read_run(path)};
      // Histograms are most of a run's memory, and only the ranking of tails needs them.
      for (Case& one : file.run->results.cases) {
        if (!lateness_of(one)) one.histogram = Samples();
      }
      return file;
    } catch (const UsageError& error) {
      fmt::print(stderr, "hetbench: left out {}\n", error.what());
      return {version};
    }
  }

  void refresh() const {
    const std::vector<fs::path> present = results_files_in(path_);
    const auto gone = [&](const auto& known) { return !std::ranges::binary_search(present, known.first); };
    bool changed = std::erase_if(files_, gone) != 0 || families_.empty();
    for (const fs::path& path : present) {
      const Version version = version_of(path);
      if (files_.contains(path) && files_.at(path).version == version) continue;
      files_[path] = read(path, version);
      changed = true;
    }
    if (!changed) return;

    std::vector<const StoredRun*> runs;
    for (const auto& [path, file] : files_) {
      if (file.run) runs.push_back(&*file.run);
    }
    std::ranges::sort(runs, [](const StoredRun* one, const StoredRun* other) { return is_older(*one, *other); });
    std::vector<Topic> topics = newest_topics(runs);
    topics.push_back(folder_topic(runs.size(), files_.size() - runs.size()));
    families_ = families_of(topics);
  }

  fs::path path_;
  mutable std::mutex mutex_;
  mutable std::map<fs::path, File> files_;
  mutable Families families_;
  mutable std::string listing_error_;
};

std::unique_ptr<prometheus::Exposer> listen_on(const std::string& address) {
  try {
    return std::make_unique<prometheus::Exposer>(address);
  } catch (const std::runtime_error&) {
    // The web server says only that it has no context.
    throw UsageError(fmt::format(
        "cannot listen on {}: the port is in use or not allowed, or the address is not this host's", address));
  }
}

}  // namespace

void serve(const fs::path& folder, const std::string& address) {
  const auto content = std::make_shared<Folder>(folder);
  // Blocked before the server starts its threads, which inherit that.
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGINT);
  sigaddset(&endings, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);

  const auto exposer = listen_on(address);
  exposer->RegisterCollectable(content);
  fmt::print(stderr, "Serving {} at http://{}:{}/metrics\n", folder.string(), address.substr(0, address.rfind(':')),
             exposer->GetListeningPorts().at(0));
  int signal = 0;
  sigwait(&endings, &signal);
}

}  // namespace hetbench::metrics
