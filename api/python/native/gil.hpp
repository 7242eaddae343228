// Letting go of the GIL, and owning objects whose end needs it, or must do without it.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <memory>
#include <utility>

namespace hetcomm::python {

namespace py = pybind11;

/// While the interpreter shuts down, it ends any other thread that asks for the GIL, by an unwinding that would abort
/// the process in the first destructor. Such a thread sleeps here instead.
template <class Acquire>
void acquire_or_sleep(Acquire acquire) noexcept try {
  acquire();
} catch (...) {
  for (;;) ::pause();
}

template <class Call>
decltype(auto) without_gil(Call call) {
  struct Released {
    PyThreadState* state = PyEval_SaveThread();
    ~Released() {
      acquire_or_sleep([this] { PyEval_RestoreThread(state); });
    }
  } const released;
  return call();
}

/// For cleaning up, from any thread. Once the interpreter is shutting down, it does nothing.
template <class Call>
void with_gil(Call call) noexcept {
  if (Py_IsInitialized() == 0) return;
  PyGILState_STATE state{};
  acquire_or_sleep([&] { state = PyGILState_Ensure(); });
  call();
  PyGILState_Release(state);
}

/// Keeps some memory alive. Any thread may drop it, with or without the GIL.
using Owner = std::shared_ptr<const void>;

/// Shares an object whose destructor may wait, and so runs without the GIL.
template <class T>
std::shared_ptr<T> share(T* object) {
  return {object, [](T* last) { PyGILState_Check() != 0 ? without_gil([last] { delete last; }) : delete last; }};
}

}  // namespace hetcomm::python
