add_library(hetbench_worker_main OBJECT main.cpp)
target_link_libraries(hetbench_worker_main PUBLIC hetbench_worker)
get_property(separate_stacks GLOBAL PROPERTY HETBENCH_SEPARATE_STACKS)
foreach(stack IN LISTS separate_stacks)
  add_executable(hetbench-worker-${stack})
  target_link_libraries(hetbench-worker-${stack} PRIVATE hetbench_worker_main hetbench_${stack})
  add_dependencies(hetbench hetbench-worker-${stack})
  if(NOT stack MATCHES "-newer$")  # Those are tied to a folder of this machine.
    hetbench_install_program(hetbench-worker-${stack})
  endif()
endforeach()

# What a user's worker links. It is one static library that needs only the C++ runtime, so that the worker is one file
# which outlasts this release. Hence it takes just those objects that use neither fmt nor hetcomm.
set(from_os counters.cpp quota.cpp scheduling.cpp)
set(from_worker kernel_log.cpp monitor.cpp peers.cpp protocol.cpp real_time.cpp reporter.cpp serve.cpp)
foreach(layer os worker)
  list(JOIN from_${layer} | names)
  list(APPEND in_every_worker "$<FILTER:$<TARGET_OBJECTS:hetbench_${layer}>,INCLUDE,/(${names})[.]o$>")
  list(TRANSFORM from_${layer} PREPEND ../${layer}/)
  set_source_files_properties(${from_${layer}} TARGET_DIRECTORY hetbench_${layer} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endforeach()
add_library(hetbench_contender STATIC user_main.cpp $<TARGET_OBJECTS:hetbench_loops> $<TARGET_OBJECTS:hetbench_posix>
            ${in_every_worker})
add_library(hetbench::contender ALIAS hetbench_contender)
set_target_properties(hetbench_contender PROPERTIES OUTPUT_NAME hetbench-contender EXPORT_NAME contender)
target_compile_features(hetbench_contender PUBLIC cxx_std_20)
target_include_directories(hetbench_contender PRIVATE .. PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/suites/include>
                                                                $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/suites>)
target_link_options(hetbench_contender INTERFACE -pthread)
