// The parts of the module, in the order in which their classes must be defined.
#pragma once

#include <new>

#include "values.hpp"

namespace hetcomm::python {

void define_memory(py::module_& module);
void define_requests(py::module_& module);
void define_remote(py::module_& module);
void define_endpoint(py::module_& module);
void define_setup(py::module_& module);
void define_topics(py::module_& module);
void define_poller(py::module_& module);

/// For a class that Python can make. pybind11 would give the methods of one that has missed `__init__` raw memory.
template <class T>
void require_init() {
  py::detail::get_type_info(typeid(T))->operator_new = [](std::size_t) -> void* {
    throw py::type_error("this object's __init__ has not run");
  };
}

/// For a function that CPython calls directly: returns `failure` with the exception of `call` pending.
template <class Value, class Call>
Value translating(Value failure, Call call) noexcept {
  try {
    return call();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const Error& error) {
    set_error(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return failure;
}

}  // namespace hetcomm::python
