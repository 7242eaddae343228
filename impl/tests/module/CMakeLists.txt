add_library(hetcomm_sample_vendor SHARED vendor.cpp)
hetcomm_add_test(module_test SOURCES module_test.cpp LIBRARIES hetcomm_internal)

foreach(name sample sample-old sample-orphan)
  hetcomm_add_module(${name} SOURCES sample.cpp)
  target_compile_definitions(hetcomm_${name} PRIVATE
    SAMPLE_VERSION="$<IF:$<STREQUAL:${name},sample-old>,0.0.0,${PROJECT_VERSION}>")
  add_dependencies(module_test hetcomm_${name})
endforeach()

# Without a run path, the loader cannot find the library that this one needs.
target_link_libraries(hetcomm_sample-orphan PRIVATE -Wl,--no-as-needed hetcomm_sample_vendor)
set_target_properties(hetcomm_sample-orphan PROPERTIES SKIP_BUILD_RPATH ON)
