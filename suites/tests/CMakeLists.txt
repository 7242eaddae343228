hetcomm_add_test(performance_test QUICK SOURCES performance/histogram_test.cpp performance/meter_test.cpp performance/suites_test.cpp
                                          performance/coarse_clock_test.cpp
                 LIBRARIES hetbench_suites)
hetcomm_add_test(contenders_test LIBRARIES hetbench_rdma SOURCES contenders/rdma_device_test.cpp)
