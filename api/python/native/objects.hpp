// What the Python classes hold. The GIL guards their fields; the library's objects guard themselves.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <hetcomm/topic.hpp>

#include "memory.hpp"
#include "values.hpp"
#include "waiting.hpp"

namespace hetcomm::python {

struct KeptMessage {
  std::string bytes;
  Result result;
};

class PyEndpoint {
 public:
  /// `endpoint` must close before this object's end, as the peer may reach the memory that it keeps.
  PyEndpoint(Endpoint& open, std::vector<Owner> listed_memory)
      : endpoint(open),
        keeps_boundaries(open.capabilities().has(Feature::messages)),
        listed(std::move(listed_memory)) {}

  /// One that owns its Endpoint.
  static std::shared_ptr<PyEndpoint> make(Endpoint endpoint, std::vector<Owner> listed);

  /// Raises unless the result is `ok`.
  Result checked(const Result& result) {
    if (result) [[likely]] {
      return result;
    }
    has_told_of_loss = has_told_of_loss || result.status == Status::disconnected;
    raise_from(endpoint, result);
  }

  Endpoint& endpoint;
  const bool keeps_boundaries;
  std::vector<Owner> listed;
  std::map<decltype(Token::bytes), Owner> exposed;
  Kept<KeptMessage> kept;
  std::timed_mutex receiving;     ///< Keeps other threads' receives from between a peek and its own.
  bool has_told_of_loss = false;  ///< The end of a `with` block need not raise it again.
};

struct PyRemote {
  std::shared_ptr<PyEndpoint> owner;
  Remote remote;
};

class PyRequest {
 public:
  struct Prepared {
    std::shared_ptr<PyEndpoint> owner;
    Owner memory;
    Request request;
    bool is_in_use = false;
    Kept<Result> kept{};
  };

  PyRequest(std::shared_ptr<PyEndpoint> owner, Owner memory, Request request)
      : prepared_(share(new Prepared{std::move(owner), std::move(memory), std::move(request)})) {}

  /// A copy, which outlasts another thread's `close`. Throws Error after that.
  [[nodiscard]] std::shared_ptr<Prepared> get() const {
    if (!prepared_) throw Error(Status::invalid_argument, "this Request has been closed");
    return prepared_;
  }
  void close() noexcept { prepared_.reset(); }

 private:
  std::shared_ptr<Prepared> prepared_;
};

struct PyListener {
  std::vector<Owner> listed;
  Listener listener;
  Kept<std::shared_ptr<PyEndpoint>> kept{};
};

struct PyConnector {
  std::vector<Owner> listed;
  Connector connector;
};

struct PySubscriber {
  Subscriber subscriber;
  DLDevice device;
  Kept<Sample> kept{};
};

enum class Transfer : std::uint8_t { send, receive, access };

/// A blocking call that would lose its progress by timing out at each slice, made of a request instead. Nothing if
/// `Options::depth` requests are under way.
std::optional<Result> run_as_request(Endpoint& endpoint, Request request, Transfer transfer, std::size_t size,
                                     std::uint32_t note, const Deadline& deadline);

/// The whole of such a call. Where no request can be started, `block(Timeout)` runs in its place, deaf to Ctrl-C.
template <class Prepare, class Blocking>
Result run_interruptibly(Endpoint& endpoint, Transfer transfer, std::size_t size, std::uint32_t note,
                         const Deadline& deadline, Prepare prepare, Blocking block) {
  const std::optional<Result> result = run_as_request(endpoint, without_gil(prepare), transfer, size, note, deadline);
  return result ? *result : without_gil([&] { return block(deadline.left()); });
}

}  // namespace hetcomm::python
