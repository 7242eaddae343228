# Runs in CPack, between installing the bundle's files and packing them.
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/gather-libraries ${CPACK_TEMPORARY_DIRECTORY}/hetbench
                        ${CPACK_HETCOMM_BINDIR} ${CPACK_HETCOMM_LIBDIR} ${CPACK_HETCOMM_MODULE_FOLDER}
                        ${CPACK_HETCOMM_ARCHITECTURE} ${CPACK_HETCOMM_TARGET_ROOT}
                COMMAND_ERROR_IS_FATAL ANY)
# For `hetbench --bundle`, which compares it with a host's `uname -m`.
file(WRITE ${CPACK_TEMPORARY_DIRECTORY}/hetbench/architecture "${CPACK_HETCOMM_ARCHITECTURE}\n")
