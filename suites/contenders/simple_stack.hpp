// For stacks whose sends may wait, and that have no receives to post.
#pragma once

#include "contenders/posix.hpp"
#include "performance/suites.hpp"

namespace hetbench {

/// The part of a connection that all of them share.
class SimpleConnection {
 public:
  SimpleConnection(const Site& site, const Layouts& layouts)
      : site_(site), layouts_(layouts), out_(allocate(layouts.out)), in_(allocate(layouts.in)) {}

  std::byte* outboxes() { return out_.get(); }
  std::byte* inboxes() { return in_.get(); }
  [[nodiscard]] bool lossy() const { return site_.transport.starts_with("udp"); }
  void wait_send(std::size_t /*slot*/) {}
  void post_recv(std::size_t /*slot*/) {}
  void describe(Outcome& outcome) const { outcome.transport = site_.transport; }

 protected:
  [[nodiscard]] const Site& site() const { return site_; }
  [[nodiscard]] Bytes outbox(std::size_t slot) const {
    return {out_.get() + slot * layouts_.out.stride(), layouts_.out.size};
  }
  [[nodiscard]] Bytes inbox(std::size_t slot) const {
    return {in_.get() + slot * layouts_.in.stride(), layouts_.in.size};
  }

 private:
  [[nodiscard]] Allocation allocate(const Layout& layout) const {
    return site_.slice.memory == "heap" ? heap_memory(layout.bytes()) : private_memory(layout.bytes());
  }

  const Site& site_;
  Layouts layouts_;
  Allocation out_, in_;
};

/// In the other suites, both sides may send at once, and would then wait for each other.
template <class Stack>
Outcome run_simply(const Site& site) {
  if (site.slice.uses_device()) throw Unsupported("it takes only host memory");
  if (site.slice.suite == Latency::info().name) return Latency::run<Stack>(site);
  if (site.slice.suite == Throughput::info().name) return Throughput::run<Stack>(site);
  throw Unsupported("it is only for latency and throughput");
}

}  // namespace hetbench
