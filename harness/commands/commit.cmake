# Run at every build. Rewrites OUTPUT only when the commit has changed, so that nothing is linked needlessly.
# The repository is named, or a copy of the sources would take the commit of any repository around it.
execute_process(COMMAND git --git-dir=.git describe --always --dirty --abbrev=12 --exclude=*
                WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/../..
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "namespace hetbench { extern const char* const built_from_commit = \"${commit}\"; }\n")
