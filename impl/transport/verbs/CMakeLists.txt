hetcomm_add_module(verbs PACKAGES libibverbs librdmacm SOURCES
  multicast.cpp plain_channel.cpp port.cpp queue_pair.cpp raw.cpp reliable_driver.cpp settings.cpp verbs.cpp
  work_queues.cpp)
