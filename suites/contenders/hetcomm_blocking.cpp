// hetcomm/*-blocking and hetcomm/*-coalesce: the library through `send` and `recv`, in place of requests.
#include <hetcomm/hetcomm.hpp>

#include "contenders/adapter.hpp"
#include "contenders/hetcomm_meeting.hpp"
#include "contenders/simple_stack.hpp"

namespace hetbench {
namespace {

struct BlockingHetcomm {
  class Connection;
  explicit BlockingHetcomm(const Site& given) : site(given) {}
  const Site& site;
};

class BlockingHetcomm::Connection : public SimpleConnection {
 public:
  Connection(BlockingHetcomm& stack, const Layouts& layouts) : SimpleConnection(stack.site, layouts) {
    const std::string scheme = site().transport.substr(0, site().transport.find('-'));
    hetcomm::Options options = options_for(site());
    options.coalesce = site().transport.ends_with("-coalesce");
    std::optional<hetcomm::Listener> listener;
    if (site().rank == 0) listener.emplace(plain_address(site(), scheme), options);
    const std::string address = site().peers.exchange(listener ? listener->address() : "").front();
    endpoint_ = listener ? listener->accept(setup_timeout) : hetcomm::connect(address, options, setup_timeout);
    require_room(endpoint_, layouts);
  }

  [[gnu::always_inline]] void start_send(std::size_t slot) {
    const hetcomm::Status status = endpoint_.send(outbox(slot), hetcomm::forever).status;
    if (!has_left(status)) expect_ok(status);
  }

  [[gnu::always_inline]] void wait_recv(std::size_t slot) {
    expect_ok(endpoint_.recv(inbox(slot), hetcomm::forever).status);
  }
  bool wait_recv_for(std::size_t slot, nanoseconds limit) {
    const hetcomm::Status status = endpoint_.recv(inbox(slot), limit).status;
    if (status == hetcomm::Status::timed_out || has_left(status)) return false;
    expect_ok(status);
    return true;
  }

 private:
  /// The peer may close after a last answer that was lost.
  [[nodiscard]] bool has_left(hetcomm::Status status) const { return status == hetcomm::Status::closed && lossy(); }

  hetcomm::Endpoint endpoint_;
};

}  // namespace

extern const Adapter hetcomm_blocking_adapter{start_hetcomm, run_simply<BlockingHetcomm>};

}  // namespace hetbench
