# Where things are installed. Every path from one installed file to another is relative, so the tree can be moved.

# Options and Capabilities grow by fields, so each minor release has a binary interface, and a soname, of its own.
set(hetcomm_abi ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Named likewise, so that a program that was linked to an older release keeps that release's modules.
set(hetcomm_module_folder hetcomm-${hetcomm_abi})

include(GNUInstallDirs)
set(hetcomm_data_folder ${CMAKE_INSTALL_DATADIR}/hetcomm)
file(RELATIVE_PATH hetcomm_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH hetcomm_bin_to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/hetcomm)

# A vendor's library from outside the system's folders stays the one that was built against.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# hetcomm_set_run_path(TARGET FOLDER...): one run path serves before and after installing. To leave room for changing
# it, CMake would add empty entries, which the loader takes for the current folder.
function(hetcomm_set_run_path target)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${ARGN})
  set_property(TARGET ${target} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# hetcomm_install_module(TARGET COMPONENT [RUN_PATH...])
function(hetcomm_install_module target component)
  if(HETCOMM_INSTALL)
    hetcomm_set_run_path(${target} ${ARGN})
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${hetcomm_module_folder} COMPONENT ${component})
  endif()
endfunction()

# hetbench_install_program(TARGET): hetbench looks for the others beside itself, and for plug-ins on its run path.
function(hetbench_install_program target)
  if(HETCOMM_INSTALL)
    set(lib $ORIGIN/${hetcomm_bin_to_lib})
    set(built_lib $ORIGIN/../lib)
    if(has_many_configurations)
      set(built_lib $ORIGIN/../../lib/$<CONFIG>)
    endif()
    hetcomm_set_run_path(${target} ${lib} ${lib}/${hetcomm_module_folder} ${built_lib})
    install(TARGETS ${target} RUNTIME COMPONENT hetbench)
  endif()
endfunction()
