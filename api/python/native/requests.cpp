// Requests, and the blocking calls that are made of them.
#include <pybind11/stl.h>

#include <deque>

#include "module.hpp"
#include "objects.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;
using namespace std::chrono_literals;

/// Ends a request whose time has run out as the blocking call would have ended.
Result take_back(Endpoint& endpoint, Request& request, Transfer transfer, std::size_t size) {
  // These refuse to take a send back only when they have a copy of it, and the blocking call is then `ok`. Elsewhere
  // the peer or an adapter is at work in the memory, and runs to its end.
  const std::string& transport = endpoint.capabilities().transport;
  const bool has_copy = transport == "tcp" || transport == "tls";
  for (;; run_signal_handlers()) {
    const bool is_cancelled = without_gil([&] { return request.cancel(); });
    Result result = without_gil([&] { return request.wait(10ms); });
    if (is_cancelled) result.status = Status::timed_out;
    if (is_cancelled || result.status != Status::timed_out) return result;
    if (transfer == Transfer::access) return result;
    if (transfer == Transfer::send && has_copy) return {.route = Route::buffered, .bytes = size};
  }
}

void start(const PyRequest& self, std::uint32_t note, std::optional<std::size_t> size) {
  const auto prepared = self.get();
  const Turn turn(prepared->is_in_use, "Request");
  Request& request = prepared->request;
  if (!prepared->kept.is_empty()) raise({Status::busy}, "a request was started twice; wait for it in between");
  const Status status = without_gil([&] { return size ? request.start_prefix(*size, note) : request.start(note); });
  if (size && status == Status::invalid_argument)
    raise({status}, "size is more than the request's memory has, or the request is an atomic");
  std::ignore = prepared->owner->checked({status});
}

py::object wait_for_request(const PyRequest& self, py::handle timeout) {
  const auto prepared = self.get();
  const Turn turn(prepared->is_in_use, "Request");
  const auto wait_in_slices = [&] {
    return prepared->owner->checked(
        in_slices(Deadline(timeout), [&](Timeout time) { return prepared->request.wait(time); }));
  };
  return value_of(prepared->kept.or_else(wait_in_slices));
}

py::tuple wait_for_any(const py::iterable& requests, py::handle timeout) {
  std::vector<std::shared_ptr<PyRequest::Prepared>> held;
  std::deque<Turn> turns;
  std::vector<Request*> list;
  for (const py::handle request : requests) {
    if (!py::isinstance<PyRequest>(request)) throw py::type_error("wait_any takes a list of Requests");
    held.push_back(request.cast<const PyRequest&>().get());
    turns.emplace_back(held.back()->is_in_use, "Request");
    list.push_back(&held.back()->request);
    if (!held.back()->kept.is_empty()) return py::make_tuple(list.size() - 1, value_of(held.back()->kept.take()));
  }
  const Ready ready = in_slices(Deadline(timeout), [&](Timeout time) { return wait_any(list, time); });
  if (ready.index != Ready::none) {
    held[ready.index]->kept.run_handlers([&] { return ready.result; });
    return py::make_tuple(ready.index, value_of(ready.result));
  }
  raise(ready.result, ready.result.status == Status::invalid_argument ? "none of the requests is started" : "");
}

}  // namespace

std::optional<Result> run_as_request(Endpoint& endpoint, Request request, Transfer transfer, std::size_t size,
                                     std::uint32_t note, const Deadline& deadline) {
  const auto destroy = [&] { request = Request(); };
  try {
    const Status started = without_gil([&] { return request.start(note); });
    if (started == Status::busy) return std::nullopt;
    if (started != Status::ok) return Result{started};
    const Result result = in_slices(deadline, [&](Timeout time) { return request.wait(time); });
    if (result.status != Status::timed_out) return result;
    const Result last = take_back(endpoint, request, transfer, size);
    without_gil(destroy);
    return last;
  } catch (const py::error_already_set&) {
    // If it is too late to cancel, a send goes on, and a receive leaves its message to the next.
    without_gil([&] {
      if (!request.cancel() && transfer == Transfer::send) std::ignore = request.wait(slice);
      destroy();
    });
    throw;
  }
}

void define_requests(py::module_& module) {
  py::class_<PyRequest>(module, "Request", py::is_final(), py::custom_type_setup(forbid_new),
                        "A transfer that is prepared once and started many times. It keeps its memory alive.")
      .def("start", start, "note"_a = 0, "size"_a = py::none(),
           "Begins the transfer, or that of the first `size` bytes. One result follows, from a wait or a Poller.")
      .def("wait", wait_for_request, "timeout"_a = py::none(),
           "The Result, after which it can be started again. A timeout changes nothing.")
      .def(
          "cancel",
          [](const PyRequest& self) {
            const auto prepared = self.get();
            return without_gil([&] { return prepared->request.cancel(); });
          },
          "True if the transfer was taken back. Its wait then raises CancelledError.")
      .def(
          "close", [](PyRequest& self) { self.close(); },
          "Lets go of the memory. A started send goes on, and a started receive leaves its message to the next.");
  module.def("wait_any", wait_for_any, "requests"_a, "timeout"_a = py::none(),
             "The index and the Result of a started request that has ended, whatever its status.");
}

}  // namespace hetcomm::python
