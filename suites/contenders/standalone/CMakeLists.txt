# Contenders that are built as users build theirs. Each is left out where its library is missing.
function(hetbench_standalone_stack stack)
  hetbench_add_contender(hetbench-worker-${stack} ${ARGN})
  hetbench_install_program(hetbench-worker-${stack})
  add_dependencies(hetbench hetbench-worker-${stack})
endfunction()

pkg_check_modules(ZEROMQ QUIET IMPORTED_TARGET libzmq)
if(ZEROMQ_FOUND)
  hetbench_standalone_stack(zeromq zeromq.cpp LIBRARIES PkgConfig::ZEROMQ)
endif()

find_package(iceoryx_posh 2.0...<2.90 QUIET)
if(iceoryx_posh_FOUND)
  hetbench_standalone_stack(iceoryx iceoryx.cpp roudi.cpp LIBRARIES iceoryx_posh::iceoryx_posh)
endif()
