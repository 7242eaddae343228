hetcomm_add_module(ofi PACKAGES libfabric SOURCES ofi.cpp ofi_driver.cpp port.cpp provider.cpp shm_guard.cpp)
