find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

if(HETCOMM_SANITIZE MATCHES "address|thread")
  set(heap_counts support/heap_counts_sanitized.cpp)
else()
  set(heap_counts support/heap_counts_plain.cpp)
endif()

# Sees only the public headers, so that it can also be linked to a library with a deliberately faulty transport.
file(GLOB rules CONFIGURE_DEPENDS rules/*.cpp)
add_library(hetcomm_conformance_checks OBJECT ${rules} ${heap_counts} memory_kinds.cpp transports.cpp
  support/area.cpp support/capabilities.cpp support/catalog.cpp support/main.cpp support/must.cpp support/network.cpp
  support/peer.cpp support/process.cpp support/resources.cpp support/suite.cpp)
target_include_directories(hetcomm_conformance_checks PUBLIC .)
target_link_libraries(hetcomm_conformance_checks PUBLIC hetcomm_api GTest::gtest rapidcheck Threads::Threads)
# Only the patterns gain from optimisation; for the rest it is most of the compile time.
target_compile_options(hetcomm_conformance_checks PRIVATE -O0)
set_source_files_properties(support/area.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_executable(hetcomm-conformance)
target_link_libraries(hetcomm-conformance PRIVATE hetcomm_conformance_checks hetcomm::hetcomm)

if(HETCOMM_TESTS)
  set(rest "")
  foreach(rule R1 R2 R3 R4 R5 R6 R7 R8 R9 R10 R11 R12 R13 Model Group)
    add_test(NAME conformance.${rule} COMMAND hetcomm-conformance --need-tools --gtest_brief=1 --gtest_filter=${rule}.*)
    set_tests_properties(conformance.${rule} PROPERTIES TIMEOUT 600)
    string(APPEND rest "${rule}.*:")
  endforeach()
  add_test(NAME conformance.rest COMMAND hetcomm-conformance --need-tools --gtest_brief=1 --gtest_filter=-${rest})
  add_test(NAME conformance.slow COMMAND hetcomm-conformance --tier=slow)
  set_tests_properties(conformance.rest PROPERTIES TIMEOUT 600)
  set_tests_properties(conformance.slow PROPERTIES TIMEOUT 1500 LABELS slow RUN_SERIAL ON)
endif()
