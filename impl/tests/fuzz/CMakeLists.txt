# libFuzzer programs, which the `fuzz` preset links and runs briefly. For a longer run, start one by hand.
# Other builds only compile them.
foreach(name access address frame handshake lane)
  if(HETCOMM_SANITIZE MATCHES "fuzzer")
    add_executable(${name}_fuzz ${name}_fuzz.cpp)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
    add_test(NAME fuzz.${name} COMMAND ${name}_fuzz -max_total_time=8 -timeout=40 -seed=1 -max_len=8192 -len_control=10
                                       -malloc_limit_mb=64)
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz)
    list(APPEND fuzzers ${name}_fuzz)
  else()
    add_library(${name}_fuzz OBJECT EXCLUDE_FROM_ALL ${name}_fuzz.cpp)
  endif()
  target_link_libraries(${name}_fuzz PRIVATE hetcomm_internal)
endforeach()
add_custom_target(fuzzers DEPENDS ${fuzzers})
