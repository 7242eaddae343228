add_library(hetbench_suites STATIC clock.cpp histogram.cpp lifecycle.cpp meter.cpp payload.cpp suites.cpp
            devices/by_hand.cpp devices/floor.cpp devices/memory.cpp devices/run.cpp)
target_include_directories(hetbench_suites PUBLIC ..)
target_link_libraries(hetbench_suites PUBLIC hetcomm::hetcomm Threads::Threads ${CMAKE_DL_LIBS})

hetcomm_add_test(performance_test SOURCES histogram_test.cpp suites_test.cpp LIBRARIES hetbench_suites)
