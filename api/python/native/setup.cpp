// The ways to get endpoints: listeners, connectors and groups.
#include <pybind11/stl.h>

#include <atomic>
#include <cstring>

#include <hetcomm/group.hpp>

#include "module.hpp"
#include "objects.hpp"
#include "options.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;

std::shared_ptr<PyEndpoint> unless_absent(std::optional<Endpoint> endpoint, const std::vector<Owner>& listed) {
  return endpoint ? PyEndpoint::make(std::move(*endpoint), listed) : nullptr;
}

std::shared_ptr<PyListener> listen(const std::string& address, const py::kwargs& keywords) {
  const EndpointOptions given = endpoint_options(keywords);
  return share(without_gil([&] { return new PyListener{given.listed, Listener(address, given.options)}; }));
}

std::shared_ptr<PyEndpoint> wait_for_peer(PyListener& self, py::handle timeout) {
  const Deadline deadline(timeout);
  std::string fullest;  // Only the slice in which a peer was turned away says so.
  for (;; run_signal_handlers()) {
    try {
      return PyEndpoint::make(without_gil([&] { return self.listener.accept(deadline.next_slice()); }), self.listed);
    } catch (const Error& error) {
      if (error.status() != Status::timed_out) throw;
      if (std::strlen(error.what()) > fullest.size()) fullest = error.what();
      if (deadline.has_passed()) throw Error(Status::timed_out, fullest);
    }
  }
}

std::shared_ptr<PyEndpoint> accept(PyListener& self, py::handle timeout) {
  return self.kept.or_else([&] { return wait_for_peer(self, timeout); });
}

std::shared_ptr<PyConnector> start_connecting(const std::string& address, py::handle timeout,
                                              const py::kwargs& keywords) {
  const EndpointOptions given = endpoint_options(keywords);
  const Timeout time = timeout_of(timeout);
  return share(without_gil([&] { return new PyConnector{given.listed, Connector(address, given.options, time)}; }));
}

std::shared_ptr<PyEndpoint> try_connect(PyConnector& self) {
  return unless_absent(without_gil([&] { return self.connector.try_connect(); }), self.listed);
}

std::shared_ptr<PyEndpoint> connect_to(const std::string& address, py::handle timeout, const py::kwargs& keywords) {
  const std::shared_ptr<PyConnector> connector = start_connecting(address, timeout, keywords);
  Poller poller;
  poller.add(connector->connector, 0);
  for (std::array<Poller::Event, 1> event; without_gil([&] { return poller.wait(event, slice); }) == 0;)
    run_signal_handlers();
  return try_connect(*connector);
}

struct PyGroup {
  std::vector<Owner> listed;
  std::map<std::size_t, PyEndpoint> peers;
  bool is_in_use = false;
  std::atomic<bool> is_abandoned = false;
  Endpoint none;  // Stands for this rank, to its own Remote.
  Group group;    // Last, so that it closes first.
};
using SharedGroup = std::shared_ptr<PyGroup>;

SharedGroup join(std::size_t rank, const std::vector<std::string>& addresses, py::handle timeout,
                 const py::kwargs& keywords) {
  return in_thread(
      [rank, addresses, given = endpoint_options(keywords), time = timeout_of(timeout)] {
        return share(new PyGroup{.listed = given.listed, .group = Group(rank, addresses, given.options, time)});
      },
      [] {});
}

SharedGroup shared(PyGroup& self) { return py::cast(&self).cast<SharedGroup>(); }

/// It keeps the group alive.
std::shared_ptr<PyEndpoint> python_endpoint(PyGroup& self, std::size_t rank, Endpoint& endpoint) {
  return {shared(self), &self.peers.try_emplace(rank, endpoint, std::vector<Owner>()).first->second};
}

Turn take_turn(PyGroup& self) {
  if (self.is_abandoned)
    throw Error(Status::failed, "an allocation was interrupted, so the ranks are out of step; make a new Group");
  return {self.is_in_use, "Group"};
}

void barrier(PyGroup& self, py::handle timeout) {
  const Turn turn = take_turn(self);
  const Status status = in_slices(Deadline(timeout), [&](Timeout time) { return self.group.barrier(time); });
  if (status == Status::timed_out)
    raise({status}, "not every rank reached the barrier in time; call it again to go on waiting");
  if (status != Status::ok)
    raise({status}, "the barrier failed: a rank has ended, or one of the writes before it was lost");
}

py::tuple allocate(PyGroup& self, std::size_t size, py::handle timeout) {
  const Turn turn = take_turn(self);
  const GroupBuffer all =
      in_thread([own = shared(self), size, time = timeout_of(timeout)] { return own->group.allocate(size, time); },
                [&] { self.is_abandoned = true; });
  py::list remotes;
  for (std::size_t rank = 0; rank < all.remotes.size(); ++rank) {
    Endpoint& endpoint = rank == self.group.rank() ? self.none : self.group.peer(rank);
    remotes.append(PyRemote{python_endpoint(self, rank, endpoint), all.remotes[rank]});
  }
  return py::make_tuple(PyBuffer(all.local, device_of({})), remotes);
}

void define_listener(py::module_& module) {
  const auto close = [](PyListener& self) { without_gil([&] { self.listener.abort(); }); };
  py::class_<PyListener, std::shared_ptr<PyListener>> listener(
      module, "Listener", "Holds an address, and makes an Endpoint for each peer that connects.");
  listener
      .def(py::init(&listen), "address"_a,
           "Binds an address, such as 'shm://camera' or 'tcp://127.0.0.1:0', with the options of connect.")
      .def_property_readonly(
          "address", [](const PyListener& self) { return self.listener.address(); },
          "The address for peers to connect to, with the port that was picked.")
      .def("accept", accept, "timeout"_a = py::none(), "The next peer.")
      .def(
          "try_accept",
          [](PyListener& self) {
            return unless_absent(without_gil([&] { return self.listener.try_accept(); }), self.listed);
          },
          "The same without waiting: None if no peer is ready yet.")
      .def(
          "stats", [](const PyListener& self) { return value_of(self.listener.stats()); }, "Counts of who has come.")
      .def("close", close, "Frees the address. Every accept, also one that is waiting, then raises CancelledError.");
  define_context(listener, [close](PyListener& self, bool /*is_unwinding*/) { close(self); });
}

void define_group(py::module_& module) {
  py::class_<PyGroup, SharedGroup>(module, "Group",
                                   "Ranks in a mesh. Each makes the same collective calls in the same order.")
      .def(py::init(&join), "rank"_a, "addresses"_a, "timeout"_a = py::none(),
           "Collective. Rank i listens on addresses[i].")
      .def_property_readonly(
          "rank", [](const PyGroup& self) { return self.group.rank(); }, "This one's, from 0.")
      .def_property_readonly(
          "size", [](const PyGroup& self) { return self.group.size(); }, "How many ranks there are.")
      .def(
          "peer", [](PyGroup& self, std::size_t rank) { return python_endpoint(self, rank, self.group.peer(rank)); },
          "rank"_a, "The Endpoint to another rank.")
      .def("barrier", barrier, "timeout"_a = py::none(),
           "Collective. Returns once every rank has entered, and their earlier one-sided operations have taken effect.")
      .def("allocate", allocate, "size"_a, "timeout"_a = py::none(),
           "Collective. A Buffer here, and a list of every rank's as a Remote.");
}

}  // namespace

void define_setup(py::module_& module) {
  define_listener(module);
  py::class_<PyConnector, std::shared_ptr<PyConnector>>(module, "Connector", "connect without waiting, for a Poller.")
      .def(py::init(&start_connecting), "address"_a, "timeout"_a = py::none(), "The timeout counts from here.")
      .def("try_connect", try_connect, "The Endpoint, once; None while it is not ready yet.")
      .def("abort", [](PyConnector& self) { without_gil([&] { self.connector.abort(); }); }, "Gives up.");
  module.def(
      "connect", connect_to, "address"_a, "timeout"_a = py::none(),
      "An Endpoint to a Listener. It tries until the timeout, in seconds, so either side may start first.\n"
      "The options are those of docs/reference/api.md, with names for enumerators: waiting='spin', secret='...'.");
  define_group(module);
  require_init<PyListener>();
  require_init<PyConnector>();
  require_init<PyGroup>();
}

}  // namespace hetcomm::python
