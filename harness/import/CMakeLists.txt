add_library(hetbench_import STATIC import.cpp importer.cpp invocation.cpp log.cpp pooling.cpp table.cpp
                                   imb.cpp iperf3.cpp osu.cpp perftest.cpp sockperf.cpp ucx_perftest.cpp)
target_link_libraries(hetbench_import PUBLIC hetbench_controller PRIVATE nlohmann_json::nlohmann_json)
target_sources(hetbench PRIVATE command.cpp)
target_link_libraries(hetbench PRIVATE hetbench_import)

hetcomm_add_test(import_test SOURCES import_test.cpp sessions_test.cpp LIBRARIES hetbench_import)
set_source_files_properties(import_test.cpp sessions_test.cpp
                            PROPERTIES COMPILE_DEFINITIONS SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
