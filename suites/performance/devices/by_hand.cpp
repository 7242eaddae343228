#include "performance/devices/any_stack.hpp"
#include "performance/devices/memory.hpp"

namespace hetbench {
namespace {

class ByHand final : public AnyConnection {
 public:
  ByHand(std::unique_ptr<AnyConnection> connection, const Site& site, const Layouts& layouts)
      : connection_(std::move(connection)),
        out_(site, layouts.out, connection_->outboxes()),
        in_(site, layouts.in, connection_->inboxes()) {}

  std::byte* outboxes() override { return connection_->outboxes(); }
  std::byte* inboxes() override { return connection_->inboxes(); }
  [[nodiscard]] bool lossy() const override { return connection_->lossy(); }

  void start_send(std::size_t slot) override {
    if (out_.copies) {
      const Bytes payload = out_.on_host(slot);
      const std::byte mark = payload[0];
      out_.copies->copy(payload, out_.on_device(slot));
      payload[0] = mark;
    }
    connection_->start_send(slot);
  }
  void wait_send(std::size_t slot) override { connection_->wait_send(slot); }

  void post_recv(std::size_t slot) override { connection_->post_recv(slot); }
  void wait_recv(std::size_t slot) override {
    connection_->wait_recv(slot);
    copy_in(slot);
  }
  bool wait_recv_for(std::size_t slot, nanoseconds patience) override {
    if (!connection_->wait_recv_for(slot, patience)) return false;
    copy_in(slot);
    return true;
  }

  void describe(Outcome& outcome) override {
    connection_->describe(outcome);
    outcome.route = "by_hand";
    outcome.warnings.emplace_back("staged by hand: each payload is copied out, sent from host memory, and copied in");
    if ((out_.copies && !out_.pinned) || (in_.copies && !in_.pinned)) {
      outcome.warnings.emplace_back(
          "this runtime cannot pin the stack's buffers, which slows a discrete device's copies");
    }
  }

  void store(std::size_t slot) override {
    if (out_.copies) move_to_device(out_.on_device(slot), out_.on_host(slot));
  }
  void load(std::size_t slot) override {
    if (in_.copies) copy_or_throw(in_.on_host(slot), in_.on_device(slot));
  }

 private:
  /// One direction. It has no `copies` if its payloads are on the host.
  struct Side {
    Side(const Site& site, const Layout& given, std::byte* boxes) : layout(given), host(boxes) {
      if (layout.is_control || !is_on_device(site.slice, site.rank)) return;
      device = allocate_for(site.slice, site.rank, layout.bytes());
      copies = open_raw_copies(site.slice, site.rank, device);
      pinned = copies->pin({host, layout.bytes()});
    }
    [[nodiscard]] Bytes on_host(std::size_t slot) const { return {host + slot * layout.stride(), layout.size}; }
    [[nodiscard]] hetcomm::Block on_device(std::size_t slot) const {
      return device.block(slot * layout.stride(), layout.size);
    }

    Layout layout;
    std::byte* host;
    hetcomm::Buffer device;
    std::unique_ptr<RawCopies> copies;
    std::shared_ptr<void> pinned;
  };

  void copy_in(std::size_t slot) const {
    if (in_.copies) in_.copies->copy(in_.on_device(slot), in_.on_host(slot));
  }

  std::unique_ptr<AnyConnection> connection_;
  Side out_, in_;
};

}  // namespace

std::unique_ptr<AnyConnection> stage_by_hand(std::unique_ptr<AnyConnection> connection, const Site& site,
                                             const Layouts& layouts) {
  if (!is_on_device(site.slice, 0) && !is_on_device(site.slice, 1)) return connection;
  return std::make_unique<ByHand>(std::move(connection), site, layouts);
}

}  // namespace hetbench
