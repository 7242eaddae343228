# The verdicts, with no command line in them.
add_library(hetbench_gate STATIC criteria.cpp live.cpp stored.cpp ../stats/between_runs.cpp ../stats/sequential.cpp)
target_link_libraries(hetbench_gate PUBLIC hetbench_controller PRIVATE Boost::headers)
# A report judges every run against the one before, and a live gate looks again after every stint.
set_source_files_properties(stored.cpp ../stats/between_runs.cpp ../stats/sequential.cpp PROPERTIES COMPILE_OPTIONS -O2)

hetcomm_add_test(gate_test LIBRARIES hetbench_gate SOURCES live_test.cpp stored_test.cpp ../stats/sequential_test.cpp)
