# Two fifths of a first build would go into parsing the same standard headers again for each file.
#
# GCC takes the optimisation settings of a precompiled header for those of the file, so only files with the very same
# flags share one. The suites and the contenders are few, and have none.

set(standard_headers <algorithm> <array> <atomic> <chrono> <cstring> <deque> <functional> <map> <memory> <mutex>
                     <optional> <ranges> <span> <stdexcept> <string> <thread> <unordered_map> <vector>)

# hetcomm_precompile(OWNER HEADERS header... SHARED_WITH target...)
function(hetcomm_precompile owner)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;SHARED_WITH")
  list(REMOVE_ITEM arg_SHARED_WITH ${owner})
  target_precompile_headers(${owner} PRIVATE ${standard_headers} ${arg_HEADERS})
  foreach(target IN LISTS arg_SHARED_WITH)
    target_precompile_headers(${target} REUSE_FROM ${owner})
    target_compile_options(${target} PRIVATE -fPIC)  # A program would have -fPIE.
  endforeach()

  foreach(target ${owner} ${arg_SHARED_WITH})
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
      get_source_file_property(own_flags ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
      if(own_flags)
        set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
      endif()
    endforeach()
  endforeach()
endfunction()

get_property(modules GLOBAL PROPERTY HETCOMM_MODULES)
hetcomm_precompile(hetcomm_internal SHARED_WITH ${modules})
if(HETCOMM_CONFORMANCE)
  hetcomm_precompile(hetcomm_conformance_checks HEADERS <random> <set> <gtest/gtest.h>)
endif()
if(HETCOMM_HARNESS)
  hetcomm_list_compiled(harness ${PROJECT_SOURCE_DIR}/harness)
  list(FILTER harness INCLUDE REGEX "^hetbench")
  list(REMOVE_ITEM harness hetbench_contender)  # Its one source is compiled as a user's is.
  list(REMOVE_ITEM harness hetbench_stats)  # It does without fmt, and so without the definitions that fmt brings.
  hetcomm_precompile(hetbench_base SHARED_WITH ${harness}
                     HEADERS <cmath> <filesystem> <fstream> <random> <set> <variant> <fmt/format.h>)
endif()
if(HETCOMM_TESTS)
  hetcomm_list_compiled(tests ${PROJECT_SOURCE_DIR})
  list(FILTER tests INCLUDE REGEX "_test$")
  foreach(test IN LISTS tests)
    get_target_property(libraries ${test} LINK_LIBRARIES)
    if(NOT GTest::gmock IN_LIST libraries)
      list(REMOVE_ITEM tests ${test})
    endif()
  endforeach()
  # An owner's macros must all be defined for those that share its header, so this one has none of its own.
  file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
  add_library(hetcomm_test_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/test_headers.cpp)
  target_link_libraries(hetcomm_test_headers PRIVATE GTest::gmock)
  target_compile_options(hetcomm_test_headers PRIVATE -O0)
  hetcomm_precompile(hetcomm_test_headers HEADERS <filesystem> <random> <gmock/gmock.h> SHARED_WITH ${tests})
endif()
