# A .mod file serves only the compiler that made it, so the sources are installed too.
set(sources hetcomm_c.f90 hetcomm_arguments.f90 hetcomm_memory.f90 hetcomm_remotes.f90 hetcomm_endpoints.f90
            hetcomm_groups.f90 hetcomm_topics.f90 hetcomm.f90)
set(module_folder ${PROJECT_BINARY_DIR}/fortran)
add_library(hetcomm_fortran STATIC ${sources})
add_library(hetcomm::fortran ALIAS hetcomm_fortran)
target_include_directories(hetcomm_fortran INTERFACE $<BUILD_INTERFACE:${module_folder}>)
target_link_libraries(hetcomm_fortran PUBLIC hetcomm::c)
set_target_properties(hetcomm_fortran PROPERTIES OUTPUT_NAME hetcomm-fortran EXPORT_NAME fortran
                      Fortran_MODULE_DIRECTORY ${module_folder} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(HETCOMM_INSTALL)
  set(installed_folder ${CMAKE_INSTALL_LIBDIR}/fortran/hetcomm)
  install(TARGETS hetcomm_fortran EXPORT hetcomm ARCHIVE COMPONENT development INCLUDES DESTINATION ${installed_folder})
  install(DIRECTORY ${module_folder}/ DESTINATION ${installed_folder} COMPONENT development)
  install(FILES ${sources} DESTINATION ${hetcomm_data_folder}/fortran COMPONENT development)
endif()
