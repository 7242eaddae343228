file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT snippets.cpp DEPENDS manual.py ${PROJECT_SOURCE_DIR}/README.md ${pages} VERBATIM
                   COMMAND ${HETBENCH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual.py snippets.cpp)
add_library(manual_snippets OBJECT snippets.cpp)
target_link_libraries(manual_snippets PRIVATE hetcomm_api hetbench::contender)
# A snippet may leave the use of what it declares to the reader, and may declare an `endpoint` of its own in a block.
# Its `main` is in a namespace, and may still end without a `return`.
target_compile_options(manual_snippets PRIVATE -O0 -Wno-unused -Wno-unused-parameter -Wno-shadow -Wno-return-type)

hetbench_add_script_test(docs manual_test.py PARTS Manual)
