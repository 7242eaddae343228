// The suites, compiled once for every stack's cases with device memory.
#include "performance/devices/memory.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

/// A suite makes its stack from the site alone, so this is how the stack learns which one it stands for.
struct DeviceSite : Site {
  MakeStack make;
};

class OnDevice {
 public:
  explicit OnDevice(const Site& site) : stack_(static_cast<const DeviceSite&>(site).make(site)) {}

  class Connection {
   public:
    Connection(OnDevice& stack, const Layouts& layouts) : connection_(stack.stack_->open(layouts)) {}
    std::byte* outboxes() { return connection_->outboxes(); }
    std::byte* inboxes() { return connection_->inboxes(); }
    [[nodiscard]] bool lossy() const { return connection_->lossy(); }
    void start_send(std::size_t slot) { connection_->start_send(slot); }
    void wait_send(std::size_t slot) { connection_->wait_send(slot); }
    void post_recv(std::size_t slot) { connection_->post_recv(slot); }
    void wait_recv(std::size_t slot) { connection_->wait_recv(slot); }
    bool wait_recv_for(std::size_t slot, nanoseconds patience) { return connection_->wait_recv_for(slot, patience); }
    void describe(Outcome& outcome) { connection_->describe(outcome); }
    void store(std::size_t slot) { connection_->store(slot); }
    void load(std::size_t slot) { connection_->load(slot); }

   private:
    std::unique_ptr<AnyConnection> connection_;
  };

  class Window {
   public:
    Window(OnDevice& stack, const Exposure& exposure) : window_(stack.stack_->open(exposure)) {}
    std::byte* memory(std::size_t target) { return window_->memory(target); }
    void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
      window_->write(target, to, from, size);
    }
    void flush() { window_->flush(); }
    void read(std::size_t offset, std::size_t size) { window_->read(offset, size); }
    std::uint64_t fetch_add(std::size_t offset) { return window_->fetch_add(offset); }
    void meet() { window_->meet(); }
    void describe(Outcome& outcome) { window_->describe(outcome); }

   private:
    std::unique_ptr<AnyWindow> window_;
  };

 private:
  std::unique_ptr<AnyStack> stack_;
};

using DeviceSuites = SuiteList<Latency, Throughput, Jitter, Bidirectional, Write, Read, Atomic, Blocks, Overlap>;

}  // namespace

Outcome run_on_device(const Site& site, MakeStack make) {
  const std::vector<SuiteInfo> suites = DeviceSuites::infos();
  if (std::ranges::count(suites, site.slice.suite, &SuiteInfo::name) == 0) {
    throw Unsupported("the " + site.slice.suite + " suite takes only host or heap memory");
  }
  if (site.slice.touch) throw Unsupported("--touch takes only host or heap memory");
  const std::string warning = try_memory(site);
  Outcome outcome = DeviceSuites::run_named<OnDevice>(DeviceSite{site, make});
  if (!warning.empty()) outcome.warnings.push_back(warning);
  return outcome;
}

}  // namespace hetbench
