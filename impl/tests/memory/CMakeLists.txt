hetcomm_add_test(window_test SOURCES window_test.cpp LIBRARIES hetcomm::hetcomm hetcomm_simulator)

# Its cases on real dma-bufs run in the guest of ci/test-rdma.
find_path(DRM_INCLUDE_DIR libdrm/drm.h)
if(DRM_INCLUDE_DIR AND NOT HETCOMM_SANITIZE)
  add_executable(dmabuf_test dmabuf_test.cpp)
  target_link_libraries(dmabuf_test PRIVATE hetcomm::hetcomm hetcomm_simulator GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
  target_compile_options(dmabuf_test PRIVATE -O0)
  set_target_properties(dmabuf_test PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME dmabuf.Refusal COMMAND dmabuf_test --gtest_filter=DmaBufRefusal.*)
endif()

# A vendor's runtime is not built with the sanitizers.
if(HETCOMM_SANITIZE OR NOT TARGET hetcomm_opencl)
  return()
endif()
hetcomm_add_test(opencl_test SOURCES opencl_test.cpp
                 LIBRARIES hetcomm::hetcomm hetcomm_simulator hetcomm_runtime_opencl ${CMAKE_DL_LIBS})
set_target_properties(opencl_test PROPERTIES ENABLE_EXPORTS ON)
# It interprets every command, and reports misuse of the API in its output alone. It has no shared virtual memory.
find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  add_test(NAME opencl.oclgrind COMMAND ${OCLGRIND} --check-api $<TARGET_FILE:opencl_test>
                                        --gtest_filter=OpenCl.*-*SharedVirtualMemory)
  set_tests_properties(opencl.oclgrind PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "Oclgrind -|OCLGRIND|Invalid ")
endif()
