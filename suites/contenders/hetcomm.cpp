// hetcomm/*: the library, through its public API alone.
#include <hetcomm/hetcomm.hpp>

#include "contenders/adapter.hpp"
#include "contenders/fabric_choice.hpp"
#include "contenders/hetcomm_topics.hpp"
#include "contenders/posix.hpp"
#include "contenders/rdma_device.hpp"
#include "performance/devices/memory.hpp"
#include "performance/suites.hpp"

namespace hetbench {
namespace {

using hetcomm::forever;
using hetcomm::Status;

bool is_verbs(const Place& place) { return place.transport.starts_with("verbs"); }

/// Each rank adds its own device to the listener's host and port.
std::string verbs_address(const Place& place, const std::string& listener, std::size_t message_size) {
  const RdmaDevice& device = RdmaDevice::for_verbs(place);
  const std::size_t start = listener.find("://");
  std::string address = "verbs" + listener.substr(start, listener.find('?') - start) + "?mode=" +
                        (place.transport == "verbs" ? "rc" : place.transport.substr(place.transport.size() - 2)) +
                        "&device=" + device.name;
  // UC has a slot of the longest size for each receive, so that size is kept within reason.
  if (place.transport == "verbs-uc") {
    address += "&message=" + std::to_string(std::clamp<std::size_t>(message_size, 8, 64 << 10));
  }
  for (const auto& [name, value] : {std::pair("&port=", device.port),
                                    {"&gid=", device.gid},
                                    {"&sl=", device.service_level},
                                    {"&tclass=", device.traffic_class},
                                    {"&pkey=", device.partition_key}}) {
    if (value) address += name + std::to_string(*value);
  }
  return address;
}

/// Memory of the kind that the slice asks for.
struct Storage {
  Storage(const Site& site, std::size_t size, bool is_control = false) {
    if (site.slice.memory == "heap") {
      heap = heap_memory(size);
      buffer = hetcomm::Buffer::wrap({heap.get(), size});
    } else {
      buffer = is_control ? hetcomm::Buffer::allocate(size) : allocate_for(site.slice, site.rank, size);
      if (is_on_device()) heap = private_memory(size);
    }
  }
  [[nodiscard]] bool is_on_device() const { return buffer.bytes().empty(); }
  /// For device memory, the host memory that stands for it.
  [[nodiscard]] std::byte* data() const { return heap ? heap.get() : buffer.bytes().data(); }

  void store(std::size_t offset, std::size_t size) const {
    if (is_on_device()) copy_or_throw(buffer.block(offset, size), Bytes(data() + offset, size));
  }
  void load(std::size_t offset, std::size_t size) const {
    if (is_on_device()) copy_or_throw(Bytes(data() + offset, size), buffer.block(offset, size));
  }

  Allocation heap;
  hetcomm::Buffer buffer;
};

/// Empty unless the transport is over libfabric.
std::string fabric_address(const Place& place, const std::string& listener = {}) {
  const auto text = FabricChoice::in_transport(place.transport);
  if (!text) return {};
  const auto [provider, domain] = FabricChoice(*text, place);
  const std::string meeting = listener.empty() ? "ofi://" + any_port_on(place) : listener.substr(0, listener.find('?'));
  return meeting + "?provider=" + provider + (domain.empty() ? "" : "&domain=" + domain);
}

void describe_path(const Place& place, const hetcomm::Endpoint& endpoint, Outcome& outcome) {
  outcome.transport = endpoint.capabilities().transport;
  if (outcome.transport.starts_with("verbs")) describe_open_adapters(place, outcome);
  if (outcome.transport == "tcp") describe_tcp(place, place.interface, outcome);
  const auto text = FabricChoice::in_transport(place.transport);
  if (!text) return;
  outcome.transport += " over " + std::string(*text);
  FabricChoice(*text, place).describe(place, outcome);
}

std::string on_own_device(const Site& site, const std::string& address) {
  if (std::string own = fabric_address(site, address); !own.empty()) return own;
  return is_verbs(site) ? verbs_address(site, address, site.slice.size) : address;
}

std::string listening_address(const Site& site) {
  const std::string fabric = fabric_address(site);
  return on_own_device(site, fabric.empty() ? plain_address(site, site.transport) : fabric);
}

class Hetcomm {
 public:
  class Connection;
  class PolledConnection;
  class Window;
  class DeviceConnection;
  class DeviceWindow;

  struct Publisher : HetcommPublisher {
    explicit Publisher(const Topic& topic) : HetcommPublisher(topic, listening_address(topic.site)) {}
  };
  struct Subscriber : HetcommSubscriber {
    Subscriber(const Topic& topic, const std::string& address)
        : HetcommSubscriber(topic, on_own_device(topic.site, address)) {}
  };

  explicit Hetcomm(const Site& site) : site_(site), options_(options_for(site)) {
    if (site.rank == 0) listener_.emplace(listening_address(site), options_);
    address_ = on_own_device(site, site.peers.exchange(listener_ ? listener_->address() : "").front());
  }

  void require_connections() const {}
  void require_survival() const {
    if (site_.shares_process) throw Unsupported("a thread cannot be killed alone");
    if (site_.transport.starts_with("ofi")) throw Unsupported("libfabric does not work on both sides of a fork");
  }

 private:
  hetcomm::Endpoint join() {
    return listener_ ? listener_->accept(setup_timeout) : hetcomm::connect(address_, options_, setup_timeout);
  }

  const Site& site_;
  hetcomm::Options options_;
  std::optional<hetcomm::Listener> listener_;
  std::string address_;
};

/// A persistent request for each slot.
class Hetcomm::Connection {
 public:
  Connection(Hetcomm& stack, const Layouts& layouts)
      : site_(stack.site_),
        out_(site_, layouts.out.bytes(), layouts.out.is_control),
        in_(site_, layouts.in.bytes(), layouts.in.is_control),
        endpoint_(stack.join()),
        in_size_(layouts.in.size),
        lossy_(endpoint_.capabilities().delivery == hetcomm::Delivery::unreliable) {
    require_room(endpoint_, layouts);
    for (std::size_t slot = 0; slot < layouts.out.slots; ++slot) {
      sends_.push_back(endpoint_.prepare_send(blocks_of(out_, layouts.out, slot)));
      own_blocks_.push_back(out_.buffer.block(slot * layouts.out.stride(), layouts.out.size));
    }
    for (std::size_t slot = 0; slot < layouts.in.slots; ++slot) {
      receives_.push_back(endpoint_.prepare_recv(blocks_of(in_, layouts.in, slot)));
    }
  }

  std::byte* outboxes() { return out_.data(); }
  std::byte* inboxes() { return in_.data(); }
  [[nodiscard]] bool lossy() const { return lossy_; }

  [[gnu::always_inline]] void start_send(std::size_t slot) { expect_ok(sends_[slot].start()); }
  [[gnu::always_inline]] void wait_send(std::size_t slot) { sent(sends_[slot].wait(forever)); }

  Bytes claim(std::size_t slot) {
    claimed_ = endpoint_.claim(own_blocks_[slot]);
    return claimed_.bytes();
  }
  void send_claimed() { sent(endpoint_.send(claimed_, forever)); }

  [[gnu::always_inline]] void post_recv(std::size_t slot) { expect_ok(receives_[slot].start()); }
  [[gnu::always_inline]] void wait_recv(std::size_t slot) { received(receives_[slot].wait(forever)); }
  bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    const hetcomm::Result result = receives_[slot].wait(limit);
    if (!has_come(slot, result)) return false;
    received(result);
    return true;
  }

  void describe(Outcome& outcome) const {
    describe_path(site_, endpoint_, outcome);
    if (route_ != hetcomm::Route::none) outcome.route = to_string(route_);
  }

 private:
  friend class DeviceConnection;
  friend class PolledConnection;

  static std::vector<hetcomm::Block> blocks_of(const Storage& storage, const Layout& layout, std::size_t slot) {
    std::vector<hetcomm::Block> blocks;
    for (std::size_t block = 0; block < layout.blocks; ++block) {
      const auto [offset, size] = layout.piece(block);
      blocks.push_back(storage.buffer.block(slot * layout.stride() + offset, size));
    }
    return blocks;
  }

  /// The peer may close after a last answer that was lost. A raw connection would show that as silence.
  [[nodiscard]] bool has_left(const hetcomm::Result& result) const { return result.status == Status::closed && lossy_; }

  bool has_come(std::size_t slot, const hetcomm::Result& result) {
    if (has_left(result)) post_recv(slot);
    return result.status != Status::timed_out && !has_left(result);
  }

  [[gnu::always_inline]] void sent(const hetcomm::Result& result) {
    if (has_left(result)) return;
    expect_ok(result.status);
    route_ = result.route;
  }

  [[gnu::always_inline]] void received(const hetcomm::Result& result) const {
    expect_ok(result.status);
    if (result.bytes != in_size_) [[unlikely]] {
      fail(Status::truncated);
    }
  }

  const Site& site_;
  Storage out_, in_;
  hetcomm::Endpoint endpoint_;
  std::size_t in_size_;
  bool lossy_;
  std::vector<hetcomm::Request> sends_, receives_;
  std::vector<hetcomm::Block> own_blocks_;
  hetcomm::Block claimed_;
  hetcomm::Route route_ = hetcomm::Route::none;
};

/// Every receive is in one Poller, under its slot's number. The idle ones have the numbers after those.
class Hetcomm::PolledConnection : public Connection {
 public:
  static constexpr std::size_t descriptors_each = 2;

  PolledConnection(Hetcomm& stack, const Layouts& layouts) : Connection(stack, layouts) {
    if (lossy()) throw Unsupported("this suite takes only reliable delivery");
    if ((is_verbs(site_) || site_.transport.starts_with("ofi")) && site_.slice.variant > 1) {
      throw Unsupported("so many verbs or libfabric endpoints would take gigabytes");
    }
    while (idle_.size() + 1 < site_.slice.variant) idle_.push_back(stack.join());
    for (hetcomm::Endpoint& endpoint : idle_) expect_ok(idle_receives_.emplace_back(endpoint.prepare_recv({})).start());
    std::uint64_t key = 0;
    for (hetcomm::Request& receive : receives_) poller_.add(receive, key++);
    for (hetcomm::Request& receive : idle_receives_) poller_.add(receive, key++);
  }

  [[gnu::always_inline]] void wait_recv(std::size_t slot) {
    hetcomm::Poller::Event event;
    if (poller_.wait({&event, 1}, forever) == 0 || event.key != slot) [[unlikely]] {
      expect_ok(event.result.status);
      throw std::runtime_error("wrong data: a receive ended that no message was sent to");
    }
    received(event.result);
  }

 private:
  hetcomm::Poller poller_;
  std::vector<hetcomm::Endpoint> idle_;
  std::vector<hetcomm::Request> idle_receives_;
};

/// The mark travels as the message's note, so that neither side has to touch a payload on its device.
class Hetcomm::DeviceConnection : public Connection {
 public:
  DeviceConnection(Hetcomm& stack, const Layouts& layouts) : Connection(stack, layouts), layouts_(layouts) {}

  void start_send(std::size_t slot) {
    expect_ok(sends_[slot].start(std::to_integer<std::uint32_t>(outboxes()[slot * layouts_.out.stride()])));
  }

  void wait_recv(std::size_t slot) { take(slot, receives_[slot].wait(forever)); }
  bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    const hetcomm::Result result = receives_[slot].wait(limit);
    if (!has_come(slot, result)) return false;
    take(slot, result);
    return true;
  }

  void store(std::size_t slot) const { out_.store(slot * layouts_.out.stride(), layouts_.out.size); }
  void load(std::size_t slot) const { in_.load(slot * layouts_.in.stride(), layouts_.in.size); }

 private:
  void take(std::size_t slot, const hetcomm::Result& result) {
    received(result);
    inboxes()[slot * layouts_.in.stride()] = static_cast<std::byte>(result.note);
  }

  Layouts layouts_;
};

/// An endpoint for each target. The target's application sleeps throughout.
class Hetcomm::Window {
 public:
  Window(Hetcomm& stack, const Exposure& exposure) : site_(stack.site_) {
    const Site& site = stack.site_;
    if (site.transport.starts_with("ofi") && exposure.targets > 8) {
      throw Unsupported("so many libfabric endpoints would take gigabytes");
    }
    for (std::size_t target = 0; target < exposure.targets; ++target) {
      if (site.rank != 0 || target == 0) storage_.emplace_back(site, exposure.bytes);
      if (site.rank != 0) stack.options_.buffers = {{storage_.back().buffer, hetcomm::Access::read_write}};
      hetcomm::Endpoint& endpoint = endpoints_.emplace_back(join(stack));
      if (site.rank == 0) remotes_.push_back(endpoint.remote(0));
      // Preparing registers the buffer, as the raw contender does with its own.
      if (site.rank == 0 && is_verbs(site)) (void)endpoint.prepare_send(storage_[0].buffer);
    }
    own_ = memory(0);
    if (site.slice.suite == "atomic" && !endpoints_[0].capabilities().has(hetcomm::Feature::atomics)) {
      throw Unsupported("this transport has no atomics");
    }
  }

  std::byte* memory(std::size_t target) { return storage_[target].data(); }

  [[gnu::always_inline]] void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) {
    expect_ok(remotes_[target].write(to, hetcomm::Block(own_ + from, size), forever).status);
  }
  void flush() {
    // As the manual advises for several targets: all are asked before any is waited for.
    for (hetcomm::Endpoint& endpoint : std::span(endpoints_).subspan(1)) {
      const hetcomm::Status status = endpoint.flush(std::chrono::seconds(0));
      if (status != hetcomm::Status::timed_out) expect_ok(status);
    }
    for (hetcomm::Endpoint& endpoint : endpoints_) expect_ok(endpoint.flush(forever));
  }
  [[gnu::always_inline]] void read(std::size_t offset, std::size_t size) {
    expect_ok(remotes_[0].read(offset, hetcomm::Block(own_ + offset, size), forever).status);
  }
  std::uint64_t fetch_add(std::size_t offset) {
    const hetcomm::Result result = remotes_[0].atomic(offset, hetcomm::AtomicOp::add(1), forever);
    expect_ok(result.status);
    return result.previous;
  }
  void meet() { site_.peers.barrier(); }

  /// Learns the route from one more read, so that the timed ones need not keep theirs.
  void describe(Outcome& outcome) {
    describe_path(site_, endpoints_[0], outcome);
    if (!remotes_.empty()) outcome.route = to_string(remotes_[0].read(0, hetcomm::Block(own_, 1), forever).route);
    meet();
  }

 private:
  friend class DeviceWindow;

  static hetcomm::Endpoint join(Hetcomm& stack) {
    if (stack.site_.transport == "udp") throw Unsupported("UDP has no one-sided access");
    if (stack.site_.transport.starts_with("verbs-")) throw Unsupported("unreliable delivery has no one-sided access");
    return stack.join();
  }

  const Site& site_;
  std::vector<Storage> storage_;
  std::vector<hetcomm::Endpoint> endpoints_;
  std::vector<hetcomm::Remote> remotes_;
  std::byte* own_ = nullptr;
};

/// Writes are requests, so that the device has the next while it copies one.
class Hetcomm::DeviceWindow final : public AnyWindow {
 public:
  DeviceWindow(Hetcomm& stack, const Exposure& exposure) : window_(stack, exposure), own_(window_.storage_[0]) {}

  std::byte* memory(std::size_t target) override { return window_.memory(target); }

  void write(std::size_t target, std::size_t to, std::size_t from, std::size_t size) override {
    const auto [entry, is_new] = writes_.try_emplace({target, to, from, size});
    if (is_new) entry->second = window_.remotes_[target].prepare_write(to, own_.buffer.block(from, size));
    expect_ok(entry->second.start());
    started_.push_back(&entry->second);
  }
  void flush() override {
    for (hetcomm::Request* request : started_) note(request->wait(forever));
    started_.clear();
    window_.flush();
  }
  void read(std::size_t offset, std::size_t size) override {
    note(window_.remotes_[0].read(offset, own_.buffer.block(offset, size), forever));
  }
  std::uint64_t fetch_add(std::size_t offset) override { return window_.fetch_add(offset); }

  /// The first meeting is before the accesses, and the second after them.
  void meet() override {
    if (!met_) own_.store(0, own_.buffer.size());
    window_.meet();
    if (std::exchange(met_, true)) own_.load(0, own_.buffer.size());
  }

  void describe(Outcome& outcome) override {
    window_.describe(outcome);
    if (route_ != hetcomm::Route::none) outcome.route = to_string(route_);
  }

 private:
  void note(const hetcomm::Result& result) {
    expect_ok(result.status);
    route_ = result.route;
  }

  Window window_;
  const Storage& own_;
  std::map<std::array<std::size_t, 4>, hetcomm::Request> writes_;
  std::vector<hetcomm::Request*> started_;
  hetcomm::Route route_ = hetcomm::Route::none;
  bool met_ = false;
};

std::string start(const Place& place, Peers& peers) {
  if (const auto text = FabricChoice::in_transport(place.transport)) configure_libfabric(*text, place, peers);
  // Where the host lacks what these need, the contender is missing as a whole.
  std::string address = fabric_address(place);
  if (is_verbs(place)) address = verbs_address(place, "verbs://" + any_port_on(place), 0);
  if (place.transport == "tls") address = "tls://" + any_port_on(place);
  if (!address.empty()) {
    try {
      const hetcomm::Listener trial(address, options_for(place));
    } catch (const hetcomm::Error& error) {
      if (error.status() == Status::unsupported) throw Unsupported(error.what());
      throw;
    }
  }
  return start_hetcomm(place, peers);
}

Outcome run(const Site& site) {
  const bool may_lose = site.transport == "udp" || site.transport.starts_with("verbs-");
  if (may_lose && site.slice.suite == Fanout::info().name) throw Unsupported("this suite takes only reliable delivery");
  return Suites::run<Hetcomm>(site);
}

}  // namespace

extern const Adapter hetcomm_adapter{start, run};

}  // namespace hetbench
