# Compiles the files of a folder together, a dozen at a time. Most files are short, so nearly all of a compiler's time
# would go into the same headers and templates for each. The price is that a name in an unnamed namespace must be unique
# in its folder.

set(files_in_a_unit 12)

function(hetcomm_compile_together target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^$]*[.]cpp$")
  list(LENGTH sources count)
  if(count LESS 2)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # One file's local name may be another's at file scope.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-shadow> $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wshadow=local>)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    cmake_path(GET source PARENT_PATH unit)
    cmake_path(GET unit FILENAME unit)
    if(target MATCHES "_test$")  # A test program has only a few files from each folder.
      set(unit tests)
    endif()
    math(EXPR place_in_${unit} "${place_in_${unit}} + 1")
    math(EXPR part "(${place_in_${unit}} - 1) / ${files_in_a_unit}")
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${unit}_${part})
  endforeach()
endfunction()

hetcomm_list_compiled(compiled ${PROJECT_SOURCE_DIR})
foreach(target IN LISTS compiled)
  get_target_property(folder ${target} SOURCE_DIR)
  # A contender's timed loops must not depend on what else the compiler sees.
  if(NOT folder MATCHES "/suites/contenders")
    hetcomm_compile_together(${target})
  endif()
endforeach()
