// Methods that CPython calls directly. pybind11's dispatch takes longer than a small message does.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "module.hpp"

namespace hetcomm::python {

/// Positional and keyword arguments by their place in `names`. One that is not given is None.
template <std::size_t count>
std::array<py::handle, count> arguments_of(const std::array<const char*, count>& names, std::size_t required,
                                           PyObject* const* values, std::size_t positional, PyObject* keywords) {
  if (positional > count) throw py::type_error("this takes at most " + std::to_string(count) + " arguments");
  std::array<py::handle, count> found;
  std::copy_n(values, positional, found.begin());
  for (Py_ssize_t index = 0; keywords != nullptr && index < PyTuple_GET_SIZE(keywords); ++index) {
    PyObject* const keyword = PyTuple_GET_ITEM(keywords, index);
    const auto name = std::ranges::find_if(
        names, [&](const char* each) { return PyUnicode_CompareWithASCIIString(keyword, each) == 0; });
    if (name == names.end() || found[name - names.begin()]) {
      throw py::type_error("the argument " + std::string(py::repr(keyword)) + " is unknown, or is given twice");
    }
    found[name - names.begin()] = values[positional + index];
  }
  for (std::size_t index = 0; index < count; ++index) {
    if (found[index]) continue;
    if (index < required) throw py::type_error(std::string("the argument '") + names[index] + "' is missing");
    found[index] = Py_None;
  }
  return found;
}

/// Adds `function(Self&, py::handle...)` to a final class that cannot be made from Python. `doc` begins with the
/// signature, in the form that `inspect` reads.
template <auto function, const auto& names, std::size_t required, class Class>
void define_fast_method(Class& definition, const char* name, const char* doc) {
  constexpr auto call = +[](PyObject* self, PyObject* const* values, Py_ssize_t positional,
                            PyObject* keywords) noexcept {
    return translating<PyObject*>(nullptr, [&] {
      auto& object =
          *static_cast<typename Class::type*>(reinterpret_cast<py::detail::instance*>(self)->simple_value_holder[0]);
      const auto apply = [&](auto... arguments) -> py::object { return function(object, arguments...); };
      return std::apply(apply, arguments_of(names, required, values, positional, keywords)).release().ptr();
    });
  };
  static PyMethodDef method{name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
                            METH_FASTCALL | METH_KEYWORDS, doc};
  PyObject* const descriptor = PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(definition.ptr()), &method);
  if (descriptor == nullptr) throw py::error_already_set();
  definition.attr(name) = py::reinterpret_steal<py::object>(descriptor);
}

}  // namespace hetcomm::python
