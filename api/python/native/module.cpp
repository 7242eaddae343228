#include "module.hpp"

#include <pybind11/stl.h>

#include <optional>

// NOLINTNEXTLINE(readability-identifier-naming)
PYBIND11_MODULE(_native, module) {
  using namespace hetcomm;
  using namespace hetcomm::python;
  using namespace py::literals;

  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      set_error(error);
    }
  });

  define_memory(module);
  define_requests(module);
  define_remote(module);
  define_endpoint(module);
  define_setup(module);
  define_topics(module);
  define_poller(module);

  module.def("version", version, "The version of the library in use, as 'major.minor.patch'.");
  module.def(
      "configure_library_thread",
      [](std::optional<int> cpu, int priority) {
        without_gil([&] { configure_library_thread({cpu.value_or(-1), priority}); });
      },
      py::kw_only(), "cpu"_a = py::none(), "priority"_a = 0,
      "Gives the library's one thread a CPU, and a priority of 1 to 99 under SCHED_FIFO, or 0 for the normal policy.");
}
