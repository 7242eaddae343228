foreach(name access control datagram frame group handshake lane topic)
  hetcomm_add_fuzzer(${name} LIBRARIES hetcomm_internal)
endforeach()

hetcomm_add_fuzzer(address LIBRARIES hetcomm_internal)
if(TARGET hetcomm_verbs)
  target_sources(address_fuzz PRIVATE ../../transport/verbs/settings.cpp)
  target_link_libraries(address_fuzz PRIVATE PkgConfig::hetcomm_vendor_verbs)
  target_compile_definitions(address_fuzz PRIVATE HAS_VERBS)
endif()

# Short buffers make libfabric's set-up quicker. One of its libraries would otherwise take over the fatal signals.
hetcomm_add_fuzzer(offer LIBRARIES hetcomm_internal ENVIRONMENT FI_OFI_RXM_BUFFER_SIZE=1024 IPATH_NO_BACKTRACE=1
                   OPTIONS -max_len=256 -malloc_limit_mb=512 -detect_leaks=0 -entropic_scale_per_exec_time=1)
if(TARGET hetcomm_ofi)
  target_link_libraries(offer_fuzz PRIVATE $<TARGET_OBJECTS:hetcomm_ofi> PkgConfig::hetcomm_vendor_ofi)
  target_compile_definitions(offer_fuzz PRIVATE HAS_OFI)
endif()

if(TARGET hetcomm_verbs)
  hetcomm_add_fuzzer(verbs SOURCES fake_adapter.cpp
                     LIBRARIES $<TARGET_OBJECTS:hetcomm_verbs> hetcomm_internal PkgConfig::hetcomm_vendor_verbs)
endif()

set(kinds "")
foreach(kind cuda hip ze)
  if(TARGET hetcomm_${kind})
    list(APPEND kinds ${kind})
  endif()
endforeach()
if(kinds)
  hetcomm_add_fuzzer(handle LIBRARIES hetcomm::hetcomm hetcomm_simulator OPTIONS -max_len=64
                     ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/stand-in
                                 ZE_ENABLE_ALT_DRIVERS=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libhetcomm_ze_driver.so)
  list(JOIN kinds "\",\"" names)
  target_compile_definitions(handle_fuzz PRIVATE "TESTED_KINDS=\"${names}\"")
  add_dependencies(handle_fuzz stand_in_runtimes)
endif()
