hetcomm_add_test(library_test QUICK
  SOURCES base/address_test.cpp base/blocks_test.cpp base/ring_copy_test.cpp channel/burst_test.cpp
          channel/overflow_test.cpp channel/reassembly_test.cpp os/memory_file_test.cpp
          endpoint/background_work_test.cpp endpoint/posting_test.cpp endpoint/token_test.cpp endpoint/wait_any_test.cpp
          engine/biased_lock_test.cpp engine/engine_test.cpp handshake/hmac_test.cpp transport/auto/auto_test.cpp
          transport/shm/control_test.cpp transport/shm/hostile_peer_test.cpp transport/shm/wide_ring_test.cpp
          transport/shm/small_messages_test.cpp transport/shm/withdrawal_test.cpp transport/tcp/frame_test.cpp
  LIBRARIES hetcomm_internal)

add_subdirectory(devices)
add_subdirectory(fuzz)
add_subdirectory(memory)
add_subdirectory(model)
add_subdirectory(module)
add_subdirectory(transport/ofi)
if(TARGET hetcomm_verbs)
  add_subdirectory(transport/verbs)
endif()
if(HETCOMM_CONFORMANCE)
  add_subdirectory(transport)
endif()

get_property(module_files GLOBAL PROPERTY HETCOMM_MODULES)
list(TRANSFORM module_files REPLACE "(.+)" "$<TARGET_FILE:\\1>")
add_test(NAME exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh $<TARGET_FILE:hetcomm> ${module_files})
