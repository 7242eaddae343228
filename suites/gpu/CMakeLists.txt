# hetcomm-RUNTIME-checks: what the conformance suite cannot ask, since it knows no vendor's calls. ci/test-gpu runs it on
# a GPU, and the tests run the same objects on the stand-in runtime.
foreach(runtime cuda hip)
  if(NOT TARGET hetcomm_runtime_${runtime} OR NOT TARGET GTest::gmock)
    continue()
  endif()
  set(checks hetcomm_${runtime}_checks)
  add_library(${checks} OBJECT ordering.cpp $<$<STREQUAL:${runtime},cuda>:virtual_memory.cpp>)
  target_include_directories(${checks} PRIVATE ..)
  target_link_libraries(${checks} PUBLIC hetcomm_api hetcomm_headers_${runtime} GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
  target_compile_options(${checks} PRIVATE -O0)

  add_executable(hetcomm-${runtime}-checks)
  target_link_libraries(hetcomm-${runtime}-checks PRIVATE ${checks} hetcomm::hetcomm hetcomm_runtime_${runtime})
  hetbench_install_program(hetcomm-${runtime}-checks)

  if(TARGET hetcomm_stand_in_${runtime})
    set(stand_in ${PROJECT_BINARY_DIR}/stand-in)
    add_executable(${checks}_on_stand_in)
    target_link_libraries(${checks}_on_stand_in PRIVATE ${checks} hetcomm::hetcomm hetcomm_stand_in_${runtime})
    set_target_properties(${checks}_on_stand_in PROPERTIES OUTPUT_NAME hetcomm-${runtime}-checks
                          RUNTIME_OUTPUT_DIRECTORY ${stand_in})
    add_dependencies(${checks}_on_stand_in hetcomm_${runtime}_on_stand_in)
    add_test(NAME ${runtime}.Checks COMMAND ${checks}_on_stand_in)
    set_tests_properties(${runtime}.Checks PROPERTIES TIMEOUT 300 ENVIRONMENT LD_LIBRARY_PATH=${stand_in})
  endif()
endforeach()
