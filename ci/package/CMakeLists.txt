# The library's install rules, the files that describe it to other builds, hetbench's data, and CPack's packages.
# Modules and programs are installed where they are defined.
set(root ${PROJECT_SOURCE_DIR})

install(TARGETS hetcomm hetcomm_c EXPORT hetcomm
        LIBRARY COMPONENT library NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Even when empty, since the library would otherwise look for modules beside itself.
install(DIRECTORY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${hetcomm_module_folder} COMPONENT library)
install(DIRECTORY ${root}/api/include/ TYPE INCLUDE COMPONENT development)
install(FILES NOTICE TYPE DOC COMPONENT library)
install(FILES ${root}/README.md ${root}/CHANGELOG.md TYPE DOC COMPONENT development)
install(DIRECTORY ${root}/docs TYPE DOC COMPONENT development)
install(DIRECTORY ${root}/api/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/api COMPONENT development
        FILES_MATCHING PATTERN *.cpp PATTERN *.hpp PATTERN *.f90)

include(CMakePackageConfigHelpers)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hetcomm)
install(EXPORT hetcomm NAMESPACE hetcomm:: FILE hetcomm-targets.cmake DESTINATION ${cmake_folder} COMPONENT development)
# Whoever looks for the package is about to compile, so source compatibility is what counts.
write_basic_package_version_file(hetcomm-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES hetcomm-config.cmake hetbench-contender.cmake ${CMAKE_CURRENT_BINARY_DIR}/hetcomm-config-version.cmake
        DESTINATION ${cmake_folder} COMPONENT development)

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(package hetcomm hetcomm-c hetcomm-fortran)
  string(REPLACE - _ target ${package})
  if(TARGET ${target})
    configure_file(${package}.pc.in ${package}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
  endif()
endforeach()

if(HETCOMM_HARNESS)
  # What users build their workers from. The suites are templates, so their headers go too, and so do the two
  # examples that the manual names.
  set(detail_folder ${CMAKE_INSTALL_INCLUDEDIR}/hetbench/detail)
  install(TARGETS hetbench_contender EXPORT hetbench ARCHIVE COMPONENT development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${detail_folder})
  install(EXPORT hetbench NAMESPACE hetbench:: FILE hetbench-targets.cmake DESTINATION ${cmake_folder} COMPONENT development)
  install(DIRECTORY ${root}/suites/include/ TYPE INCLUDE COMPONENT development)
  install(DIRECTORY ${root}/suites/performance DESTINATION ${detail_folder} COMPONENT development
          FILES_MATCHING PATTERN *.hpp)
  install(FILES ${root}/suites/contenders/adapter.hpp ${root}/suites/contenders/posix.hpp
                ${root}/suites/contenders/waiting.hpp DESTINATION ${detail_folder}/contenders COMPONENT development)
  install(DIRECTORY ${root}/suites/contenders/standalone DESTINATION ${CMAKE_INSTALL_DOCDIR}/suites/contenders
          COMPONENT development FILES_MATCHING PATTERN *pp)

  install(FILES hetbench.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME hetbench
          COMPONENT hetbench)
  install(DIRECTORY ${root}/hw_profiles DESTINATION ${hetcomm_data_folder} COMPONENT hetbench)
  install(PROGRAMS ${root}/ci/test-gpu DESTINATION ${hetcomm_data_folder} COMPONENT hetbench)
  install(FILES ${root}/results/hetbench-results.schema.json DESTINATION ${hetcomm_data_folder} COMPONENT hetbench)
  # The report's page is inside hetbench.
  install(DIRECTORY ${root}/dashboards/grafana ${root}/dashboards/prometheus DESTINATION ${hetcomm_data_folder}/dashboards
          COMPONENT hetbench PATTERN generator EXCLUDE PATTERN *_test.yml EXCLUDE)
  install(PROGRAMS ${root}/dashboards/start DESTINATION ${hetcomm_data_folder}/dashboards COMPONENT hetbench)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The hetcomm project" CACHE STRING "The Maintainer of the .deb")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/generators.cmake)
set(CPACK_HETCOMM_HARNESS ${HETCOMM_HARNESS})
set(CPACK_HETCOMM_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_CROSSCOMPILING AND CMAKE_FIND_ROOT_PATH)
  list(GET CMAKE_FIND_ROOT_PATH 0 CPACK_HETCOMM_TARGET_ROOT)
endif()
set(CPACK_HETCOMM_BINDIR ${CMAKE_INSTALL_BINDIR})
set(CPACK_HETCOMM_LIBDIR ${CMAKE_INSTALL_LIBDIR})
set(CPACK_HETCOMM_MODULE_FOLDER ${hetcomm_module_folder})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A C++20 library for send and receive, read and write, and atomics, with its headers.")
if(HETCOMM_HARNESS)
  string(APPEND CPACK_DEBIAN_PACKAGE_DESCRIPTION "\nhetbench validates it, measures it against others, and gates releases.")
endif()
# A package that is built against this one comes to depend on this minor release, or in C, on any from it on.
math(EXPR next_minor "${PROJECT_VERSION_MINOR} + 1")
file(CONFIGURE OUTPUT shlibs CONTENT
     "libhetcomm ${hetcomm_abi} hetcomm (>= ${hetcomm_abi}), hetcomm (<< ${PROJECT_VERSION_MAJOR}.${next_minor})\nlibhetcomm-c ${PROJECT_VERSION_MAJOR} hetcomm (>= ${hetcomm_abi})\n")
file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/shlibs ${CMAKE_CURRENT_BINARY_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
