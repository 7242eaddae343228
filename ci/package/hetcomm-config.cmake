# Gives the target hetcomm::hetcomm, which depends on no other package.
include("${CMAKE_CURRENT_LIST_DIR}/hetcomm-targets.cmake")
