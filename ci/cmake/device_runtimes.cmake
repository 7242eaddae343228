# For each device runtime that is installed, the target hetcomm_runtime_NAME; and for CUDA and HIP, whose logic is tested
# against a stand-in, hetcomm_headers_NAME as well. GPU(Malloc) is cudaMalloc or hipMalloc.
set(HETCOMM_DEVICES "cuda;hip;opencl;sycl;ze" CACHE STRING "The device runtimes to look for")

function(hetcomm_add_runtime name include_folders libraries definitions)
  add_library(hetcomm_headers_${name} INTERFACE)
  target_include_directories(hetcomm_headers_${name} SYSTEM INTERFACE ${include_folders})
  target_compile_definitions(hetcomm_headers_${name} INTERFACE ${definitions})
  add_library(hetcomm_runtime_${name} INTERFACE)
  target_link_libraries(hetcomm_runtime_${name} INTERFACE hetcomm_headers_${name} ${libraries})
endfunction()

set(HETCOMM_CUDA_TARGET "" CACHE PATH "In a cross build, a copy of the target's CUDA: the folder with include/ and lib/")

# Sets what find_package(CUDAToolkit) would, without a compiler to ask.
function(hetcomm_take_cuda_from folder)
  file(GLOB archive ${folder}/lib/libcudart_static.a ${folder}/lib64/libcudart_static.a)
  if(NOT archive OR NOT EXISTS ${folder}/include/cuda_runtime_api.h)
    message(FATAL_ERROR "HETCOMM_CUDA_TARGET: ${folder} lacks include/cuda_runtime_api.h or lib/libcudart_static.a")
  endif()
  list(GET archive 0 archive)
  add_library(CUDA::cudart_static INTERFACE IMPORTED)
  target_link_libraries(CUDA::cudart_static INTERFACE ${archive} Threads::Threads ${CMAKE_DL_LIBS} rt)
  file(STRINGS ${folder}/include/cuda_runtime_api.h definition REGEX "^#define CUDART_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${definition}")
  math(EXPR CUDAToolkit_VERSION_MAJOR "${version} / 1000")
  math(EXPR minor "${version} % 1000 / 10")
  set(CUDAToolkit_VERSION ${CUDAToolkit_VERSION_MAJOR}.${minor})
  set(CUDAToolkit_INCLUDE_DIRS ${folder}/include)
  set(CUDAToolkit_FOUND ON)
  return(PROPAGATE CUDAToolkit_FOUND CUDAToolkit_VERSION CUDAToolkit_VERSION_MAJOR CUDAToolkit_INCLUDE_DIRS)
endfunction()

if("cuda" IN_LIST HETCOMM_DEVICES)
  if(HETCOMM_CUDA_TARGET)
    hetcomm_take_cuda_from(${HETCOMM_CUDA_TARGET})
  else()
    find_package(CUDAToolkit QUIET)
  endif()
  if(CUDAToolkit_FOUND AND CUDAToolkit_VERSION VERSION_LESS 11.4)
    message(WARNING "Not building the cuda module, which needs CUDA 11.4 or later: this is ${CUDAToolkit_VERSION}")
  elseif(TARGET CUDA::cudart_static)
    # Linked in, the runtime needs only the driver on a target, and keeps its error state apart from the application's.
    hetcomm_add_runtime(cuda "${CUDAToolkit_INCLUDE_DIRS}" CUDA::cudart_static
                        "GPU_PREFIX=cuda;GPU_HEADER=\"cuda_runtime_api.h\";GPU_MAJOR_VERSION=${CUDAToolkit_VERSION_MAJOR}")
  endif()
endif()

# HIP's own CMake package needs its compiler, and nothing here is device code.
if("hip" IN_LIST HETCOMM_DEVICES)
  find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS /opt/rocm/include)
  find_library(HIP_LIBRARY amdhip64 PATHS /opt/rocm/lib)
  if(HIP_INCLUDE_DIR AND HIP_LIBRARY)
    hetcomm_add_runtime(hip ${HIP_INCLUDE_DIR} ${HIP_LIBRARY}
                        "__HIP_PLATFORM_AMD__;GPU_PREFIX=hip;GPU_HEADER=\"hip/hip_runtime_api.h\"")
  endif()
endif()

if("opencl" IN_LIST HETCOMM_DEVICES)
  find_path(OPENCL_INCLUDE_DIR CL/cl.h)
  find_library(OPENCL_LIBRARY OpenCL)
  if(OPENCL_INCLUDE_DIR AND OPENCL_LIBRARY)
    hetcomm_add_runtime(opencl ${OPENCL_INCLUDE_DIR} ${OPENCL_LIBRARY}
                        "CL_TARGET_OPENCL_VERSION=200;CL_USE_DEPRECATED_OPENCL_1_2_APIS")
  endif()
endif()

if("ze" IN_LIST HETCOMM_DEVICES)
  find_path(ZE_INCLUDE_DIR level_zero/ze_api.h)
  find_library(ZE_LIBRARY ze_loader)
  if(ZE_INCLUDE_DIR AND ZE_LIBRARY)
    hetcomm_add_runtime(ze ${ZE_INCLUDE_DIR} ${ZE_LIBRARY} "")
  endif()
endif()

# Without kernels, any compiler can use DPC++'s runtime.
set(HETCOMM_SYCL_ROOT "$ENV{CMPLR_ROOT}" CACHE PATH "Where oneAPI DPC++ is installed")
if("sycl" IN_LIST HETCOMM_DEVICES AND HETCOMM_SYCL_ROOT)
  find_path(SYCL_INCLUDE_DIR sycl/sycl.hpp HINTS ${HETCOMM_SYCL_ROOT}/include REQUIRED)
  find_library(SYCL_LIBRARY sycl HINTS ${HETCOMM_SYCL_ROOT}/lib REQUIRED)
  hetcomm_add_runtime(sycl ${SYCL_INCLUDE_DIR} ${SYCL_LIBRARY} SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
  # CMake would leave a folder inside the source tree out of a module's run path.
  target_link_options(hetcomm_runtime_sycl INTERFACE LINKER:-rpath,${HETCOMM_SYCL_ROOT}/lib)
endif()
