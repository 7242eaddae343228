# Compiles the files of a folder together, a dozen at a time. Most files are short, so much of a compiler's time would
# go into the same headers and templates for each. The price is that a name in an unnamed namespace must be unique in
# its folder.
#
# CMake's own UNITY_BUILD would name the files by absolute paths, so that ccache could not serve another checkout.

set(files_in_a_unit 12)

# Sets RESULT to whether SOURCE is one of the project's own files, and is compiled as the others of TARGET are.
function(hetcomm_may_join_unit result target source)
  set(${result} FALSE PARENT_SCOPE)
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS GENERATED SKIP_UNITY_BUILD_INCLUSION)
    get_source_file_property(value ${source} TARGET_DIRECTORY ${target} ${property})
    if(value)
      return()
    endif()
  endforeach()
  if(EXISTS ${source})
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

function(hetcomm_compile_together target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  get_target_property(output ${target} BINARY_DIR)
  file(REAL_PATH ${output} output)
  set(candidates ${sources})
  list(FILTER candidates INCLUDE REGEX "^[^$]*[.]cpp$")
  set(units "")
  foreach(source IN LISTS candidates)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} OUTPUT_VARIABLE path)
    hetcomm_may_join_unit(joins ${target} ${path})
    if(NOT joins)
      continue()
    endif()
    cmake_path(GET path PARENT_PATH group)
    cmake_path(GET group FILENAME group)
    if(target MATCHES "_test$")  # A test program has only a few files from each folder.
      set(group tests)
    endif()
    math(EXPR count_of_${group} "${count_of_${group}} + 1")
    math(EXPR part "(${count_of_${group}} - 1) / ${files_in_a_unit}")
    set(unit ${target}.${group}.${part})
    file(REAL_PATH ${path} path)
    file(RELATIVE_PATH path ${output} ${path})
    string(APPEND text_of_${unit} "#include \"${path}\"\n")
    list(APPEND sources_of_${unit} ${source})
    list(APPEND units ${unit})
  endforeach()

  list(REMOVE_DUPLICATES units)
  foreach(unit IN LISTS units)
    list(LENGTH sources_of_${unit} count)
    if(count GREATER 1)
      get_target_property(output ${target} BINARY_DIR)
      file(CONFIGURE OUTPUT ${output}/${unit}.cxx CONTENT "${text_of_${unit}}")
      list(REMOVE_ITEM sources ${sources_of_${unit}})
      list(APPEND sources ${output}/${unit}.cxx)
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY SOURCES ${sources})
  # One file's local name may be another's at file scope.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-shadow>
                                           $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wshadow=local>)
endfunction()

hetcomm_list_compiled(compiled ${PROJECT_SOURCE_DIR})
foreach(target IN LISTS compiled)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  # A contender's timed loops must not depend on what else the compiler sees.
  if(sources MATCHES "[.]cpp;.*[.]cpp" AND NOT folder MATCHES "/suites/contenders")
    hetcomm_compile_together(${target})
  endif()
endforeach()
