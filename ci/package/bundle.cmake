# Runs in CPack, between installing the bundle's files and packing them.
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/gather-libraries ${CPACK_TEMPORARY_DIRECTORY}/hetbench
                        ${CPACK_HETCOMM_BINDIR} ${CPACK_HETCOMM_LIBDIR} ${CPACK_HETCOMM_MODULE_FOLDER}
                COMMAND_ERROR_IS_FATAL ANY)
