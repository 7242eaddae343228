add_library(hetbench_profile STATIC draft.cpp entry.cpp presence.cpp profile.cpp shipped.cpp)
target_link_libraries(hetbench_profile PUBLIC hetbench_controller hetbench_topology
                      PRIVATE Boost::headers tomlplusplus::tomlplusplus)
target_link_libraries(hetbench PRIVATE hetbench_profile)
set_source_files_properties(shipped.cpp PROPERTIES COMPILE_DEFINITIONS HETBENCH_DATA_FOLDER="${hetcomm_bin_to_data}")
# Where hetbench finds them before it is installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/hetcomm)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/hw_profiles ${PROJECT_BINARY_DIR}/share/hetcomm/hw_profiles SYMBOLIC)

hetcomm_add_test(profile_test LIBRARIES hetbench_profile SOURCES profile_test.cpp)
if(HETCOMM_TESTS)
  target_compile_definitions(profile_test PRIVATE HW_PROFILES="${PROJECT_SOURCE_DIR}/hw_profiles")
endif()
