# Runs in CPack, between installing the .deb's files and packing them, and works out what it depends on.
# CPack's own way would make a hard dependency of every library that a module or a worker program links.
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(bin ${prefix}/${CPACK_HETCOMM_BINDIR})
set(lib ${prefix}/${CPACK_HETCOMM_LIBDIR})
file(GLOB depends ${lib}/libhetcomm.so.${CPACK_PACKAGE_VERSION} ${bin}/hetbench ${bin}/hetcomm-conformance)
file(GLOB recommends ${bin}/hetbench-*)
file(GLOB suggests ${lib}/${CPACK_HETCOMM_MODULE_FOLDER}/*.so)

set(ours ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
file(WRITE ${ours}/debian/control "")
if(CPACK_DEBIAN_PACKAGE_ARCHITECTURE)
  set(ENV{DEB_HOST_ARCH} ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})
endif()
# A vendor's library that no package owns, and libhetcomm itself, have no information to give.
execute_process(COMMAND dpkg-shlibdeps -O --ignore-missing-info -l${lib}
                        -dDepends ${depends} -dRecommends ${recommends} -dSuggests ${suggests}
                WORKING_DIRECTORY ${ours} RESULT_VARIABLE status OUTPUT_VARIABLE fields ERROR_VARIABLE errors)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "The .deb needs dpkg-shlibdeps, from dpkg-dev, which gave: ${status}\n${errors}")
endif()

foreach(field Depends Recommends Suggests)
  string(TOUPPER ${field} name)
  if(fields MATCHES "shlibs:${field}=([^\n]+)")
    set(CPACK_DEBIAN_PACKAGE_${name} "${CMAKE_MATCH_1}")
  endif()
endforeach()
if(CPACK_DEBIAN_PACKAGE_RECOMMENDS MATCHES "libopenmpi")
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", openmpi-bin")
endif()
if(CPACK_DEBIAN_PACKAGE_RECOMMENDS MATCHES "libiceoryx")
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", iceoryx")
endif()
