# add_example(NAME [LIBRARY...])
function(add_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE hetcomm::hetcomm ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endfunction()

foreach(name camera_pipeline camera_topic counter echo_client echo_server hello_client hello_server sensor_reader
             telemetry_collector)
  add_example(${name})
endforeach()

# These two are left out where their packages are missing, and their tests then fail.
find_package(Boost QUIET)
if(TARGET Boost::headers)
  add_example(asio_echo_server Boost::headers Threads::Threads)
  # Asio has fences, which g++ warns that ThreadSanitizer cannot follow. This program has one thread.
  target_compile_options(asio_echo_server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
find_package(prometheus-cpp CONFIG QUIET)
if(TARGET prometheus-cpp::pull)
  add_example(telemetry_sender prometheus-cpp::pull)
endif()

# sycl_array needs a SYCL compiler, so ci/test-oneapi builds it.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT HETCOMM_SANITIZE)
  add_example(openacc_array -fopenacc)
  target_compile_options(openacc_array PRIVATE -fopenacc)
endif()

if(HETCOMM_TESTS)
  add_test(NAME examples COMMAND /usr/bin/python3 ${PROJECT_SOURCE_DIR}/api/tests/examples_test.py ${PROJECT_BINARY_DIR}/examples)
  set_tests_properties(examples PROPERTIES TIMEOUT 300)
endif()
