add_library(hetbench_suites STATIC clock.cpp histogram.cpp lifecycle.cpp meter.cpp payload.cpp suites.cpp)
target_include_directories(hetbench_suites PUBLIC ..)
target_link_libraries(hetbench_suites PUBLIC Threads::Threads)

hetcomm_add_test(performance_test SOURCES histogram_test.cpp suites_test.cpp LIBRARIES hetbench_suites)
