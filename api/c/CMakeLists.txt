# The C interface. libhetcomm exports it, but has the minor release in its soname, for the sake of C++. So
# libhetcomm-c holds it too, under the major release alone: a program that links that runs on every later one.
add_library(hetcomm_c_objects OBJECT
  arguments.cpp buffer.cpp constants.cpp endpoint.cpp errors.cpp group.cpp options.cpp poller.cpp pool.cpp remote.cpp
  request.cpp setup.cpp topic.cpp)
target_link_libraries(hetcomm_c_objects PRIVATE hetcomm_api)
# Vectorising would load two fields of a Result at once, and so wait for their separate stores.
target_compile_options(hetcomm_c_objects PRIVATE -fno-tree-slp-vectorize -fno-plt)

add_library(hetcomm_c SHARED $<TARGET_OBJECTS:hetcomm_c_objects>)
add_library(hetcomm::c ALIAS hetcomm_c)
target_include_directories(hetcomm_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)
target_link_libraries(hetcomm_c PRIVATE hetcomm::hetcomm Threads::Threads)
set_target_properties(hetcomm_c PROPERTIES OUTPUT_NAME hetcomm-c EXPORT_NAME c
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# As a filter, it leaves the calls to libhetcomm, whose code Options::realtime keeps in memory.
target_link_options(hetcomm_c PRIVATE LINKER:--filter=libhetcomm.so.${hetcomm_abi})
hetcomm_limit_exports(hetcomm_c exports.map)
hetcomm_set_run_path(hetcomm_c $ORIGIN)
