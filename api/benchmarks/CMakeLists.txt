# The programs of ci/bench-bindings.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_executable(c_against_cpp c_against_cpp.cpp in_c.c)
target_link_libraries(c_against_cpp PRIVATE hetcomm::c hetcomm::hetcomm)
set_source_files_properties(in_c.c PROPERTIES COMPILE_OPTIONS -O2)  # As for C++, where CMake would give C -O3.
add_executable(stamped_frames stamped_frames.cpp)
target_link_libraries(stamped_frames PRIVATE hetcomm::hetcomm)
