# Each kind of device memory is a module, built where its runtime's headers are found.
function(hetcomm_add_memory_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES")
  if(NOT TARGET hetcomm_runtime_${name})
    message(STATUS "Not building the ${name} module: its runtime was not found")
    return()
  endif()
  hetcomm_add_module(${name} SOURCES ${arg_SOURCES})
  target_link_libraries(hetcomm_${name} PRIVATE hetcomm_runtime_${name})
  hetcomm_ship_module(${name})
endfunction()

hetcomm_add_memory_module(cuda SOURCES cuda/cuda.cpp gpu/gpu.cpp gpu/gpu_device.cpp)
hetcomm_add_memory_module(hip SOURCES hip/hip.cpp gpu/gpu.cpp gpu/gpu_device.cpp)
hetcomm_add_memory_module(opencl SOURCES opencl/opencl.cpp opencl/opencl_device.cpp)
hetcomm_add_memory_module(sycl SOURCES sycl/sycl.cpp)

hetcomm_add_test(window_test SOURCES window/window_test.cpp LIBRARIES hetcomm::hetcomm hetcomm_simulator)

# A vendor's runtime is not built with the sanitizers.
if(NOT HETCOMM_TESTS OR HETCOMM_SANITIZE OR NOT TARGET hetcomm_opencl)
  return()
endif()
hetcomm_add_test(opencl_test SOURCES opencl/opencl_test.cpp
                 LIBRARIES hetcomm::hetcomm hetcomm_simulator hetcomm_runtime_opencl)
# It interprets every command, and reports misuse of the API in its output alone. It has no shared virtual memory.
find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  add_test(NAME opencl.oclgrind COMMAND ${OCLGRIND} --check-api $<TARGET_FILE:opencl_test>
                                        --gtest_filter=OpenCl.*-*SharedVirtualMemory)
  set_tests_properties(opencl.oclgrind PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "Oclgrind -|OCLGRIND|Invalid ")
endif()
