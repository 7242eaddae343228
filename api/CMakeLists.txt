add_library(hetcomm_api INTERFACE)
target_include_directories(hetcomm_api INTERFACE include)
target_compile_features(hetcomm_api INTERFACE cxx_std_20)

if(HETCOMM_TESTS AND NOT HETCOMM_SANITIZE)
  add_test(NAME misuse COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/tests/misuse_test.py ${CMAKE_CXX_COMPILER})
endif()
