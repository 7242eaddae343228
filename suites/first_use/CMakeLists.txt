add_executable(hetcomm-first-use first_use.cpp)
target_link_libraries(hetcomm-first-use PRIVATE hetcomm::hetcomm Threads::Threads)
# Otherwise the first call of each function would time the dynamic linker.
target_link_options(hetcomm-first-use PRIVATE LINKER:-z,now)
