# Finds what hetbench and the conformance suite cannot do without, and turns an AUTO in their options into ON or OFF.

# hetcomm_settle(OPTION TITLE [TARGET DEBIAN_PACKAGE]...)
function(hetcomm_settle option title)
  set(missing "")
  while(ARGN)
    list(POP_FRONT ARGN target package)
    if(NOT TARGET ${target})
      list(APPEND missing ${package})
    endif()
  endwhile()
  if(NOT missing)
    set(${option} ON PARENT_SCOPE)
    return()
  endif()

  list(JOIN missing " " missing)
  string(CONCAT advice "it needs these, as Debian names them:\n  ${missing}\n"
                       "Install them and run CMake again; on Debian 12, ci/install-deps installs everything. "
                       "The library needs none of them: to do without ${title}, pass -D${option}=OFF.")
  string(TOUPPER ${${option}} wish)
  if(wish STREQUAL "AUTO")
    message(WARNING "Not building ${title}, because ${advice}")
  else()
    message(SEND_ERROR "Cannot build ${title}, because ${advice}")
  endif()
  set(${option} OFF PARENT_SCOPE)
endfunction()

if(HETCOMM_CONFORMANCE)
  find_package(GTest QUIET)
  find_package(rapidcheck QUIET)
  hetcomm_settle(HETCOMM_CONFORMANCE "the conformance suite" GTest::gtest libgtest-dev rapidcheck librapidcheck-dev)
endif()

if(HETCOMM_HARNESS)
  foreach(package benchmark Boost CLI11 fmt nlohmann_json PkgConfig tomlplusplus)
    find_package(${package} QUIET)
  endforeach()
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(hwloc QUIET IMPORTED_TARGET hwloc)
  endif()
  hetcomm_settle(HETCOMM_HARNESS hetbench
    benchmark::benchmark libbenchmark-dev
    Boost::headers libboost-dev
    CLI11::CLI11 libcli11-dev
    fmt::fmt libfmt-dev
    nlohmann_json::nlohmann_json nlohmann-json3-dev
    PkgConfig::hwloc "libhwloc-dev pkg-config"
    tomlplusplus::tomlplusplus libtomlplusplus-dev)
endif()
