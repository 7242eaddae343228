# Another project, which uses hetcomm as an installed package or, given REPOSITORY, builds it as a part of itself.
# The tests copy it out of the tree, along with the examples that are its programs.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)  # The target must raise this.

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(hetcomm GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(hetcomm)
else()
  find_package(hetcomm ${WANTED_VERSION} REQUIRED)
endif()

foreach(name hello_client hello_server)
  add_executable(outside_${name} ${name}.cpp)
  target_link_libraries(outside_${name} PRIVATE hetcomm::hetcomm)
endforeach()
install(FILES CMakeLists.txt DESTINATION .)
