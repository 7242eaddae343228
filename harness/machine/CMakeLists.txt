add_library(hetbench_topology STATIC topology.cpp tuning.cpp)
target_link_libraries(hetbench_topology PUBLIC hetbench_base PRIVATE hetbench_posix PkgConfig::hwloc)

hetcomm_add_test(machine_test LIBRARIES hetbench_topology SOURCES machine_test.cpp)
