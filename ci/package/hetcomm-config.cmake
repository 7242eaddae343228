# Gives the targets hetcomm::hetcomm, hetcomm::c and, if it was built, hetcomm::fortran, which depend on no other package;
# and the function hetbench_add_contender.
include("${CMAKE_CURRENT_LIST_DIR}/hetcomm-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/hetbench-targets.cmake" OPTIONAL)
include("${CMAKE_CURRENT_LIST_DIR}/hetbench-contender.cmake")
