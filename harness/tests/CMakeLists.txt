# Debian's own Python, which is the one that sees python3-jsonschema.
find_program(HETBENCH_PYTHON python3 HINTS /usr/bin REQUIRED)
include_directories(.)

hetcomm_add_test(harness_test QUICK LIBRARIES hetbench_control SOURCES
  base/values_test.cpp
  control/slices_test.cpp
  control/team_test.cpp
  control/timeline_test.cpp
  os/process_test.cpp
  os/quota_test.cpp
  os/scheduling_test.cpp
  results/advice_test.cpp
  results/read_test.cpp
  results/results_test.cpp
  results/spikes_test.cpp
  rounds/scheduler_test.cpp
  stats/estimate_test.cpp
  worker/recorder_test.cpp)
hetbench_add_script_test(hetbench commands/hetbench_test.py QUICK Usage PARTS Suites Devices Faults)
hetbench_add_script_test(deadlines commands/deadlines_test.py PARTS Flows Load UNSANITIZED Scheduling)
hetbench_add_script_test(continuous commands/continuous_test.py PARTS Continuous Spikes Cores)
hetbench_add_script_test(help commands/help_test.py PARTS Completion ManualPage)
hetbench_add_script_test(files commands/files_test.py PARTS Replacing Saving)
if(TARGET stand_in_providers AND TARGET hetbench-worker-libfabric)
  hetbench_add_script_test(adapters commands/adapters_test.py UNSANITIZED Providers)
endif()

hetbench_add_contender(sample_worker worker/sample_worker.cpp LIBRARIES hetcomm::hetcomm)
set_target_properties(sample_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
hetbench_add_script_test(contender worker/contender_test.py PARTS Usage Faults Gate Libraries)

hetcomm_add_test(machine_test QUICK LIBRARIES hetbench_machine SOURCES machine/machine_test.cpp)

hetcomm_add_test(hosts_test QUICK LIBRARIES hetbench_hosts SOURCES hosts/outliers_test.cpp hosts/planning_test.cpp)
hetbench_add_script_test(hetbench hosts/hosts_test.py PARTS TwoHosts ManyHosts Ssh)

hetcomm_add_test(profile_test QUICK LIBRARIES hetbench_profile SOURCES profile/profile_test.cpp)
target_compile_definitions(profile_test PRIVATE HW_PROFILES="${PROJECT_SOURCE_DIR}/hw_profiles")

if(HETCOMM_CONFORMANCE)
  add_test(NAME hetbench.Validate
           COMMAND ${HETBENCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/validate/validate_test.py $<TARGET_FILE:hetbench>
                   $<TARGET_SONAME_FILE:hetcomm> $<TARGET_FILE:faulty_conformance>)
  set_tests_properties(hetbench.Validate PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
  hetbench_add_script_test(check commands/check_test.py PARTS Verdicts UNSANITIZED Page)
endif()

hetcomm_add_test(import_test QUICK LIBRARIES hetbench_import SOURCES
  import/cyclictest_test.cpp import/gbench_test.cpp import/import_test.cpp import/sessions_test.cpp)
target_compile_definitions(import_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/import/samples")

hetcomm_add_test(compare_test QUICK LIBRARIES hetbench_compare SOURCES compare/compare_test.cpp)

if(TARGET hetbench-metrics)
  hetbench_add_script_test(export export/export_test.py PARTS Formats Faults UNSANITIZED Prometheus)
endif()

hetcomm_add_test(gate_test QUICK LIBRARIES hetbench_gate SOURCES
  gate/budgets_test.cpp
  gate/history_test.cpp
  gate/live_test.cpp
  gate/stored_test.cpp
  gate/verdicts_test.cpp
  stats/matching_test.cpp
  stats/sequential_test.cpp)
hetbench_add_script_test(gate gate/gate_test.py QUICK Stored PARTS Live Profiles)
hetbench_add_script_test(history gate/history_test.py PARTS Labels History Benchmarks)

add_executable(sample_benchmarks programs/sample_benchmarks.cpp)
target_link_libraries(sample_benchmarks PRIVATE benchmark::benchmark)
set_target_properties(sample_benchmarks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
hetbench_add_script_test(programs programs/programs_test.py PARTS Gbench Commands)

hetbench_add_script_test(report report/report_test.py QUICK Usage PARTS Page UNSANITIZED Scale)
hetbench_add_script_test(answer report/answer_test.py PARTS Data UNSANITIZED Page)
hetbench_add_script_test(timeline report/timeline_test.py UNSANITIZED Page)
hetbench_add_script_test(reader report/reader_test.py UNSANITIZED Links Devices)
