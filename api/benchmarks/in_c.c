#include <stdio.h>
#include <stdlib.h>

#include <hetcomm/hetcomm.h>

#include "loops.h"

static void check(hetcomm_status status) {
  if (status == HETCOMM_OK) return;
  fprintf(stderr, "%s\n", hetcomm_last_error());
  exit(1);
}

static void send_word(hetcomm_endpoint* endpoint, uint64_t word) {
  check(hetcomm_send(endpoint, &word, sizeof word, 0, HETCOMM_FOREVER, NULL));
}

static uint64_t receive_word(hetcomm_endpoint* endpoint) {
  uint64_t word = 0;
  check(hetcomm_recv(endpoint, &word, sizeof word, HETCOMM_FOREVER, NULL));
  return word;
}

static hetcomm_endpoint* open_endpoint(const char* address, int leads) {
  const hetcomm_options options = {.struct_size = sizeof options, .waiting = HETCOMM_WAITING_SPIN};
  hetcomm_endpoint* endpoint = NULL;
  hetcomm_listener* listener = NULL;
  check(leads ? hetcomm_listener_create(address, &options, &listener)
              : hetcomm_connect(address, &options, HETCOMM_SECONDS(10), &endpoint));
  if (leads) check(hetcomm_listener_accept(listener, HETCOMM_SECONDS(10), &endpoint));
  hetcomm_listener_destroy(listener);
  return endpoint;
}

uint64_t loops_in_c(const char* address, int leads, uint64_t count, void (*mark)(void)) {
  hetcomm_endpoint* const endpoint = open_endpoint(address, leads);
  uint64_t words[window];
  hetcomm_request* requests[window];
  for (int slot = 0; slot < window; ++slot) {
    const hetcomm_block block = {.data = &words[slot], .size = sizeof *words};
    check((leads ? hetcomm_prepare_send : hetcomm_prepare_recv)(endpoint, &block, 1, &requests[slot]));
  }
  uint64_t sum = 0;

  for (uint64_t index = 0; index < 2 * count; ++index) {
    if (index == count) mark();  // The first half warms up.
    if (leads) send_word(endpoint, index);
    sum += receive_word(endpoint);
    if (!leads) send_word(endpoint, index);
  }
  mark();

  for (uint64_t index = 0; index < count; ++index) {
    leads ? send_word(endpoint, index) : (void)(sum += receive_word(endpoint));
  }
  leads ? (void)receive_word(endpoint) : send_word(endpoint, 0);
  mark();

  for (uint64_t index = 0; index < count; index += window) {
    for (int slot = 0; slot < window; ++slot) {
      if (leads) words[slot] = index;
      check(hetcomm_request_start(requests[slot], 0));
    }
    for (int slot = 0; slot < window; ++slot) {
      check(hetcomm_request_wait(requests[slot], HETCOMM_FOREVER, NULL));
      sum += words[slot];
    }
  }
  leads ? (void)receive_word(endpoint) : send_word(endpoint, 0);
  mark();

  for (int slot = 0; slot < window; ++slot) hetcomm_request_destroy(requests[slot]);
  hetcomm_endpoint_destroy(endpoint);
  return sum;
}
