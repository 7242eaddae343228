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

# Appends to the list RESULT each target of FOLDER, and of the folders in it, that has sources and is not a test.
function(hetcomm_list_compiled result folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "INTERFACE|UTILITY" AND NOT target MATCHES "_test$")
      list(APPEND ${result} ${target})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    hetcomm_list_compiled(${result} ${inner})
  endforeach()
  return(PROPAGATE ${result})
endfunction()

get_property(modules GLOBAL PROPERTY HETCOMM_MODULES)
hetcomm_precompile(hetcomm_internal SHARED_WITH ${modules})
if(HETCOMM_CONFORMANCE)
  hetcomm_precompile(hetcomm_conformance_checks HEADERS <random> <set> <gtest/gtest.h>)
endif()
if(HETCOMM_HARNESS)
  hetcomm_list_compiled(harness ${PROJECT_SOURCE_DIR}/harness)
  list(REMOVE_ITEM harness hetbench_contender)  # Its one source is compiled as a user's is.
  list(REMOVE_ITEM harness hetbench_stats)  # It does without fmt, and so without the definitions that fmt brings.
  hetcomm_precompile(hetbench_base SHARED_WITH ${harness}
                     HEADERS <cmath> <filesystem> <fstream> <random> <set> <variant> <fmt/format.h>)
endif()
