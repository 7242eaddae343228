# The verdicts, with no command line in them.
add_library(hetbench_gate STATIC budgets.cpp criteria.cpp lateness.cpp live.cpp render.cpp stored.cpp
            ../stats/between_runs.cpp ../stats/sequential.cpp)
target_link_libraries(hetbench_gate PUBLIC hetbench_controller PRIVATE Boost::headers)
# A report judges every run against the one before, and a live gate looks again after every stint.
set_source_files_properties(stored.cpp ../stats/between_runs.cpp ../stats/sequential.cpp PROPERTIES COMPILE_OPTIONS -O2)

target_sources(hetbench PRIVATE command.cpp conditions.cpp selection.cpp)
target_link_libraries(hetbench PRIVATE hetbench_gate)

hetcomm_add_test(gate_test LIBRARIES hetbench_gate
                 SOURCES budgets_test.cpp live_test.cpp stored_test.cpp verdicts_test.cpp ../stats/sequential_test.cpp)
if(HETCOMM_TESTS)
  add_test(NAME hetbench.Gate COMMAND ${HETBENCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/gate_test.py $<TARGET_FILE:hetbench>)
  set_tests_properties(hetbench.Gate PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
endif()
