# A toolchain file for 64-bit Arm Linux, with Debian's g++-aarch64-linux-gnu. -DCMAKE_FIND_ROOT_PATH=FOLDER names a copy
# of the target's files, in which to find libmd, and the packages of the modules, the conformance suite and hetbench.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)

# Nothing of the build machine's may be taken for the target's.
list(APPEND CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
list(GET CMAKE_FIND_ROOT_PATH 0 target_root)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${target_root})
set(ENV{PKG_CONFIG_LIBDIR} ${target_root}/usr/lib/aarch64-linux-gnu/pkgconfig:${target_root}/usr/share/pkgconfig)
# These two are found by asking the build machine's own programs.
set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON)
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)

# The libraries that the target's libraries need in turn.
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      -Wl,-rpath-link,${target_root}/usr/lib/aarch64-linux-gnu:${target_root}/lib/aarch64-linux-gnu)
endforeach()
