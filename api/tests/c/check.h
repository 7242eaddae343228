// What the C tests share. A check that fails ends the program.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hetcomm/hetcomm.h>

#define PATIENCE HETCOMM_SECONDS(60)

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == HETCOMM_OK)
/// The call gives that status, and its message has those words.
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(hetcomm_last_error(), words) != NULL)

static inline void check(int holds, const char* text, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, text, hetcomm_last_error());
  exit(1);
}

struct Pair {
  hetcomm_endpoint* server;
  hetcomm_endpoint* client;
};

/// Connects two endpoints in one thread, through a poller.
static inline struct Pair connect_pair(const char* address, const hetcomm_options* options) {
  hetcomm_listener* listener = NULL;
  hetcomm_connector* connector = NULL;
  hetcomm_poller* poller = NULL;
  char bound[256];
  OK(hetcomm_listener_create(address, options, &listener));
  OK(hetcomm_listener_address(listener, bound, sizeof bound));
  OK(hetcomm_connector_create(bound, options, PATIENCE, &connector));
  OK(hetcomm_poller_create(&poller));
  OK(hetcomm_poller_add(poller, listener, 0));
  OK(hetcomm_poller_add(poller, connector, 1));

  struct Pair pair = {NULL, NULL};
  while (pair.server == NULL || pair.client == NULL) {
    hetcomm_event event;
    size_t count = 0;
    OK(hetcomm_poller_wait(poller, &event, 1, PATIENCE, &count));
    CHECK(count == 1);
    if (event.key == 0) {
      OK(hetcomm_listener_try_accept(listener, &pair.server));
    } else {
      OK(hetcomm_connector_try_connect(connector, &pair.client));
      OK(hetcomm_poller_remove(poller, connector));
    }
  }
  OK(hetcomm_poller_destroy(poller));
  OK(hetcomm_connector_destroy(connector));
  OK(hetcomm_listener_destroy(listener));
  return pair;
}

static inline void destroy_pair(struct Pair pair) {
  OK(hetcomm_endpoint_destroy(pair.client));
  OK(hetcomm_endpoint_destroy(pair.server));
}

static inline void* bytes_of(const hetcomm_buffer* buffer) {
  void* data = NULL;
  OK(hetcomm_buffer_bytes(buffer, &data, NULL));
  return data;
}
