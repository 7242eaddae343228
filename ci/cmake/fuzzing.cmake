# libFuzzer programs, which the `fuzz` preset links and runs briefly, and ci/fuzz for longer. Other builds only know how
# to compile them, for the linter.
add_custom_target(fuzzers)

# hetcomm_add_fuzzer(NAME SOURCES file... LIBRARIES target... SEEDS glob... OPTIONS libfuzzer-option...
# ENVIRONMENT name=value...): the program NAME_fuzz. Its seeds, and its command line with a word on each line, are put in
# the folder fuzz/NAME of the build. It exits with 77 if this machine cannot run it.
function(hetcomm_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;SEEDS;OPTIONS;ENVIRONMENT")
  if(NOT HETCOMM_SANITIZE MATCHES "fuzzer")
    add_library(${name}_fuzz OBJECT EXCLUDE_FROM_ALL ${name}_fuzz.cpp ${arg_SOURCES})
    target_link_libraries(${name}_fuzz PRIVATE ${arg_LIBRARIES})
    return()
  endif()
  add_executable(${name}_fuzz ${name}_fuzz.cpp ${arg_SOURCES})
  target_link_libraries(${name}_fuzz PRIVATE ${arg_LIBRARIES})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}_fuzz)

  set(folder ${PROJECT_BINARY_DIR}/fuzz/${name})
  file(GLOB seeds LIST_DIRECTORIES false CONFIGURE_DEPENDS ${arg_SEEDS} seeds/${name}/*)
  file(REMOVE_RECURSE ${folder}/seeds)
  file(MAKE_DIRECTORY ${folder}/seeds)
  foreach(seed IN LISTS seeds)
    cmake_path(RELATIVE_PATH seed BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE copy)
    string(REPLACE / _ copy ${copy})
    configure_file(${seed} ${folder}/seeds/${copy} COPYONLY)
  endforeach()
  set(command env ${arg_ENVIRONMENT} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}_fuzz
              -timeout=40 -max_len=8192 -len_control=0 -malloc_limit_mb=64 -artifact_prefix=${folder}/ ${arg_OPTIONS})
  list(JOIN command "\n" lines)
  file(WRITE ${folder}/command "${lines}\n")

  # libFuzzer adds what it finds to the first folder. This run starts without the corpus of ci/fuzz, and so stays brief.
  add_test(NAME fuzz.${name} WORKING_DIRECTORY ${folder}
           COMMAND sh -c "rm -rf brief && mkdir brief && exec \"$@\" brief seeds" sh ${command} -max_total_time=2 -seed=1)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz SKIP_RETURN_CODE 77)
endfunction()
