# Device memory without a device: the kind "simulated", and CUDA and HIP on a stand-in for their runtimes.
add_library(hetcomm_simulator SHARED simulator.cpp)
target_include_directories(hetcomm_simulator PUBLIC ${PROJECT_SOURCE_DIR}/impl ${PROJECT_SOURCE_DIR}/suites)
hetcomm_add_module(simulated SOURCES simulated_kind.cpp)
target_link_libraries(hetcomm_simulated PRIVATE hetcomm_simulator)
add_dependencies(hetcomm hetcomm_simulated)

# One object serves every kind, which it learns from its program.
add_library(hetcomm_routes_test OBJECT routes_test.cpp)
target_link_libraries(hetcomm_routes_test PUBLIC hetcomm_api hetcomm_simulator GTest::gmock GTest::gtest_main)
target_compile_options(hetcomm_routes_test PRIVATE -O0)

# add_routes_test(KIND SETTING [SOURCE...]): SETTING is the variable of the environment that brings the program its device.
function(add_routes_test kind setting)
  add_executable(${kind}_test tested_kind.cpp ${ARGN})
  target_compile_definitions(${kind}_test PRIVATE TESTED_KIND="${kind}")
  target_compile_options(${kind}_test PRIVATE -O0)
  target_link_libraries(${kind}_test PRIVATE hetcomm_routes_test hetcomm::hetcomm)
  set_target_properties(${kind}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${kind}_test TEST_PREFIX ${kind}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 300 ENVIRONMENT ${setting})
endfunction()

# add_device_conformance(MEMORY SETTING TRANSPORTS RULES): each rule is the start of a case's name, or `*`.
function(add_device_conformance memory setting transports rules)
  if(NOT HETCOMM_CONFORMANCE)
    return()
  endif()
  set(filter "")
  string(REPLACE ":" "?" pattern ${memory})
  foreach(transport IN LISTS transports)
    foreach(rule IN LISTS rules)
      string(APPEND filter "${rule}*/${transport}/${pattern}/*:")
    endforeach()
  endforeach()
  add_test(NAME conformance.${memory} COMMAND hetcomm-conformance --memory=${memory}
           --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(conformance.${memory} PROPERTIES TIMEOUT 900 ENVIRONMENT ${setting}
                       FAIL_REGULAR_EXPRESSION "memory is not available|no memory kind")
endfunction()

set(lib LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(data_rules R3 R4 R6 R7 Model)
add_library(hetcomm_staging_test OBJECT staging_test.cpp)
target_link_libraries(hetcomm_staging_test PUBLIC hetcomm_api hetcomm_simulator GTest::gmock)
target_compile_options(hetcomm_staging_test PRIVATE -O0)
add_routes_test(simulated ${lib} local_staging_test.cpp)
target_link_libraries(simulated_test PRIVATE hetcomm_staging_test)
if(HETCOMM_SANITIZE)
  add_device_conformance(simulated ${lib} "thread;tcp" "${data_rules}")
else()
  add_device_conformance(simulated ${lib} "thread;shm;tcp;udp;tcp+raw" *)
  add_device_conformance(simulated@isolated ${lib} shm "${data_rules}")
  add_device_conformance(host:simulated ${lib} shm "${data_rules}")
  add_device_conformance(simulated:host ${lib} shm "${data_rules}")
  add_device_conformance(window ${lib} shm R4)
  if(TARGET hetcomm_opencl)
    add_device_conformance(opencl ${lib} "thread;shm;tcp" "R1.BlocksMayLieAnywhere;R4;R8.AFewKills")
    if(TARGET hetcomm_ofi AND HETCOMM_CONFORMANCE)
      add_test(NAME conformance.opencl.ofi COMMAND hetcomm-conformance --via=hetcomm/ofi --memory=opencl --gtest_brief=1
               --gtest_filter=R1.BlocksMayLieAnywhere*/ofi*/opencl/*)
      set_tests_properties(conformance.opencl.ofi PROPERTIES TIMEOUT 300 PASS_REGULAR_EXPRESSION "PASSED  . [1-9]"
                           FAIL_REGULAR_EXPRESSION "FAILED|SKIPPED")
    endif()
  endif()

  add_executable(adapter_test adapter_test.cpp)
  target_link_libraries(adapter_test PRIVATE hetcomm::hetcomm hetcomm_staging_test GTest::gtest_main)
  target_compile_options(adapter_test PRIVATE -O0)
  set_target_properties(adapter_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(TARGET hetcomm_ofi)
    add_test(NAME adapter.Libfabric COMMAND adapter_test --gtest_filter=Libfabric*)
  endif()
endif()

# The modules' own objects, linked to the stand-in, in a folder that LD_LIBRARY_PATH puts in place of lib.
set(stand_in ${PROJECT_BINARY_DIR}/stand-in)
file(MAKE_DIRECTORY ${stand_in})
file(CREATE_LINK ../lib/libhetcomm.so.${hetcomm_abi} ${stand_in}/libhetcomm.so.${hetcomm_abi} SYMBOLIC)
foreach(runtime cuda hip)
  if(NOT TARGET hetcomm_${runtime})
    continue()
  endif()
  add_library(hetcomm_stand_in_${runtime} SHARED stand_in.cpp stand_in_${runtime}.cpp)
  target_link_libraries(hetcomm_stand_in_${runtime} PUBLIC hetcomm_api hetcomm_simulator hetcomm_headers_${runtime})
  set_target_properties(hetcomm_stand_in_${runtime} PROPERTIES CXX_VISIBILITY_PRESET default)

  if(runtime STREQUAL cuda)
    target_sources(hetcomm_stand_in_cuda PRIVATE stand_in_cuda_driver.cpp)
    file(CREATE_LINK ../lib/libhetcomm_stand_in_cuda.so ${stand_in}/libcuda.so.1 SYMBOLIC)
  endif()

  hetcomm_add_module(${runtime}_on_stand_in SOURCES $<TARGET_OBJECTS:hetcomm_${runtime}>)
  target_link_libraries(hetcomm_${runtime}_on_stand_in PRIVATE hetcomm_stand_in_${runtime})
  set_target_properties(hetcomm_${runtime}_on_stand_in PROPERTIES
                        OUTPUT_NAME hetcomm-${runtime} LIBRARY_OUTPUT_DIRECTORY ${stand_in})

  add_routes_test(${runtime} LD_LIBRARY_PATH=${stand_in} gpu_test.cpp)
  target_link_libraries(${runtime}_test PRIVATE hetcomm_stand_in_${runtime})
  add_dependencies(${runtime}_test hetcomm_${runtime}_on_stand_in)
  if(NOT HETCOMM_SANITIZE)
    add_device_conformance(${runtime} LD_LIBRARY_PATH=${stand_in} shm "${data_rules}")
  endif()
endforeach()

if(TARGET cuda_test)
  target_sources(cuda_test PRIVATE cuda_test.cpp)
  add_test(NAME cuda.Jetson COMMAND cuda_test --gtest_brief=1
           --gtest_filter=Devices.*Between*:Devices.Freed*:Devices.Exhaustion*:Devices.Their*:Cuda.*Topic*)
  set_tests_properties(cuda.Jetson PROPERTIES TIMEOUT 300 ENVIRONMENT "LD_LIBRARY_PATH=${stand_in};STAND_IN_GPU=jetson")
endif()

# Level Zero's own loader takes the stand-in for a driver.
if(TARGET hetcomm_ze)
  add_library(hetcomm_ze_driver MODULE stand_in_ze.cpp stand_in_ze_tables.cpp)
  target_link_libraries(hetcomm_ze_driver PRIVATE hetcomm_api hetcomm_simulator hetcomm_headers_ze)
  set(driver ZE_ENABLE_ALT_DRIVERS=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libhetcomm_ze_driver.so)
  add_routes_test(ze ${driver} ze_test.cpp)
  target_link_libraries(ze_test PRIVATE hetcomm_runtime_ze)
  add_dependencies(ze_test hetcomm_ze_driver)
  if(NOT HETCOMM_SANITIZE)
    add_device_conformance(ze ${driver} shm "R3;R4")
  endif()
endif()
