# A toolchain file for 64-bit Arm Linux, with Debian's g++-aarch64-linux-gnu. -DCMAKE_FIND_ROOT_PATH=FOLDER names a copy
# of the target's files, in which to find libmd, and the packages of the modules, the conformance suite and hetbench.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)

# Nothing of the build machine's may be taken for the target's.
list(APPEND CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
list(GET CMAKE_FIND_ROOT_PATH 0 target_root)
# Each trial compilation reads this file again, in the same process, and would leave another root in the environment.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_FIND_ROOT_PATH)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${target_root})
set(ENV{PKG_CONFIG_LIBDIR} ${target_root}/usr/lib/aarch64-linux-gnu/pkgconfig:${target_root}/usr/share/pkgconfig)
if(EXISTS ${target_root}/usr/include/aarch64-linux-gnu)  # Debian's place for headers that differ by processor.
  set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${target_root}/usr/include/aarch64-linux-gnu ${target_root}/usr/include)
endif()
# These two would be found by asking the build machine's own programs. For CUDA, see HETCOMM_CUDA_TARGET.
set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON)
set(open_mpi ${target_root}/usr/lib/aarch64-linux-gnu/openmpi)
if(EXISTS ${open_mpi}/include/mpi.h)
  set(MPI_SKIP_COMPILER_WRAPPER ON)
  set(MPI_CXX_HEADER_DIR ${open_mpi}/include CACHE PATH "")
  set(MPI_CXX_LIB_NAMES mpi CACHE STRING "")
  set(MPI_mpi_LIBRARY ${open_mpi}/lib/libmpi.so CACHE FILEPATH "")
  list(APPEND CMAKE_LIBRARY_PATH ${open_mpi}/lib)
else()
  set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)
endif()

# The libraries that the target's libraries need in turn.
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      -Wl,-rpath-link,${target_root}/usr/lib/aarch64-linux-gnu:${target_root}/lib/aarch64-linux-gnu)
endforeach()
