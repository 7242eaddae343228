find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_library(hetbench_base INTERFACE)
target_include_directories(hetbench_base INTERFACE .)
target_link_libraries(hetbench_base INTERFACE fmt::fmt)

add_executable(hetbench cli/main.cpp)
target_link_libraries(hetbench PRIVATE hetbench_base CLI11::CLI11)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS HETBENCH_VERSION="${PROJECT_VERSION}")
