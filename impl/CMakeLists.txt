# SHA-256. The archive is preferred, so that a target needs only the C and C++ runtimes.
find_library(HETCOMM_LIBMD NAMES libmd.a md)
find_path(HETCOMM_LIBMD_HEADERS sha2.h)
if(NOT HETCOMM_LIBMD OR NOT HETCOMM_LIBMD_HEADERS)
  message(FATAL_ERROR "hetcomm needs libmd to build: install libmd-dev (Debian) or libmd-devel, for the target's processor")
endif()

# The library's objects. Tests link them directly, to reach what the shared library hides.
add_library(hetcomm_internal OBJECT
  access/initiator.cpp
  access/target.cpp
  base/address.cpp
  base/names.cpp
  base/ring_copy.cpp
  channel/burst.cpp
  channel/copier.cpp
  channel/overflow.cpp
  channel/pinned_pool.cpp
  channel/reassembly.cpp
  channel/saved_prefix.cpp
  channel/stage.cpp
  channel/window.cpp
  connection/access_layer.cpp
  connection/connection.cpp
  connection/staging_layer.cpp
  endpoint/background_work.cpp
  endpoint/connector.cpp
  endpoint/detached_requests.cpp
  endpoint/endpoint.cpp
  endpoint/endpoint_outcomes.cpp
  endpoint/endpoint_state.cpp
  endpoint/listener.cpp
  endpoint/polled_requests.cpp
  endpoint/poller.cpp
  endpoint/remote.cpp
  endpoint/request.cpp
  endpoint/request_starts.cpp
  endpoint/returned_messages.cpp
  endpoint/setup_source.cpp
  endpoint/stream_ordering.cpp
  endpoint/wait_any.cpp
  engine/alarms.cpp
  engine/biased_lock.cpp
  engine/engine.cpp
  engine/hang_up_watch.cpp
  engine/library_thread.cpp
  engine/source.cpp
  engine/wait.cpp
  engine/wake_event.cpp
  group/addresses.cpp
  group/group.cpp
  handshake/acceptor.cpp
  handshake/dialer.cpp
  handshake/dialing.cpp
  handshake/hmac.cpp
  handshake/listening.cpp
  handshake/messages.cpp
  handshake/transport.cpp
  memory/buffer.cpp
  memory/device.cpp
  memory/dmabuf/dmabuf.cpp
  memory/host/host_memory.cpp
  memory/registry.cpp
  memory/window/page_offset.cpp
  memory/window/window.cpp
  os/datagram_route.cpp
  os/epoll.cpp
  os/fork.cpp
  os/memory_file.cpp
  os/module.cpp
  os/poll.cpp
  os/real_time.cpp
  os/release_thread.cpp
  os/sealed_memory.cpp
  os/shared_memory.cpp
  os/socket.cpp
  os/system.cpp
  protocol/control_frames.cpp
  protocol/frame_reader.cpp
  protocol/frame_writer.cpp
  protocol/lifeline.cpp
  protocol/memory.cpp
  protocol/packet_driver.cpp
  protocol/protocol_channel.cpp
  protocol/rdma_initiator.cpp
  protocol/rdma_operations.cpp
  protocol/rdma_target.cpp
  protocol/receiver.cpp
  protocol/record_stream.cpp
  protocol/sender.cpp
  protocol/silence_watch.cpp
  protocol/winding_down.cpp
  topic/datagram_forwarder.cpp
  topic/datagram_subscription.cpp
  topic/frame_ring.cpp
  topic/mapped_subscription.cpp
  topic/network_subscription.cpp
  topic/publisher.cpp
  topic/server.cpp
  topic/slots.cpp
  topic/stream_forwarder.cpp
  topic/stream_subscription.cpp
  topic/subscribe.cpp
  topic/subscriber.cpp
  topic/subscription.cpp
  transport/auto/auto.cpp
  transport/raw/raw_tcp.cpp
  transport/raw/raw_udp.cpp
  transport/registry.cpp
  transport/shm/claimed_sends.cpp
  transport/shm/claims.cpp
  transport/shm/control.cpp
  transport/shm/mapped_access.cpp
  transport/shm/link.cpp
  transport/shm/loans.cpp
  transport/shm/peek.cpp
  transport/shm/pull.cpp
  transport/shm/receiver.cpp
  transport/shm/ring_stream.cpp
  transport/shm/sender.cpp
  transport/shm/shm.cpp
  transport/shm/shm_channel.cpp
  transport/shm/wide_ring.cpp
  transport/tcp/tcp.cpp
  transport/udp/datagram_channel.cpp
  transport/udp/datagram_receives.cpp
  transport/udp/datagram_sends.cpp
  transport/udp/incoming_batch.cpp
  transport/udp/meeting.cpp
  transport/udp/outgoing_batch.cpp
  transport/udp/udp.cpp
)
target_include_directories(hetcomm_internal PUBLIC .)
target_link_libraries(hetcomm_internal PUBLIC hetcomm_api Threads::Threads ${CMAKE_DL_LIBS} ${HETCOMM_LIBMD})
target_include_directories(hetcomm_internal SYSTEM PRIVATE ${HETCOMM_LIBMD_HEADERS})
target_compile_definitions(hetcomm_internal PUBLIC HETCOMM_VERSION="${PROJECT_VERSION}")
# Vectorising would merge the loads that channel/operation.hpp keeps apart on purpose.
target_compile_options(hetcomm_internal PRIVATE -fno-tree-slp-vectorize -fno-semantic-interposition -fno-plt)

add_library(hetcomm SHARED $<TARGET_OBJECTS:hetcomm_internal> $<TARGET_OBJECTS:hetcomm_c_objects>)
add_library(hetcomm::hetcomm ALIAS hetcomm)
target_link_libraries(hetcomm PUBLIC $<BUILD_INTERFACE:hetcomm_api> PRIVATE Threads::Threads ${CMAKE_DL_LIBS} ${HETCOMM_LIBMD})
target_compile_features(hetcomm PUBLIC cxx_std_20)
set_target_properties(hetcomm PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${hetcomm_abi})
hetcomm_limit_exports(hetcomm exports.map)
# Threads keep a pointer to its code for when they end, so it is never unloaded.
target_link_options(hetcomm PRIVATE LINKER:-z,nodelete)
set_source_files_properties(os/module.cpp PROPERTIES COMPILE_DEFINITIONS HETCOMM_MODULE_FOLDER="${hetcomm_module_folder}")

# A module takes from this archive the internals that it uses, so libhetcomm need not export them.
add_library(hetcomm_archive STATIC EXCLUDE_FROM_ALL)
target_link_libraries(hetcomm_archive PUBLIC hetcomm_internal)

# hetcomm_add_module(NAME SOURCES file... [PACKAGES pkg-config-name...]): the target hetcomm_NAME, which makes
# libhetcomm-NAME.so. There is no such target unless the packages are installed. See os/module.hpp.
function(hetcomm_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PACKAGES")
  if(arg_PACKAGES)
    find_package(PkgConfig QUIET)
    if(PKG_CONFIG_FOUND)
      pkg_check_modules(hetcomm_vendor_${name} QUIET IMPORTED_TARGET GLOBAL ${arg_PACKAGES})
    endif()
    if(NOT hetcomm_vendor_${name}_FOUND)
      message(STATUS "Not building the ${name} module, which needs: ${arg_PACKAGES}")
      return()
    endif()
    set(vendor PkgConfig::hetcomm_vendor_${name})
  endif()
  add_library(hetcomm_${name} MODULE ${arg_SOURCES})
  target_link_libraries(hetcomm_${name} PRIVATE hetcomm_archive ${vendor})
  target_compile_options(hetcomm_${name} PRIVATE $<TARGET_PROPERTY:hetcomm_internal,COMPILE_OPTIONS>)
  set_target_properties(hetcomm_${name} PROPERTIES OUTPUT_NAME hetcomm-${name})
  hetcomm_limit_exports(hetcomm_${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/os/module.map)
  if(arg_PACKAGES)
    hetcomm_ship_module(${name})
  endif()
endfunction()

# Has a module built and installed with the library, as the tests' own modules are not.
function(hetcomm_ship_module name)
  add_dependencies(hetcomm hetcomm_${name})
  hetcomm_install_module(hetcomm_${name} library)
  set_property(GLOBAL APPEND PROPERTY HETCOMM_MODULES hetcomm_${name})
endfunction()

add_subdirectory(memory)
add_subdirectory(transport/ofi)
add_subdirectory(transport/tls)
add_subdirectory(transport/verbs)
if(HETCOMM_TESTS)
  add_subdirectory(tests)
endif()
