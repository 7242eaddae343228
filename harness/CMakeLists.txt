add_library(hetbench_base INTERFACE)
target_include_directories(hetbench_base INTERFACE .)
target_link_libraries(hetbench_base INTERFACE fmt::fmt)

# Nothing under harness/ runs inside a timed loop, so it is optimised only as far as is quick to compile.
add_compile_options(-Og)
# Clang takes libstdc++ 12's own stable_sort for a use of something deprecated.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# What every worker program needs.
add_library(hetbench_worker STATIC control/process.cpp control/protocol.cpp machine/quota.cpp worker/keeper.cpp
                                   worker/mpi_job.cpp worker/peers.cpp worker/serve.cpp worker/tether.cpp)
target_link_libraries(hetbench_worker PUBLIC hetbench_base hetbench_posix PRIVATE nlohmann_json::nlohmann_json)

add_library(hetbench_controller STATIC
  cli/values.cpp
  control/black_hole.cpp
  control/interrupts.cpp
  control/pace.cpp
  control/run.cpp
  control/team.cpp
  machine/machine.cpp
  results/advice.cpp
  results/file.cpp
  results/format.cpp
  results/hardware.cpp
  results/headline.cpp
  results/json.cpp
  results/json_input.cpp
  results/junit.cpp
  results/ranking.cpp
  results/read.cpp
  results/table.cpp
  results/tally.cpp
  stats/estimate.cpp)
target_link_libraries(hetbench_controller PUBLIC hetbench_worker hetbench_contenders
                      PRIVATE benchmark::benchmark Boost::headers nlohmann_json::nlohmann_json)
# Parsing is most of the time that a report of many runs takes.
set_source_files_properties(results/json_input.cpp PROPERTIES COMPILE_OPTIONS -O2)

set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(hetbench_commit BYPRODUCTS ${commit_source}
                  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${commit_source} -P ${CMAKE_CURRENT_SOURCE_DIR}/cli/commit.cmake)

add_executable(hetbench cli/list.cpp cli/probe.cpp cli/run.cpp cli/worker.cpp ${commit_source})
target_sources(hetbench PRIVATE cli/context.cpp cli/destination.cpp cli/given_options.cpp cli/output.cpp cli/plan.cpp)
target_link_libraries(hetbench PRIVATE hetbench_base hetbench_controller Boost::headers CLI11::CLI11)
hetbench_install_program(hetbench)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS HETBENCH_VERSION="${PROJECT_VERSION}")

add_library(hetbench_worker_main OBJECT worker/main.cpp)
target_link_libraries(hetbench_worker_main PUBLIC hetbench_worker)
get_property(separate_stacks GLOBAL PROPERTY HETBENCH_SEPARATE_STACKS)
foreach(stack IN LISTS separate_stacks)
  add_executable(hetbench-worker-${stack})
  target_link_libraries(hetbench-worker-${stack} PRIVATE hetbench_worker_main hetbench_${stack})
  add_dependencies(hetbench hetbench-worker-${stack})
  if(NOT stack MATCHES "-newer$")  # Those are tied to a folder of this machine.
    hetbench_install_program(hetbench-worker-${stack})
  endif()
endforeach()

hetcomm_add_test(harness_test LIBRARIES hetbench_controller
                 SOURCES cli/values_test.cpp control/pace_test.cpp control/team_test.cpp machine/quota_test.cpp
                         results/advice_test.cpp results/read_test.cpp results/results_test.cpp stats/estimate_test.cpp)
if(HETCOMM_TESTS)
  # Debian's own Python, which is the one that sees python3-jsonschema.
  find_program(HETBENCH_PYTHON python3 HINTS /usr/bin REQUIRED)
  foreach(part Usage Suites Devices Faults)
    add_test(NAME hetbench.${part}
             COMMAND ${HETBENCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/cli/hetbench_test.py $<TARGET_FILE:hetbench> ${part})
    set_tests_properties(hetbench.${part} PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
  endforeach()
endif()

hetbench_add_script_test(files cli/files_test.py PARTS Replacing Saving)

add_subdirectory(export)
add_subdirectory(gate)
add_subdirectory(compare)
add_subdirectory(hosts)
add_subdirectory(import)
add_subdirectory(machine)
add_subdirectory(profile)
add_subdirectory(report)
add_subdirectory(validate)

# Last, because the linker keeps the first copy of each inline function, and this file's are not optimised at all. As
# the first, its std::string made results twice as slow to read.
target_sources(hetbench PRIVATE cli/main.cpp)
