foreach(name camera_pipeline counter echo_server hello_client hello_server sensor_reader)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE hetcomm::hetcomm)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()

# sycl_array needs a SYCL compiler, so ci/test-oneapi builds it.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT HETCOMM_SANITIZE)
  add_executable(openacc_array openacc_array.cpp)
  target_link_libraries(openacc_array PRIVATE hetcomm::hetcomm -fopenacc)
  target_compile_options(openacc_array PRIVATE -fopenacc)
  set_target_properties(openacc_array PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endif()

if(HETCOMM_TESTS)
  add_test(NAME examples COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py ${PROJECT_BINARY_DIR}/examples)
  set_tests_properties(examples PROPERTIES TIMEOUT 300)
endif()
