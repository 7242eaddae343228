// Wrong arguments, options, and structures from other releases.
#include <stdalign.h>

#include "check.h"

#define WRONG(call, words) FAILS(call, HETCOMM_INVALID_ARGUMENT, words)

static void handles(void) {
  hetcomm_buffer* buffer = NULL;
  hetcomm_buffer* later = NULL;
  OK(hetcomm_buffer_allocate(8, NULL, &buffer));
  WRONG(hetcomm_send((hetcomm_endpoint*)buffer, "", 0, 0, 0, NULL), "`endpoint` is not a handle of that type");
  alignas(64) static char garbage[64];
  memset(garbage, 0x5a, sizeof garbage);
  WRONG(hetcomm_request_start((hetcomm_request*)garbage, 0), "`request`");
  WRONG(hetcomm_poller_wake((hetcomm_poller*)3), "`poller`");

  OK(hetcomm_buffer_destroy(buffer));
  WRONG(hetcomm_buffer_destroy(buffer), "destroyed");
  OK(hetcomm_buffer_allocate(8, NULL, &later));  // It has the same storage.
  WRONG(hetcomm_buffer_bytes(buffer, NULL, NULL), "destroyed");

  hetcomm_poller* poller = NULL;
  hetcomm_event event;
  size_t count = 0;
  OK(hetcomm_poller_create(&poller));
  WRONG(hetcomm_poller_add(poller, later, 0), "`source`");
  WRONG(hetcomm_poller_wait(poller, &event, 0, 0, &count), "`capacity`");
  WRONG(hetcomm_poller_wait(poller, NULL, 1, 0, &count), "`events`");
  OK(hetcomm_poller_destroy(poller));
  OK(hetcomm_buffer_destroy(later));
}

static void blocks(void) {
  const struct Pair pair = connect_pair("thread://blocks", NULL);
  hetcomm_buffer* buffer = NULL;
  hetcomm_result got;
  OK(hetcomm_buffer_allocate(8, NULL, &buffer));
  WRONG(hetcomm_send(pair.client, NULL, 1, 0, 0, NULL), "no address");
  WRONG(hetcomm_send_blocks(pair.client, NULL, 1, 0, 0, &got), "`blocks` is null");
  CHECK(got.status == HETCOMM_INVALID_ARGUMENT && got.bytes == 0);
  const struct {
    hetcomm_block block;
    const char* words;
  } cases[] = {{{.owner = buffer, .offset = 4, .size = 5}, "outside"},
               {{.owner = buffer, .offset = SIZE_MAX, .size = 2}, "outside"},
               {{.owner = buffer, .data = "x", .size = 1}, "`data`"},
               {{.owner = pair.client, .size = 1}, "`owner`"},
               {{.data = "xy", .offset = 1, .size = 1}, "`offset`"}};
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    WRONG(hetcomm_send_blocks(pair.client, &cases[index].block, 1, 0, 0, NULL), cases[index].words);
  }
  static const hetcomm_block many[HETCOMM_MAX_BLOCKS + 1];
  WRONG(hetcomm_send_blocks(pair.client, many, HETCOMM_MAX_BLOCKS + 1, 0, 0, NULL), "`count`");
  OK(hetcomm_send_blocks(pair.client, many, HETCOMM_MAX_BLOCKS, 0, PATIENCE, NULL));

  hetcomm_token token = {{1}};
  hetcomm_remote* remote = (hetcomm_remote*)&token;
  CHECK(hetcomm_endpoint_attach(pair.client, &token, &remote) == HETCOMM_INVALID_ARGUMENT && remote == NULL);
  WRONG(hetcomm_endpoint_attach(pair.client, NULL, &remote), "`token`");
  WRONG(hetcomm_endpoint_expose(pair.client, buffer, 4, &token), "`access`");
  WRONG(hetcomm_endpoint_expose(pair.client, buffer, HETCOMM_ACCESS_READ, NULL), "`token`");
  WRONG(hetcomm_endpoint_stats(pair.client, NULL), "`counts`");
  OK(hetcomm_buffer_destroy(buffer));
  destroy_pair(pair);
}

static hetcomm_status try_listening(const char* address, const void* options) {
  hetcomm_listener* listener = NULL;
  const hetcomm_status status = hetcomm_listener_create(address, options, &listener);
  CHECK((listener != NULL) == (status == HETCOMM_OK));
  OK(hetcomm_listener_destroy(listener));
  return status;
}

#define OPTIONS(...) (&(hetcomm_options){.struct_size = sizeof(hetcomm_options), __VA_ARGS__})

static void options(void) {
  const char* const address = "thread://options";
  WRONG(try_listening(NULL, NULL), "`address` is null");
  CHECK(try_listening("no such thing", NULL) != HETCOMM_OK && strstr(hetcomm_last_error(), "no such thing"));
  WRONG(try_listening(address, &(hetcomm_options){.depth = 4}), "struct_size");
  WRONG(try_listening(address, OPTIONS(.waiting = 3)), "`waiting`");
  WRONG(try_listening(address, OPTIONS(.priority = -1)), "`priority`");
  WRONG(try_listening(address, OPTIONS(.require = UINT64_C(1) << 40)), "`require`");
  WRONG(try_listening(address, OPTIONS(.buffer_count = 1)), "`buffers`");
  WRONG(try_listening(address, OPTIONS(.reserved = 1)), "`reserved`");
  WRONG(try_listening(address, OPTIONS(.depth = 5000)), "depth");
  WRONG(try_listening(address, OPTIONS(.peer_timeout = 1)), "peer_timeout");
  FAILS(try_listening(address, OPTIONS(.require = 1U << HETCOMM_FEATURE_MULTICAST)), HETCOMM_UNSUPPORTED, "multicast");
  FAILS(try_listening("tls://127.0.0.1:0", OPTIONS(.realtime = 1, .secret = "s")), HETCOMM_UNSUPPORTED, "realtime");
  WRONG(hetcomm_configure_library_thread(
            &(hetcomm_thread_options){.struct_size = sizeof(hetcomm_thread_options), .priority = 100}),
        "priority");
  CHECK(hetcomm_configure_library_thread(&(hetcomm_thread_options){.struct_size = sizeof(hetcomm_thread_options),
                                                                   .cpu = &(int32_t){1 << 20}}) != HETCOMM_OK);

  const struct Pair pair = connect_pair(address, OPTIONS(.delivery = HETCOMM_DELIVERY_UNRELIABLE, .secret = "s"));
  hetcomm_capabilities capabilities = {.struct_size = sizeof capabilities};
  OK(hetcomm_endpoint_capabilities(pair.client, &capabilities));
  CHECK(capabilities.delivery == HETCOMM_DELIVERY_UNRELIABLE);
  destroy_pair(pair);
}

static void other_releases(void) {
  const char* const address = "thread://releases";
  // An earlier release's structure ends sooner, and nothing after it is read.
  OK(try_listening(address, &(hetcomm_options){.struct_size = offsetof(hetcomm_options, delivery), .waiting = 99}));
  struct {
    hetcomm_options known;
    uint64_t added;
  } later = {{.struct_size = sizeof later}, 0};
  OK(try_listening(address, &later));
  later.added = 1;
  FAILS(try_listening(address, &later), HETCOMM_UNSUPPORTED, hetcomm_version());

  hetcomm_listener* listener = NULL;
  OK(hetcomm_listener_create(address, NULL, &listener));
  struct {
    hetcomm_listener_counts known;
    uint64_t added;
  } counts = {{.struct_size = offsetof(hetcomm_listener_counts, refused), .accepted = 7, .refused = 7}, 7};
  OK(hetcomm_listener_stats(listener, &counts.known));
  CHECK(counts.known.accepted == 0 && counts.known.refused == 7);
  counts.known.struct_size = sizeof counts;
  OK(hetcomm_listener_stats(listener, &counts.known));
  CHECK(counts.known.struct_size == sizeof counts && counts.known.refused == 0 && counts.added == 0);

  char text[7];
  FAILS(hetcomm_listener_address(listener, text, sizeof text), HETCOMM_TRUNCATED, "18");
  CHECK(!strcmp(text, "thread"));
  FAILS(try_listening(address, NULL), HETCOMM_BUSY, address);
  hetcomm_endpoint* endpoint = NULL;
  OK(hetcomm_listener_try_accept(listener, &endpoint));
  CHECK(endpoint == NULL && hetcomm_listener_accept(listener, 0, &endpoint) == HETCOMM_TIMED_OUT);
  OK(hetcomm_listener_abort(listener));
  CHECK(hetcomm_listener_accept(listener, HETCOMM_FOREVER, &endpoint) == HETCOMM_CANCELLED);
  OK(hetcomm_listener_destroy(listener));
}

int main(void) {
  CHECK(!strcmp(hetcomm_last_error(), "") && !strcmp(hetcomm_version(), VERSION));
  CHECK(!strcmp(hetcomm_status_name(HETCOMM_TIMED_OUT), "timed_out") && !strcmp(hetcomm_status_name(256), "unknown"));
  handles();
  blocks();
  options();
  other_releases();
  return 0;
}
