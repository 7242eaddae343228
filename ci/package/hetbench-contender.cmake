# hetbench_add_contender(NAME [SOURCES] file... [LIBRARIES item...]): the program NAME, a worker that
# `hetbench run --contender` measures. See docs/how-to/own-library.md.
function(hetbench_add_contender name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(NOT TARGET hetbench::contender)
    message(FATAL_ERROR "hetbench_add_contender needs a hetcomm that was built with hetbench: HETCOMM_HARNESS=ON")
  endif()
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS} ${arg_SOURCES})
  # As a property, so that the caller may go on with either form of target_link_libraries.
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES hetbench::contender ${arg_LIBRARIES})

  # The timed loops are compiled into this program, so they get the flags that hetbench's own have. Without the
  # alignment, a change elsewhere moves a loop across a cache line, which is worth a tenth of the fastest figures.
  target_compile_options(${name} PRIVATE -falign-functions=64 $<$<NOT:$<CONFIG:Release,RelWithDebInfo>>:-O2>)
  if(DEFINED CMAKE_BUILD_TYPE AND NOT CMAKE_BUILD_TYPE MATCHES "[Rr][Ee][Ll]" AND NOT HETCOMM_SANITIZE)
    message(WARNING "${name} is optimised, but any library that this project builds for it is not. "
                    "Configure with -DCMAKE_BUILD_TYPE=Release before you trust its figures.")
  endif()
endfunction()
