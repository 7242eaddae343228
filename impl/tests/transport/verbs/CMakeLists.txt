# Most of it needs the devices that ci/test-rdma makes in its guest, so CTest runs only the rest.
add_executable(verbs_test counting_test.cpp fabric_test.cpp memory_test.cpp set_up_test.cpp
                          third_party_test.cpp spy.cpp)
target_sources(verbs_test PRIVATE $<$<TARGET_EXISTS:hetcomm_ofi>:libfabric_test.cpp>)
target_link_libraries(verbs_test PRIVATE hetcomm::hetcomm PkgConfig::hetcomm_vendor_verbs GTest::gmock GTest::gtest_main)
target_compile_definitions(verbs_test PRIVATE $<$<TARGET_EXISTS:hetcomm_ofi>:HETCOMM_HAS_OFI>)
target_compile_options(verbs_test PRIVATE -O0)
set_target_properties(verbs_test PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME verbs.AnyHost COMMAND verbs_test --gtest_filter=AnyHost.*)

add_library(stand_in_adapter SHARED stand_in_adapter.cpp)
target_link_libraries(stand_in_adapter PRIVATE PkgConfig::hetcomm_vendor_verbs ${CMAKE_DL_LIBS})
add_executable(other_adapters_test other_adapters_test.cpp)
target_link_libraries(other_adapters_test PRIVATE stand_in_adapter hetcomm::hetcomm GTest::gmock GTest::gtest_main)
target_link_options(other_adapters_test PRIVATE LINKER:--no-as-needed)
target_compile_options(other_adapters_test PRIVATE -O0)
set_target_properties(stand_in_adapter other_adapters_test PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
