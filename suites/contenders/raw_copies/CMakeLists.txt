# libhetbench-RUNTIME.so: the runtime's own copies, for the floor and for the baselines that stage by hand.
function(hetbench_raw_copies target runtime library)
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/suites)
  target_link_libraries(${target} PRIVATE hetcomm::hetcomm ${library})
  # A runtime that is linked in must not be taken for the library's copy of it.
  hetcomm_limit_exports(${target} exports.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME hetbench-${runtime})
  add_dependencies(hetbench_contenders ${target})
endfunction()

foreach(runtime cuda hip opencl sycl ze)
  string(REGEX REPLACE "cuda|hip" gpu source ${runtime})
  if(TARGET hetcomm_runtime_${runtime})
    hetbench_raw_copies(hetbench_${runtime} ${runtime} hetcomm_runtime_${runtime} ${source}.cpp)
    hetcomm_install_module(hetbench_${runtime} hetbench $ORIGIN/..)
  endif()
  if(TARGET hetcomm_stand_in_${runtime})
    hetbench_raw_copies(hetbench_${runtime}_on_stand_in ${runtime} hetcomm_stand_in_${runtime}
                        $<TARGET_OBJECTS:hetbench_${runtime}>)
    set_target_properties(hetbench_${runtime}_on_stand_in PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
  endif()
endforeach()
