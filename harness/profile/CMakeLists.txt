set_source_files_properties(shipped.cpp TARGET_DIRECTORY hetbench_profile
                            PROPERTIES COMPILE_DEFINITIONS HETBENCH_DATA_FOLDER="${hetcomm_bin_to_data}")
# Where hetbench finds them before it is installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/hetcomm)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/hw_profiles ${PROJECT_BINARY_DIR}/share/hetcomm/hw_profiles SYMBOLIC)
