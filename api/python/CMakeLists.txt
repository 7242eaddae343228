# The package is put together in python/ of the build folder. Only the wheel installs it.
if(HETCOMM_TESTS AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE /usr/bin/python3)  # The tests run on the system's.
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
find_path(HETCOMM_PYBIND11_HEADERS pybind11/pybind11.h)
find_path(HETCOMM_DLPACK_HEADERS dlpack/dlpack.h)
foreach(name PYBIND11 DLPACK)
  if(HETCOMM_${name}_HEADERS)
    add_library(hetcomm_headers_${name} INTERFACE)
    target_include_directories(hetcomm_headers_${name} SYSTEM INTERFACE ${HETCOMM_${name}_HEADERS})
  endif()
endforeach()
hetcomm_settle(HETCOMM_PYTHON "the Python package"
               Python::Module python3-dev hetcomm_headers_PYBIND11 pybind11-dev hetcomm_headers_DLPACK libdlpack-dev)
if(NOT HETCOMM_PYTHON)
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/hetcomm)
Python_add_library(hetcomm_python MODULE WITH_SOABI
  native/dlpack.cpp native/endpoint.cpp native/memory.cpp native/module.cpp native/options.cpp native/poller.cpp
  native/remote.cpp native/requests.cpp native/setup.cpp native/topics.cpp native/values.cpp)
target_link_libraries(hetcomm_python PRIVATE hetcomm::hetcomm hetcomm_headers_PYBIND11 hetcomm_headers_DLPACK Threads::Threads)
# Most of it is pybind11's glue, which takes twice as long to compile at -O2.
target_compile_options(hetcomm_python PRIVATE -O1 -fno-plt)
set_source_files_properties(native/endpoint.cpp native/memory.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_target_properties(hetcomm_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}$<0:>)
hetcomm_set_run_path(hetcomm_python $ORIGIN/lib)

file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ../../lib ${package}/lib SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS hetcomm/*.py hetcomm/*.pyi hetcomm/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(HETCOMM_INSTALL)
  install(TARGETS hetcomm_python LIBRARY DESTINATION hetcomm COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES ${sources} DESTINATION hetcomm COMPONENT python EXCLUDE_FROM_ALL)
endif()
