// hetcomm.Poller.
#include "module.hpp"
#include "objects.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;

using Events = std::vector<Poller::Event>;

struct PyPoller {
  Poller poller;
  Kept<Events> kept;
  bool is_woken = false;  ///< Tells a wake from the end of a slice.
};

template <class Call>
void visit_source(py::handle source, Call call) {
  if (py::isinstance<PyRequest>(source)) {
    const auto prepared = source.cast<const PyRequest&>().get();
    const Turn turn(prepared->is_in_use, "Request");
    return call(prepared->request);
  }
  if (py::isinstance<PyListener>(source)) return call(source.cast<PyListener&>().listener);
  if (py::isinstance<PyConnector>(source)) return call(source.cast<PyConnector&>().connector);
  if (py::isinstance<PySubscriber>(source)) return call(source.cast<PySubscriber&>().subscriber);
  throw py::type_error(std::string("a Request, Listener, Connector or Subscriber is required, not ") +
                       Py_TYPE(source.ptr())->tp_name);
}

Events wait_in_slices(PyPoller& self, py::handle timeout) {
  const Deadline deadline(timeout);
  std::array<Poller::Event, 64> events;
  std::size_t count = 0;
  for (;; run_signal_handlers()) {
    count = without_gil([&] { return self.poller.wait(events, deadline.next_slice()); });
    if (count != 0 || std::exchange(self.is_woken, false) || deadline.has_passed()) break;
  }
  return {events.data(), events.data() + count};
}

py::list wait_for_events(PyPoller& self, py::handle timeout) {
  py::list list;
  for (const auto& [key, result] : self.kept.or_else([&] { return wait_in_slices(self, timeout); }))
    list.append(py::make_tuple(key, value_of(result)));
  return list;
}

}  // namespace

void define_poller(py::module_& module) {
  py::class_<PyPoller>(module, "Poller",
                       "Waits on many requests, listeners, connectors and subscribers. It keeps none of them alive.")
      .def(py::init<>(), "An empty one.")
      .def(
          "add",
          [](PyPoller& self, py::handle source, std::uint64_t key) {
            visit_source(source, [&](auto& added) { self.poller.add(added, key); });
          },
          "source"_a, "key"_a, "Adds it once. Its events then bear the key.")
      .def(
          "remove",
          [](PyPoller& self, py::handle source) {
            visit_source(source, [&](auto& removed) { self.poller.remove(removed); });
          },
          "source"_a, "No event follows, and a started request goes on.")
      .def("wait", wait_for_events, "timeout"_a = py::none(),
           "A list of (key, Result), which is empty after the timeout, or after a wake.")
      .def(
          "fileno", [](const PyPoller& self) { return self.poller.fd(); },
          "A descriptor for another event loop. When it is readable, call wait(0).")
      .def(
          "wake",
          [](PyPoller& self) {
            self.is_woken = true;
            self.poller.wake();
          },
          "Ends the present wait, or else the next.");
  require_init<PyPoller>();
}

}  // namespace hetcomm::python
