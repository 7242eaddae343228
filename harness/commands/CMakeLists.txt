set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(hetbench_commit BYPRODUCTS ${commit_source}
                  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${commit_source} -P ${CMAKE_CURRENT_SOURCE_DIR}/commit.cmake)

set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS HETBENCH_VERSION="${PROJECT_VERSION}")
add_executable(hetbench
  cases.cpp
  check.cpp
  compare.cpp
  complete.cpp
  conditions.cpp
  context.cpp
  export.cpp
  gate.cpp
  gate_builds.cpp
  gate_programs.cpp
  gate_stored.cpp
  gate_workers.cpp
  given_options.cpp
  host.cpp
  import.cpp
  labels.cpp
  list.cpp
  load.cpp
  main.cpp
  manual_page.cpp
  options_measuring.cpp
  options_results.cpp
  output.cpp
  plan.cpp
  probe.cpp
  report.cpp
  run.cpp
  selection.cpp
  validate.cpp
  watching.cpp
  worker.cpp
  workers.cpp
  ${commit_source})
# Only the commands see the whole of harness/, and so this folder.
target_include_directories(hetbench PRIVATE ..)
target_link_libraries(hetbench PRIVATE hetbench_compare hetbench_import hetbench_programs hetbench_report
                                       hetbench_validate CLI11::CLI11)
hetbench_install_program(hetbench)

if(HETCOMM_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/hetbench.1)
  add_custom_command(OUTPUT ${page} COMMAND hetbench manual > ${page} DEPENDS hetbench)
  add_custom_target(hetbench_manual_page ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT hetbench)
endif()
