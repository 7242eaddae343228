# libfabric itself is not built with ThreadSanitizer, which would take its hand-overs for races.
if(NOT TARGET hetcomm_ofi OR HETCOMM_SANITIZE MATCHES "thread|fuzzer")
  return()
endif()
hetcomm_add_test(ofi_test SOURCES failure_test.cpp ofi_test.cpp LIBRARIES hetcomm::hetcomm)
target_compile_definitions(ofi_test PRIVATE HETCOMM_SANITIZE="${HETCOMM_SANITIZE}")
if(HETCOMM_CONFORMANCE AND NOT HETCOMM_SANITIZE)
  add_test(NAME conformance.ofi
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conformance_test.sh $<TARGET_FILE:hetcomm-conformance>)
  set_tests_properties(conformance.ofi PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
endif()
