# The library's objects. Tests link them directly, to reach what the shared library hides.
add_library(hetcomm_internal OBJECT
  core/access/client.cpp
  core/access/remote.cpp
  core/access/server.cpp
  core/access/window.cpp
  core/address.cpp
  core/buffer.cpp
  core/endpoint.cpp
  core/endpoint_state.cpp
  core/handshake/acceptor.cpp
  core/handshake/connector.cpp
  core/handshake/hmac.cpp
  core/handshake/messages.cpp
  core/listener.cpp
  core/names.cpp
  core/reassembly.cpp
  core/request.cpp
  core/threaded_channel.cpp
  core/transport.cpp
  core/wait_any.cpp
  core/waiting.cpp
  group/group.cpp
  memory/host/host_memory.cpp
  memory/registry.cpp
  os/poll.cpp
  os/shared_memory.cpp
  os/socket.cpp
  os/system.cpp
  transport/auto/auto.cpp
  transport/ip/lifeline.cpp
  transport/ip/meeting.cpp
  transport/raw/raw_tcp.cpp
  transport/raw/raw_udp.cpp
  transport/registry.cpp
  transport/shm/control.cpp
  transport/shm/gates.cpp
  transport/shm/link.cpp
  transport/shm/receiver.cpp
  transport/shm/sender.cpp
  transport/shm/shm.cpp
  transport/shm/shm_channel.cpp
  transport/tcp/frame_reader.cpp
  transport/tcp/frame_writer.cpp
  transport/tcp/tcp.cpp
  transport/udp/datagram_channel.cpp
  transport/udp/udp.cpp
)
target_include_directories(hetcomm_internal PUBLIC .)
target_link_libraries(hetcomm_internal PUBLIC hetcomm_api Threads::Threads)
target_compile_definitions(hetcomm_internal PRIVATE HETCOMM_VERSION="${PROJECT_VERSION}")
# Vectorising would merge the loads that core/operation.hpp keeps apart on purpose.
target_compile_options(hetcomm_internal PRIVATE -fno-tree-slp-vectorize -fno-semantic-interposition -fno-plt)

add_library(hetcomm SHARED $<TARGET_OBJECTS:hetcomm_internal>)
add_library(hetcomm::hetcomm ALIAS hetcomm)
target_link_libraries(hetcomm PUBLIC hetcomm_api PRIVATE Threads::Threads)
set_target_properties(hetcomm PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
