# api/tests builds the clients, since C and Fortran are enabled only there.
if(HETCOMM_HARNESS)
  hetbench_add_script_test(compatibility compatibility_test.py PARTS Results Profile Interfaces WholeRuns Release11)
endif()
