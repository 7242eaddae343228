if(HETCOMM_SANITIZE MATCHES "address|thread")
  set(heap_counts support/heap_counts_sanitized.cpp)
else()
  set(heap_counts support/heap_counts_plain.cpp)
endif()

# Sees only the public headers, so that it can also be linked to a library with a deliberately faulty transport.
file(GLOB rules CONFIGURE_DEPENDS rules/*.cpp)
add_library(hetcomm_conformance_checks OBJECT ${rules} ${heap_counts} memory_kinds.cpp transports.cpp
  support/area.cpp support/capabilities.cpp support/catalog.cpp support/device_kinds.cpp support/events.cpp
  support/fabrics.cpp support/main.cpp support/must.cpp support/operator_new.cpp support/scarcity.cpp
  support/network.cpp support/peer.cpp support/process.cpp support/relay.cpp support/resources.cpp support/scripts.cpp
  support/far_host.cpp support/faults.cpp support/hidden_work.cpp support/soak.cpp support/suite.cpp support/topics.cpp)
target_include_directories(hetcomm_conformance_checks PUBLIC . PRIVATE ..)
target_link_libraries(hetcomm_conformance_checks PUBLIC hetcomm_api GTest::gtest rapidcheck Threads::Threads ${CMAKE_DL_LIBS})
# Only the patterns gain from optimisation; for the rest it is most of the compile time.
target_compile_options(hetcomm_conformance_checks PRIVATE -O0)
set_source_files_properties(support/area.cpp PROPERTIES COMPILE_OPTIONS -O2)
# A sanitizer calls this file's mmap before it is ready to watch.
set_source_files_properties(support/scarcity.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

add_executable(hetcomm-conformance)
target_link_libraries(hetcomm-conformance PRIVATE hetcomm_conformance_checks hetcomm::hetcomm)
hetbench_install_program(hetcomm-conformance)

if(NOT HETCOMM_TESTS)
  return()
endif()

function(add_conformance_test name filter)
  add_test(NAME conformance.${name}
           COMMAND hetcomm-conformance --need-tools --gtest_brief=1 --gtest_filter=${filter} ${ARGN})
  set_tests_properties(conformance.${name} PROPERTIES TIMEOUT 900)
endfunction()

# Where hetbench is built, the test of `hetbench validate` runs the quick cases.
if(NOT HETCOMM_HARNESS)
  # Once connected, these run the same code as tcp, udp and shm, so the sanitizers see them only while setting up.
  set(repeats "*/tcp6/*:*/udp6/*:*/auto/*")
  set(rest "")
  foreach(rule R1 R2 R3 R4 R5 R6 R7 R8 R9 R10 R12 R14 R15 R16 R17 R18 R19 R20 R21 R22 R23 Model)
    add_conformance_test(${rule} ${rule}.*-${repeats})
    string(APPEND rest "${rule}.*:")
  endforeach()
  add_conformance_test(rest -${rest})
else()
  add_conformance_test(messages R1.*/shm/host/*:R3.*/shm/host/*:R6.*/shm/host/*:R1.*/tcp/host/*:R3.*/tcp/host/*:R6.*/tcp/host/*)
  hetcomm_mark_quick(conformance.messages hetcomm-conformance)
endif()

# Gigabytes take each data path once: mapped memory, the ring, a thread's own memory, and a stream.
add_conformance_test(huge R1.*/shm/*:R1.*/thread/heap/*:R1.*/tcp/heap/* --tier=slow)
add_conformance_test(kills R8.*/shm/*:R8.*/tcp/*:R8.*/udp/*:R21.*/shm/*:R21.*/tcp/*-R8.Any* --tier=slow)
if(NOT HETCOMM_SANITIZE MATCHES "thread")
  foreach(via thread shm tcp udp)
    add_conformance_test(sweep.${via} R8.Any*/${via}/* --tier=slow)
  endforeach()
endif()
set_tests_properties(conformance.huge conformance.kills PROPERTIES LABELS slow)
