#include "values.hpp"

namespace hetcomm::python {
namespace {

using namespace py::literals;

py::object class_named(const char* name) { return py::module_::import("hetcomm.values").attr(name); }

/// Every enumerator that has a name, with what `value` gives for it.
template <class Enum, class Value>
py::dict by_name(Value value) {
  py::dict all;
  for (std::uint8_t index = 0; to_string(Enum{index}) != "unknown"; ++index) {
    all[py::str(to_string(Enum{index}))] = value(Enum{index});
  }
  return all;
}

void set_error(Status status, const std::string& reason, const py::object& result) {
  // The text may quote an address, or a peer, in any bytes.
  const py::object text = py::bytes(reason).attr("decode")("utf-8", "replace");
  const py::object error = py::module_::import("hetcomm.errors").attr("error_for")(to_string(status), text, result);
  PyErr_SetObject(py::type::handle_of(error).ptr(), error.ptr());
}

}  // namespace

py::object value_of(const Result& result) {
  // Not a static local, whose guard could be waited for with the GIL held.
  static constinit PyObject* type = nullptr;
  if (type == nullptr) type = class_named("Result").release().ptr();
  return py::handle(type)(to_string(result.status), result.bytes, result.note, to_string(result.route),
                          result.previous);
}

py::object value_of(const Stats& stats) {
  return class_named("Stats")(
      "sent"_a = stats.sent, "received"_a = stats.received, "delivered"_a = stats.delivered, "lost"_a = stats.lost,
      "dropped"_a = stats.dropped, "writes_lost"_a = stats.writes_lost, "bytes_sent"_a = stats.bytes_sent,
      "bytes_received"_a = stats.bytes_received,
      "sent_by_route"_a = by_name<Route>([&](Route route) { return stats.sent_by_route[route]; }),
      "received_by_route"_a = by_name<Route>([&](Route route) { return stats.received_by_route[route]; }));
}

py::object value_of(const ListenerStats& stats) {
  return class_named("ListenerStats")(
      "accepted"_a = stats.accepted, "refused"_a = stats.refused, "not_hetcomm"_a = stats.not_hetcomm,
      "wrong_version"_a = stats.wrong_version, "wrong_secret"_a = stats.wrong_secret, "wrong_user"_a = stats.wrong_user,
      "disagreed"_a = stats.disagreed, "unfinished"_a = stats.unfinished, "failed"_a = stats.failed);
}

py::object value_of(const Capabilities& capabilities) {
  return class_named("Capabilities")(
      capabilities.transport, to_string(capabilities.delivery), capabilities.max_message,
      by_name<Feature>([&](Feature feature) { return to_string(capabilities.support(feature)); }));
}

py::object value_of(const Peer& peer) {
  return class_named("Peer")(peer.address, peer.pid != 0 ? py::cast(peer.pid) : py::none(),
                             peer.uid != Peer().uid ? py::cast(peer.uid) : py::none());
}

void raise(const Result& result, const std::string& reason) {
  set_error(result.status, reason, value_of(result));
  throw py::error_already_set();
}

void set_error(const Error& error) noexcept try {
  set_error(error.status(), error.what(), py::none());
} catch (py::error_already_set& other) {
  other.restore();
} catch (const std::exception&) {
  PyErr_NoMemory();
}

}  // namespace hetcomm::python
