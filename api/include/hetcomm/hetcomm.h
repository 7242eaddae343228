// hetcomm for C11. Each call does what its namesake in hetcomm.hpp does; see docs/reference/c.md.
//
// The binary interface is stable: later releases only add functions, constants, and fields at the end of the structures
// that begin with `struct_size`. Set that to the `sizeof` of the structure. In options, zero always means the default,
// and so does a null pointer to them. An out-parameter that is named `result` may be null.
//
// A handle that is null, of another type or destroyed is HETCOMM_INVALID_ARGUMENT; a destroyed one is missed only if
// its storage has since been reused a multiple of 64 times. A text that a call fills ends in a zero, and with too
// little room the status is HETCOMM_TRUNCATED. A transfer that succeeds or times out allocates no more than in C++.
#ifndef HETCOMM_HETCOMM_H
#define HETCOMM_HETCOMM_H

// NOLINTBEGIN(modernize-*,readability-identifier-naming)
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

// For the calls that are so short that a jump through the linker's table shows in the rate of messages.
#if defined(__GNUC__) && __GNUC__ >= 6 && !defined(__clang__)
#define HETCOMM_DIRECT_CALL __attribute__((noplt))
#else
#define HETCOMM_DIRECT_CALL
#endif

// Statuses and results

typedef int32_t hetcomm_status;
enum {
  HETCOMM_OK = 0,
  HETCOMM_TIMED_OUT = 1,
  HETCOMM_TRUNCATED = 2,         ///< The message, or a text, was longer than the room for it, which holds its prefix.
  HETCOMM_CANCELLED = 3,         ///< Taken back by a cancel, or by a close or abort on this side.
  HETCOMM_CLOSED = 4,            ///< The peer, or this side, has closed. No reliable message is missing.
  HETCOMM_DISCONNECTED = 5,      ///< The peer died, aborted or went silent, or closed and some message is missing.
  HETCOMM_BUSY = 6,              ///< The request is already started, or `depth` others are; or an address is taken.
  HETCOMM_UNSUPPORTED = 7,       ///< This transport, or this release, lacks the feature.
  HETCOMM_INVALID_ARGUMENT = 8,  ///< The call was wrong, and had no effect.
  HETCOMM_FAILED = 9,            ///< A resource was refused, a device failed to copy, or the peer broke the protocol.
};

enum {
  HETCOMM_ROUTE_NONE = 0,
  HETCOMM_ROUTE_DIRECT = 1,
  HETCOMM_ROUTE_BUFFERED = 2,
  HETCOMM_ROUTE_MAPPED = 3,
  HETCOMM_ROUTE_IN_PLACE = 4,
  HETCOMM_ROUTE_STAGED = 5,
};

typedef struct hetcomm_result {
  hetcomm_status status;  ///< The same as the call returned.
  int32_t route;          ///< The way that the bytes really took.
  uint32_t note;          ///< Receive: the number that the sender attached.
  uint32_t reserved;
  uint64_t bytes;     ///< The length moved; after HETCOMM_TRUNCATED, the message's true length.
  uint64_t previous;  ///< Atomic: the value that the word held before.
} hetcomm_result;

/// Nanoseconds. Zero or less polls.
typedef int64_t hetcomm_timeout;
#define HETCOMM_FOREVER INT64_MAX
#define HETCOMM_MILLISECONDS(count) ((hetcomm_timeout)((count) * INT64_C(1000000)))
#define HETCOMM_SECONDS(count) ((hetcomm_timeout)((count) * INT64_C(1000000000)))

/// The version of the library in use, as "major.minor.patch".
const char* hetcomm_version(void);

/// Such as "timed_out".
const char* hetcomm_status_name(hetcomm_status status);

/// The cause and cure of the last status other than HETCOMM_OK in this thread, valid until the next. Never null.
const char* hetcomm_last_error(void);
/// For a binding to another language that finds a wrong argument itself: makes a copy of `message` this thread's last
/// error, and returns HETCOMM_INVALID_ARGUMENT.
hetcomm_status hetcomm_refuse(const char* message);

// Handles. Each is destroyed by its own function, in any order; that does nothing for a null one. A call that fails to
// make a handle sets it to null.

typedef struct hetcomm_buffer hetcomm_buffer;
typedef struct hetcomm_connector hetcomm_connector;
typedef struct hetcomm_endpoint hetcomm_endpoint;
typedef struct hetcomm_group hetcomm_group;
typedef struct hetcomm_listener hetcomm_listener;
typedef struct hetcomm_loan hetcomm_loan;
typedef struct hetcomm_poller hetcomm_poller;
typedef struct hetcomm_publisher hetcomm_publisher;
typedef struct hetcomm_remote hetcomm_remote;
typedef struct hetcomm_request hetcomm_request;
typedef struct hetcomm_sample hetcomm_sample;
typedef struct hetcomm_subscriber hetcomm_subscriber;

// Memory

/// A run of bytes: `{.data = p, .size = n}` in your own memory, or `{.owner = buffer, .offset = at, .size = n}`.
typedef struct hetcomm_block {
  const void* data;  ///< Null if there is an owner. A receive or a read writes there.
  size_t size;
  const void* owner;  ///< A buffer; or with an offset of zero, a loan or a sample.
  size_t offset;
} hetcomm_block;

enum { HETCOMM_MAX_BLOCKS = 256 };

typedef struct hetcomm_memory {
  size_t struct_size;
  const char* kind;   ///< "host", "cuda", "hip", "opencl", "sycl" and others: see docs/reference/memory.md.
  const char* match;  ///< A part of the device's line in hetcomm_list_devices, in any case.
  size_t device;      ///< Counts the devices of that kind that match.
} hetcomm_memory;

/// Zeroed, and eligible for the fastest route.
hetcomm_status hetcomm_buffer_allocate(size_t size, const hetcomm_memory* memory, hetcomm_buffer** buffer);

/// Your own memory, which must outlive its transfers and exposures.
hetcomm_status hetcomm_buffer_wrap(void* data, size_t size, hetcomm_buffer** buffer);
hetcomm_status hetcomm_buffer_wrap_cuda(void* pointer, size_t size, hetcomm_buffer** buffer);
hetcomm_status hetcomm_buffer_wrap_hip(void* pointer, size_t size, hetcomm_buffer** buffer);

/// A part of a device file, such as a PCI BAR, that is accessed by words of 4 or 8 bytes.
hetcomm_status hetcomm_buffer_map_window(const char* path, uint64_t offset, size_t size, size_t word,
                                         hetcomm_buffer** buffer);

/// The first `size` bytes of a dma-buf. The buffer has its own copy of the descriptor.
hetcomm_status hetcomm_buffer_wrap_dmabuf(int fd, size_t size, hetcomm_buffer** buffer);

// What ze_context_handle_t and ze_device_handle_t point to.
struct _ze_context_handle_t;
struct _ze_device_handle_t;
hetcomm_status hetcomm_buffer_wrap_ze(struct _ze_context_handle_t* context, void* pointer, size_t size,
                                      hetcomm_buffer** buffer);
hetcomm_status hetcomm_buffer_allocate_ze(struct _ze_context_handle_t* context, struct _ze_device_handle_t* device,
                                          size_t size, hetcomm_buffer** buffer);

// What cl_mem, cl_context and cl_device_id point to. A null device is the first of the context.
struct _cl_mem;
struct _cl_context;
struct _cl_device_id;
hetcomm_status hetcomm_buffer_wrap_opencl(struct _cl_mem* memory, struct _cl_device_id* device,
                                          hetcomm_buffer** buffer);
hetcomm_status hetcomm_buffer_wrap_opencl_svm(struct _cl_context* context, void* pointer, size_t size,
                                              struct _cl_device_id* device, hetcomm_buffer** buffer);
hetcomm_status hetcomm_buffer_allocate_opencl(struct _cl_context* context, size_t size, struct _cl_device_id* device,
                                              hetcomm_buffer** buffer);

/// `*data` is null unless the CPU can address the buffer. Either pointer may be null, here and in the like calls.
hetcomm_status hetcomm_buffer_bytes(const hetcomm_buffer* buffer, void** data, size_t* size);

/// Requests and exposures that use its memory keep that.
hetcomm_status hetcomm_buffer_destroy(hetcomm_buffer* buffer);

/// One line for each device that has memory of this kind. Like every text, it ends in a zero within `capacity`.
hetcomm_status hetcomm_list_devices(const char* kind, char* text, size_t capacity);

/// Copies between blocks of one size and of any kinds, which must not overlap.
hetcomm_status hetcomm_copy(const hetcomm_block* to, const hetcomm_block* from);

/// Where a block starts, for a kernel. Null for a cl_mem or a mapped window.
hetcomm_status hetcomm_device_pointer(const hetcomm_block* block, void** pointer);

typedef struct hetcomm_opencl_place {
  size_t struct_size;
  struct _cl_context* context;
  struct _cl_device_id* device;
  struct _cl_mem* memory;  ///< Null for shared virtual memory. None of the three is retained.
  size_t offset;
} hetcomm_opencl_place;
hetcomm_status hetcomm_locate_opencl(const hetcomm_block* block, hetcomm_opencl_place* place);

// Options

enum { HETCOMM_DELIVERY_NATURAL = 0, HETCOMM_DELIVERY_RELIABLE = 1, HETCOMM_DELIVERY_UNRELIABLE = 2 };
enum { HETCOMM_WAITING_ADAPTIVE = 0, HETCOMM_WAITING_SPIN = 1, HETCOMM_WAITING_SLEEP = 2 };
enum { HETCOMM_PROGRESS_ON_CALL = 0, HETCOMM_PROGRESS_THREAD = 1 };
enum { HETCOMM_PRIORITY_NORMAL = 0, HETCOMM_PRIORITY_URGENT = 1, HETCOMM_PRIORITY_BULK = 2 };
enum { HETCOMM_ACCESS_NONE = 0, HETCOMM_ACCESS_READ = 1, HETCOMM_ACCESS_WRITE = 2, HETCOMM_ACCESS_READ_WRITE = 3 };
enum { HETCOMM_SUPPORT_ABSENT = 0, HETCOMM_SUPPORT_EMULATED = 1, HETCOMM_SUPPORT_NATIVE = 2 };
enum {
  HETCOMM_FEATURE_RELIABLE = 0,
  HETCOMM_FEATURE_UNRELIABLE = 1,
  HETCOMM_FEATURE_MULTICAST = 2,
  HETCOMM_FEATURE_MESSAGES = 3,
  HETCOMM_FEATURE_NOTES = 4,
  HETCOMM_FEATURE_PEER_DETECTION = 5,
  HETCOMM_FEATURE_ZERO_COPY = 6,
  HETCOMM_FEATURE_ONE_SIDED = 7,
  HETCOMM_FEATURE_ATOMICS = 8,
  HETCOMM_FEATURE_DIRECT_ACCESS = 9,
  HETCOMM_FEATURE_UNSTAGED = 10,
  HETCOMM_FEATURE_REALTIME = 11,
};

/// The peer reaches the i-th one through hetcomm_endpoint_remote.
typedef struct hetcomm_listed_buffer {
  const hetcomm_buffer* buffer;
  int32_t access;
  int32_t reserved;
} hetcomm_listed_buffer;

/// docs/reference/api.md explains each. What they point to is copied.
typedef struct hetcomm_options {
  size_t struct_size;
  const char* secret;
  const hetcomm_listed_buffer* buffers;
  size_t buffer_count;
  hetcomm_timeout peer_timeout;
  uint64_t require;  ///< A bit for each feature: `1u << HETCOMM_FEATURE_ATOMICS`.
  int32_t delivery;
  int32_t waiting;
  int32_t progress;
  int32_t priority;
  uint32_t depth;
  int32_t any_user;  ///< This and the next three are true or false.
  int32_t partial_receives;
  int32_t coalesce;
  int32_t realtime;
  int32_t reserved;
} hetcomm_options;

typedef struct hetcomm_thread_options {
  size_t struct_size;
  const int32_t* cpu;  ///< The one CPU to run on. If null, that does not change.
  int32_t priority;    ///< 1 to 99 for SCHED_FIFO, or 0 for the normal policy.
  int32_t reserved;
} hetcomm_thread_options;

/// Starts the library's one thread with these, or changes them, and keeps it until the process ends.
hetcomm_status hetcomm_configure_library_thread(const hetcomm_thread_options* options);

// Listening and connecting

typedef struct hetcomm_listener_counts {
  size_t struct_size;
  uint64_t accepted;
  uint64_t refused;  ///< The sum of the rest.
  uint64_t not_hetcomm;
  uint64_t wrong_version;
  uint64_t wrong_secret;
  uint64_t wrong_user;
  uint64_t disagreed;
  uint64_t unfinished;
  uint64_t failed;
} hetcomm_listener_counts;

/// Binds an address, such as "shm://camera" or "tcp://127.0.0.1:0".
hetcomm_status hetcomm_listener_create(const char* address, const hetcomm_options* options,
                                       hetcomm_listener** listener);
/// The address for peers to connect to, with the port that was picked.
hetcomm_status hetcomm_listener_address(const hetcomm_listener* listener, char* text, size_t capacity);
hetcomm_status hetcomm_listener_accept(hetcomm_listener* listener, hetcomm_timeout timeout,
                                       hetcomm_endpoint** endpoint);
/// HETCOMM_OK with a null endpoint if no peer is ready yet.
hetcomm_status hetcomm_listener_try_accept(hetcomm_listener* listener, hetcomm_endpoint** endpoint);
/// Frees the address. Every accept, also one that is waiting, is then HETCOMM_CANCELLED.
hetcomm_status hetcomm_listener_abort(hetcomm_listener* listener);
hetcomm_status hetcomm_listener_stats(const hetcomm_listener* listener, hetcomm_listener_counts* counts);
hetcomm_status hetcomm_listener_destroy(hetcomm_listener* listener);

/// Tries until the timeout, so either side may start first.
hetcomm_status hetcomm_connect(const char* address, const hetcomm_options* options, hetcomm_timeout timeout,
                               hetcomm_endpoint** endpoint);

/// The same without waiting. The timeout counts from here.
hetcomm_status hetcomm_connector_create(const char* address, const hetcomm_options* options, hetcomm_timeout timeout,
                                        hetcomm_connector** connector);
/// HETCOMM_OK with a null endpoint while it is not ready yet.
hetcomm_status hetcomm_connector_try_connect(hetcomm_connector* connector, hetcomm_endpoint** endpoint);
hetcomm_status hetcomm_connector_abort(hetcomm_connector* connector);
hetcomm_status hetcomm_connector_destroy(hetcomm_connector* connector);

// Endpoints

typedef struct hetcomm_capabilities {
  size_t struct_size;
  char transport[32];    ///< The one in use: "shm", never "auto".
  uint8_t features[64];  ///< A HETCOMM_SUPPORT for each HETCOMM_FEATURE.
  uint64_t max_message;
  int32_t delivery;
  int32_t reserved;
} hetcomm_capabilities;

typedef struct hetcomm_peer {
  size_t struct_size;
  char address[512];
  int32_t pid;   ///< On shm and thread; otherwise 0.
  uint32_t uid;  ///< Otherwise UINT32_MAX.
} hetcomm_peer;

/// `Stats` in result.hpp explains each.
typedef struct hetcomm_endpoint_counts {
  size_t struct_size;
  uint64_t sent;
  uint64_t received;
  uint64_t delivered;
  uint64_t lost;
  uint64_t dropped;
  uint64_t writes_lost;  ///< True or false.
  uint64_t bytes_sent;
  uint64_t bytes_received;
  uint64_t sent_by_route[8];
  uint64_t received_by_route[8];
} hetcomm_endpoint_counts;

/// Sends one message, with a number of your choice as its note. After HETCOMM_TIMED_OUT, the peer never sees it.
hetcomm_status hetcomm_send(hetcomm_endpoint* endpoint, const void* data, size_t size, uint32_t note,
                            hetcomm_timeout timeout, hetcomm_result* result);
/// Receives one message. After HETCOMM_TIMED_OUT, the next receive gets it whole.
hetcomm_status hetcomm_recv(hetcomm_endpoint* endpoint, void* data, size_t size, hetcomm_timeout timeout,
                            hetcomm_result* result);

/// The same two, for a message in buffers or in several parts.
hetcomm_status hetcomm_send_blocks(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count, uint32_t note,
                                   hetcomm_timeout timeout, hetcomm_result* result);
hetcomm_status hetcomm_recv_blocks(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count,
                                   hetcomm_timeout timeout, hetcomm_result* result);

/// Receives a message of any length, as getline does a line: `*data` is null or from malloc, has `*capacity` bytes, and
/// is enlarged with realloc if need be. The caller frees it. The peer chooses the length.
hetcomm_status hetcomm_recv_whole(hetcomm_endpoint* endpoint, void** data, size_t* capacity, hetcomm_timeout timeout,
                                  hetcomm_result* result);

/// Waits for the next message, and tells its `bytes` and `note`. It stays.
hetcomm_status hetcomm_peek(hetcomm_endpoint* endpoint, hetcomm_timeout timeout, hetcomm_result* result);

/// Where to build the next message: in the peer's next receive if that is mapped, and otherwise `own`. Fill it and send
/// it once. hetcomm_device_pointer tells where it is, for host memory too.
hetcomm_status hetcomm_claim(hetcomm_endpoint* endpoint, const hetcomm_block* own, hetcomm_block* claimed);

/// Waits until all earlier one-sided operations have taken effect at the target.
hetcomm_status hetcomm_flush(hetcomm_endpoint* endpoint, hetcomm_timeout timeout);

hetcomm_status hetcomm_endpoint_capabilities(const hetcomm_endpoint* endpoint, hetcomm_capabilities* capabilities);
hetcomm_status hetcomm_endpoint_peer(const hetcomm_endpoint* endpoint, hetcomm_peer* peer);
hetcomm_status hetcomm_endpoint_stats(const hetcomm_endpoint* endpoint, hetcomm_endpoint_counts* counts);
/// Why the endpoint ended, or else why a call on it last failed, in whichever thread.
hetcomm_status hetcomm_endpoint_reason(const hetcomm_endpoint* endpoint, char* text, size_t capacity);

/// Drains, tells the peer, and says whether anything is known to be lost. The handle remains.
hetcomm_status hetcomm_endpoint_close(hetcomm_endpoint* endpoint, hetcomm_timeout timeout);
/// Ends it now: waits are HETCOMM_CANCELLED, and the peer sees HETCOMM_DISCONNECTED.
hetcomm_status hetcomm_endpoint_abort(hetcomm_endpoint* endpoint);
/// Closes it, draining for at most a second.
hetcomm_status hetcomm_endpoint_destroy(hetcomm_endpoint* endpoint);

// One-sided access

/// Names an exposed buffer to the peer. Send it as plain bytes.
typedef struct hetcomm_token {
  uint8_t bytes[64];
} hetcomm_token;

enum { HETCOMM_ATOMIC_ADD = 0, HETCOMM_ATOMIC_SWAP = 1, HETCOMM_ATOMIC_COMPARE_SWAP = 2 };

hetcomm_status hetcomm_endpoint_expose(hetcomm_endpoint* endpoint, const hetcomm_buffer* buffer, int32_t access,
                                       hetcomm_token* token);
hetcomm_status hetcomm_endpoint_withdraw(hetcomm_endpoint* endpoint, const hetcomm_token* token);
/// Resolves a token that the peer made on this connection.
hetcomm_status hetcomm_endpoint_attach(hetcomm_endpoint* endpoint, const hetcomm_token* token, hetcomm_remote** remote);
/// One of the buffers in the peer's options.
hetcomm_status hetcomm_endpoint_remote(hetcomm_endpoint* endpoint, size_t index, hetcomm_remote** remote);

/// `at` is an offset in bytes into the peer's buffer.
hetcomm_status hetcomm_write(const hetcomm_remote* remote, uint64_t at, const void* data, size_t size,
                             hetcomm_timeout timeout, hetcomm_result* result);
hetcomm_status hetcomm_read(const hetcomm_remote* remote, uint64_t at, void* data, size_t size, hetcomm_timeout timeout,
                            hetcomm_result* result);
hetcomm_status hetcomm_write_blocks(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks,
                                    size_t count, hetcomm_timeout timeout, hetcomm_result* result);
hetcomm_status hetcomm_read_blocks(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks, size_t count,
                                   hetcomm_timeout timeout, hetcomm_result* result);
/// On an aligned 64-bit word. Only HETCOMM_ATOMIC_COMPARE_SWAP looks at `expected`.
hetcomm_status hetcomm_atomic(const hetcomm_remote* remote, uint64_t at, int32_t operation, uint64_t value,
                              uint64_t expected, hetcomm_timeout timeout, hetcomm_result* result);

/// The size of the peer's buffer, and where it is mapped here for loads and stores, or else null. That lasts as long as
/// the handle.
hetcomm_status hetcomm_remote_direct(const hetcomm_remote* remote, void** data, uint64_t* size);
/// The same for loads alone. A store faults.
hetcomm_status hetcomm_remote_view(const hetcomm_remote* remote, const void** data, uint64_t* size);
hetcomm_status hetcomm_remote_destroy(hetcomm_remote* remote);

// Requests: prepared once, and started many times. Your own memory must outlive them; the list of blocks need not.

hetcomm_status hetcomm_prepare_send(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count,
                                    hetcomm_request** request);
hetcomm_status hetcomm_prepare_recv(hetcomm_endpoint* endpoint, const hetcomm_block* blocks, size_t count,
                                    hetcomm_request** request);
hetcomm_status hetcomm_prepare_peek(hetcomm_endpoint* endpoint, hetcomm_request** request);
hetcomm_status hetcomm_prepare_write(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks,
                                     size_t count, hetcomm_request** request);
hetcomm_status hetcomm_prepare_read(const hetcomm_remote* remote, uint64_t at, const hetcomm_block* blocks,
                                    size_t count, hetcomm_request** request);
hetcomm_status hetcomm_prepare_atomic(const hetcomm_remote* remote, uint64_t at, int32_t operation, uint64_t value,
                                      uint64_t expected, hetcomm_request** request);

/// After HETCOMM_OK, exactly one result follows: from a wait, or as a poller's event.
HETCOMM_DIRECT_CALL
hetcomm_status hetcomm_request_start(hetcomm_request* request, uint32_t note);
hetcomm_status hetcomm_request_start_prefix(hetcomm_request* request, size_t bytes, uint32_t note);
/// Starts each in turn, so that none waits for another that has the same stream. It stops at a start that fails.
hetcomm_status hetcomm_start_together(hetcomm_request* const* requests, size_t count);
/// From the next start on, the transfer takes its turn in a stream. With the kind "cuda", "hip" or "opencl", `stream`
/// is a cudaStream_t, a hipStream_t or a cl_command_queue. With both null, it waits for no device work at all.
hetcomm_status hetcomm_request_order_with(hetcomm_request* request, const char* kind, void* stream);
/// HETCOMM_TIMED_OUT changes nothing.
HETCOMM_DIRECT_CALL
hetcomm_status hetcomm_request_wait(hetcomm_request* request, hetcomm_timeout timeout, hetcomm_result* result);
/// HETCOMM_OK if it was taken back, and its result is HETCOMM_CANCELLED; HETCOMM_BUSY if not.
hetcomm_status hetcomm_request_cancel(hetcomm_request* request);
/// A started send goes on, and a started receive leaves its message to the next.
hetcomm_status hetcomm_request_destroy(hetcomm_request* request);

/// Waits for one of the started requests, and returns its status. Null and idle ones are passed over. `*index` is
/// SIZE_MAX if the wait itself timed out or failed.
hetcomm_status hetcomm_wait_any(hetcomm_request* const* requests, size_t count, hetcomm_timeout timeout, size_t* index,
                                hetcomm_result* result);

// Pollers

typedef struct hetcomm_event {
  uint64_t key;
  hetcomm_result result;  ///< A request's. For the others: HETCOMM_OK, or the status with which their call will fail.
} hetcomm_event;

hetcomm_status hetcomm_poller_create(hetcomm_poller** poller);
/// `source` is a request, a listener, a connector or a subscriber. Destroying it removes it.
hetcomm_status hetcomm_poller_add(hetcomm_poller* poller, void* source, uint64_t key);
hetcomm_status hetcomm_poller_remove(hetcomm_poller* poller, void* source);
/// Gives up to 64 events. HETCOMM_OK with a count of zero after the timeout, or after a wake.
hetcomm_status hetcomm_poller_wait(hetcomm_poller* poller, hetcomm_event* events, size_t capacity,
                                   hetcomm_timeout timeout, size_t* count);
/// For another event loop: once a wait has given no event, this is readable when there is work. Only watch it.
hetcomm_status hetcomm_poller_fd(const hetcomm_poller* poller, int* fd);
/// Ends the present wait, or else the next. It may be called in a signal handler.
hetcomm_status hetcomm_poller_wake(hetcomm_poller* poller);
hetcomm_status hetcomm_poller_destroy(hetcomm_poller* poller);

// Topics

enum { HETCOMM_KEEP_ALL = 0, HETCOMM_KEEP_NEWEST = 1 };
enum { HETCOMM_WHEN_FULL_WAIT = 0, HETCOMM_WHEN_FULL_SKIP = 1 };

/// docs/reference/topics.md explains each.
typedef struct hetcomm_publisher_options {
  size_t struct_size;
  size_t size;  ///< The longest frame. It must be given.
  const hetcomm_memory* memory;
  const char* secret;
  hetcomm_timeout peer_timeout;
  uint64_t datagram_rate;
  uint32_t slots;
  int32_t when_full;
  uint32_t max_subscribers;
  uint32_t max_held;
  int32_t waiting;
  int32_t priority;
  int32_t any_user;
  int32_t realtime;
} hetcomm_publisher_options;

typedef struct hetcomm_subscriber_options {
  size_t struct_size;
  size_t max_size;
  const hetcomm_memory* memory;
  const char* secret;
  hetcomm_timeout peer_timeout;
  int32_t keep;
  int32_t from_last;
  int32_t waiting;
  int32_t priority;
  int32_t any_user;
  int32_t realtime;
} hetcomm_subscriber_options;

typedef struct hetcomm_frame {
  size_t struct_size;
  const void* data;  ///< Null unless the CPU can address it. It stays whole until the sample is destroyed.
  size_t size;
  uint64_t sequence;  ///< How many frames were published before this one.
  uint64_t missed;    ///< The frames between this one and the subscriber's last.
  uint32_t note;
  uint32_t reserved;
} hetcomm_frame;

hetcomm_status hetcomm_publisher_create(const char* const* addresses, size_t count,
                                        const hetcomm_publisher_options* options, hetcomm_publisher** publisher);
hetcomm_status hetcomm_publisher_address(const hetcomm_publisher* publisher, size_t index, char* text, size_t capacity);
/// A slot to build a frame in. It holds what an earlier frame left.
hetcomm_status hetcomm_publisher_loan(hetcomm_publisher* publisher, hetcomm_timeout timeout, hetcomm_loan** loan);
/// Hands the first `bytes` to every subscriber, without waiting. Only HETCOMM_OK destroys the loan.
hetcomm_status hetcomm_publisher_publish(hetcomm_publisher* publisher, hetcomm_loan* loan, size_t bytes, uint32_t note);
hetcomm_status hetcomm_publisher_subscribers(const hetcomm_publisher* publisher, size_t* count);
/// Why a call last failed, or a subscriber was turned away; after a loan has timed out, who held it up.
hetcomm_status hetcomm_publisher_reason(const hetcomm_publisher* publisher, char* text, size_t capacity);
/// Frees the addresses, and waits until the frames have left for other hosts. The handle remains.
hetcomm_status hetcomm_publisher_close(hetcomm_publisher* publisher, hetcomm_timeout timeout);
hetcomm_status hetcomm_publisher_abort(hetcomm_publisher* publisher);
/// Closes it, draining for at most a second.
hetcomm_status hetcomm_publisher_destroy(hetcomm_publisher* publisher);

hetcomm_status hetcomm_loan_bytes(const hetcomm_loan* loan, void** data, size_t* size);
/// Gives the slot back unpublished.
hetcomm_status hetcomm_loan_destroy(hetcomm_loan* loan);

/// Tries until the timeout. It gets the frames from its return on.
hetcomm_status hetcomm_subscriber_create(const char* address, const hetcomm_subscriber_options* options,
                                         hetcomm_timeout timeout, hetcomm_subscriber** subscriber);
hetcomm_status hetcomm_subscriber_take(hetcomm_subscriber* subscriber, hetcomm_timeout timeout,
                                       hetcomm_sample** sample);
/// All the frames that it has missed so far.
hetcomm_status hetcomm_subscriber_missed(const hetcomm_subscriber* subscriber, uint64_t* missed);
/// Whether samples are the publisher's own slots, and not copies.
hetcomm_status hetcomm_subscriber_in_place(const hetcomm_subscriber* subscriber, int32_t* in_place);
/// Leaves the topic. Every take, also one that is waiting, is then HETCOMM_CANCELLED.
hetcomm_status hetcomm_subscriber_close(hetcomm_subscriber* subscriber);
hetcomm_status hetcomm_subscriber_destroy(hetcomm_subscriber* subscriber);

hetcomm_status hetcomm_sample_frame(const hetcomm_sample* sample, hetcomm_frame* frame);
/// Gives the slot back.
hetcomm_status hetcomm_sample_destroy(hetcomm_sample* sample);

// Groups. Each rank makes the same collective calls in the same order, from one thread at a time.

/// Collective. Rank i, counted from 0, listens on `addresses[i]`.
hetcomm_status hetcomm_group_create(size_t rank, const char* const* addresses, size_t count,
                                    const hetcomm_options* options, hetcomm_timeout timeout, hetcomm_group** group);
hetcomm_status hetcomm_group_rank(const hetcomm_group* group, size_t* rank, size_t* size);
/// The endpoint to another rank. It is the group's, and is destroyed only with that.
hetcomm_status hetcomm_group_peer(hetcomm_group* group, size_t rank, hetcomm_endpoint** endpoint);
/// Collective. Returns once every rank has entered, and their earlier one-sided operations have taken effect.
hetcomm_status hetcomm_group_barrier(hetcomm_group* group, hetcomm_timeout timeout);
/// Collective. Gives `size` bytes here, and every rank's as `remotes[rank]`; `count` is the size of the group.
hetcomm_status hetcomm_group_allocate(hetcomm_group* group, size_t size, hetcomm_timeout timeout,
                                      hetcomm_buffer** local, hetcomm_remote** remotes, size_t count);
hetcomm_status hetcomm_group_destroy(hetcomm_group* group);

#undef HETCOMM_DIRECT_CALL
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming)

#endif
