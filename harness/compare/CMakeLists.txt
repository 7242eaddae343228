add_library(hetbench_compare STATIC compare.cpp)
target_link_libraries(hetbench_compare PUBLIC hetbench_gate)
target_sources(hetbench PRIVATE command.cpp)
target_link_libraries(hetbench PRIVATE hetbench_compare)

hetcomm_add_test(compare_test SOURCES compare_test.cpp LIBRARIES hetbench_compare)
