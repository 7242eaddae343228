find_package(tomlplusplus REQUIRED)

add_library(hetbench_profile STATIC draft.cpp entry.cpp presence.cpp profile.cpp)
target_link_libraries(hetbench_profile PUBLIC hetbench_controller hetbench_topology PRIVATE tomlplusplus::tomlplusplus)
target_link_libraries(hetbench PRIVATE hetbench_profile)

hetcomm_add_test(profile_test LIBRARIES hetbench_profile SOURCES profile_test.cpp)
if(HETCOMM_TESTS)
  target_compile_definitions(profile_test PRIVATE HW_PROFILES="${PROJECT_SOURCE_DIR}/hw_profiles")
endif()
