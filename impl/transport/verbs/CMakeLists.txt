hetcomm_add_module(verbs PACKAGES libibverbs librdmacm SOURCES
  multicast.cpp plain_channel.cpp port.cpp queue_pair.cpp raw.cpp reliable_driver.cpp settings.cpp verbs.cpp
  work_queues.cpp)

if(HETCOMM_TESTS AND TARGET hetcomm_verbs)
  # Most of it needs the devices that ci/test-rdma makes in its guest, so CTest runs only the rest.
  add_executable(verbs_test test/counting_test.cpp test/fabric_test.cpp test/memory_test.cpp test/set_up_test.cpp
                            test/third_party_test.cpp test/spy.cpp)
  target_sources(verbs_test PRIVATE $<$<TARGET_EXISTS:hetcomm_ofi>:test/libfabric_test.cpp>)
  target_link_libraries(verbs_test PRIVATE hetcomm::hetcomm PkgConfig::hetcomm_vendor_verbs GTest::gmock GTest::gtest_main)
  target_compile_definitions(verbs_test PRIVATE $<$<TARGET_EXISTS:hetcomm_ofi>:HETCOMM_HAS_OFI>)
  target_compile_options(verbs_test PRIVATE -O0)
  set_target_properties(verbs_test PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME verbs.AnyHost COMMAND verbs_test --gtest_filter=AnyHost.*)
endif()
