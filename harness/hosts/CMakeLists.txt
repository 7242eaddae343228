add_library(hetbench_hosts STATIC addresses.cpp campaign.cpp cluster.cpp launcher.cpp names.cpp outliers.cpp schedule.cpp
                                  summary.cpp together.cpp visit.cpp)
target_link_libraries(hetbench_hosts PUBLIC hetbench_controller)
target_sources(hetbench PRIVATE host_command.cpp)
target_link_libraries(hetbench PRIVATE hetbench_hosts)

hetcomm_add_test(hosts_test SOURCES outliers_test.cpp planning_test.cpp LIBRARIES hetbench_hosts)
if(HETCOMM_TESTS)
  foreach(part TwoHosts ManyHosts Ssh)
    add_test(NAME hetbench.${part}
             COMMAND ${HETBENCH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/hosts_test.py $<TARGET_FILE:hetbench> ${part})
    set_tests_properties(hetbench.${part} PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
  endforeach()
endif()
