# What differs between a build of this project and a build of another that includes it. Read before project().

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # The level that every published figure was measured at.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags used by the CXX compiler during RELEASE builds.")
endif()
set(parent_version "${CMAKE_PROJECT_VERSION}")

macro(hetcomm_begin)
  get_property(has_many_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(PROJECT_IS_TOP_LEVEL AND NOT has_many_configurations AND NOT CMAKE_BUILD_TYPE)
    set_property(CACHE CMAKE_BUILD_TYPE PROPERTY VALUE Release)
  endif()
  get_property(parent_cache DIRECTORY PROPERTY CACHE_VARIABLES)
  # project() lends its version to a parent that has none.
  if(parent_version STREQUAL "")
    list(FILTER parent_cache EXCLUDE REGEX "^CMAKE_PROJECT_VERSION")
  endif()
endmacro()

# Leaves a parent's cache as it was, but for our own entries. Otherwise the CUDA that we found, say, would be the one
# that its own search returns.
function(hetcomm_end)
  if(PROJECT_IS_TOP_LEVEL)
    return()
  endif()
  get_property(added DIRECTORY PROPERTY CACHE_VARIABLES)
  list(REMOVE_ITEM added ${parent_cache})
  list(FILTER added EXCLUDE REGEX "^(HETCOMM|hetcomm)_")
  foreach(entry IN LISTS added)
    unset(${entry} CACHE)
  endforeach()
endfunction()
