#include "os/error_log.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace hetbench {
namespace {

/// At each end. It is more than is ever shown, since the child may write on while its log is read.
constexpr off_t bytes_kept = 64 << 10;

struct OpenLogs {
  std::mutex mutex;
  std::set<int> descriptors;
  std::chrono::steady_clock::time_point next_trim;
};

OpenLogs& open_logs() {
  static OpenLogs logs;
  return logs;
}

off_t size_of(int file) {
  struct stat status{};
  return fstat(file, &status) == 0 ? status.st_size : 0;
}

std::string read_at(int file, off_t start, off_t most) {
  std::string text(most, ' ');
  text.resize(std::max<ssize_t>(0, pread(file, text.data(), text.size(), start)));
  return text;
}

}  // namespace

ErrorLog::ErrorLog() : file_(memfd_create("worker-errors", MFD_CLOEXEC), "memfd_create") {
  const std::scoped_lock lock(open_logs().mutex);
  open_logs().descriptors.insert(file_.get());
}

ErrorLog::~ErrorLog() {
  const std::scoped_lock lock(open_logs().mutex);
  open_logs().descriptors.erase(file_.get());
}

std::string ErrorLog::excerpt(off_t head, off_t tail) const {
  const off_t rest = std::max(head, size_of(file_.get()) - tail);
  return read_at(file_.get(), 0, head) + (head != 0 && rest > head ? " ... " : "") + read_at(file_.get(), rest, tail);
}

void trim_error_logs() {
  OpenLogs& logs = open_logs();
  const std::scoped_lock lock(logs.mutex);
  const auto now = std::chrono::steady_clock::now();
  if (now < logs.next_trim) return;
  logs.next_trim = now + trim_period;
  for (const int file : logs.descriptors) {
    const off_t middle = size_of(file) - 2 * bytes_kept;
    if (middle > 0) fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, bytes_kept, middle);
  }
}

}  // namespace hetbench
