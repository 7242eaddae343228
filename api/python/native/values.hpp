// The library's results and errors as the classes of hetcomm.values and hetcomm.errors.
#pragma once

#include <string>

#include <hetcomm/hetcomm.hpp>

#include "gil.hpp"

namespace hetcomm::python {

py::object value_of(const Result& result);
py::object value_of(const Stats& stats);
py::object value_of(const ListenerStats& stats);
py::object value_of(const Capabilities& capabilities);
py::object value_of(const Peer& peer);

/// Raises the exception for a result that is not `ok`. An empty `reason` stands for the status's usual meaning.
[[noreturn]] void raise(const Result& result, const std::string& reason);

/// The same, where `source.reason()` explains it.
template <class Source>
[[noreturn]] void raise_from(const Source& source, const Result& result) {
  // These two leave no reason, so that would be of an earlier call.
  const bool has_reason = result.status != Status::timed_out && result.status != Status::cancelled;
  raise(result, has_reason ? without_gil([&] { return source.reason(); }) : std::string());
}

/// Makes an Error the pending Python exception.
void set_error(const Error& error) noexcept;

/// The classes that only the library makes. pybind11 would let `__new__` make one with nothing inside.
inline void forbid_new(PyHeapTypeObject* type) { type->ht_type.tp_flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION; }

/// Lets `with` use a class, whose `__exit__` is `leave(self, whether an exception is passing)`.
template <class Class, class Leave>
void define_context(Class& definition, Leave leave) {
  definition.def("__enter__", [](py::object self) { return self; });
  definition.def("__exit__", [leave](typename Class::type& self, py::handle type, py::handle, py::handle) {
    leave(self, !type.is_none());
  });
}

}  // namespace hetcomm::python
