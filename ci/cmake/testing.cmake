if(HETCOMM_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  # The quick tests are those that ci/test runs first. They have the label `quick`, and this target builds what they need.
  add_custom_target(quick_tests)
endif()

# hetcomm_mark_quick(TEST TARGET...)
function(hetcomm_mark_quick test)
  set_property(TEST ${test} APPEND PROPERTY LABELS quick)
  add_dependencies(quick_tests ${ARGN})
endfunction()

# hetcomm_add_test(NAME [QUICK] SOURCES file... LIBRARIES target...): a GoogleTest program, built only with HETCOMM_TESTS.
function(hetcomm_add_test name)
  if(NOT HETCOMM_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg QUICK "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Optimising test bodies takes most of their compile time and gains nothing.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(labels "")
  if(arg_QUICK)
    set(labels LABELS quick)
    add_dependencies(quick_tests ${name})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 300 ${labels})
endfunction()

# hetbench_add_script_test(NAME SCRIPT QUICK class... PARTS class... UNSANITIZED class...): a test for each class of a
# Python script that drives hetbench. Those after UNSANITIZED are slow, and reach no code that the others do not.
function(hetbench_add_script_test name script)
  if(NOT HETCOMM_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "QUICK;PARTS;UNSANITIZED")
  if(NOT HETCOMM_SANITIZE)
    list(APPEND arg_PARTS ${arg_UNSANITIZED})
  endif()
  foreach(part IN LISTS arg_QUICK arg_PARTS)
    add_test(NAME ${name}.${part}
             COMMAND ${HETBENCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE:hetbench> ${part})
    set_tests_properties(${name}.${part} PROPERTIES TIMEOUT 900 RUN_SERIAL ON)
    if(part IN_LIST arg_QUICK)
      hetcomm_mark_quick(${name}.${part} hetbench)
    endif()
  endforeach()
endfunction()
