target_sources(hetbench PRIVATE across.cpp command.cpp report.cpp runner.cpp selection.cpp tiers.cpp)
target_link_libraries(hetbench PRIVATE Threads::Threads)

if(HETCOMM_TESTS AND HETCOMM_CONFORMANCE)
  add_test(NAME hetbench.Validate
           COMMAND ${HETBENCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/validate_test.py $<TARGET_FILE:hetbench>
                   $<TARGET_SONAME_FILE:hetcomm> $<TARGET_FILE:faulty_conformance>)
  set_tests_properties(hetbench.Validate PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
endif()
