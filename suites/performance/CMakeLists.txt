# What the timed loops call. Users' workers link it too, so it needs nothing but the C++ runtime.
add_library(hetbench_loops STATIC clock.cpp histogram.cpp lifecycle.cpp meter.cpp payload.cpp)
target_include_directories(hetbench_loops PUBLIC ..)
target_link_libraries(hetbench_loops PUBLIC Threads::Threads)

add_library(hetbench_suites STATIC suites.cpp devices/by_hand.cpp devices/floor.cpp devices/memory.cpp devices/run.cpp)
target_link_libraries(hetbench_suites PUBLIC hetbench_loops hetcomm::hetcomm ${CMAKE_DL_LIBS})
