// transfers_test SCHEME: every part of the C interface, used rightly, on shm or tcp.
#define _POSIX_C_SOURCE 200809L
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static char address[64];
static int is_shm;

static void messages(void) {
  const struct Pair pair = connect_pair(address, NULL);
  char head[3];
  char tail[16];
  hetcomm_result got;
  FAILS(hetcomm_recv(pair.server, tail, sizeof tail, HETCOMM_MILLISECONDS(1), &got), HETCOMM_TIMED_OUT, "time");
  CHECK(got.status == HETCOMM_TIMED_OUT);

  const hetcomm_block parts[] = {{.data = "hello, ", .size = 7}, {.data = "world", .size = 5}};
  OK(hetcomm_send_blocks(pair.client, parts, 2, 41, PATIENCE, NULL));
  OK(hetcomm_peek(pair.server, PATIENCE, &got));
  CHECK(got.bytes == 12 && got.note == 41);
  const hetcomm_block room[] = {{.data = head, .size = sizeof head}, {.data = tail, .size = sizeof tail}};
  OK(hetcomm_recv_blocks(pair.server, room, 2, PATIENCE, &got));
  CHECK(got.bytes == 12 && got.route != HETCOMM_ROUTE_NONE && !memcmp(head, "hel", 3) && !memcmp(tail, "lo, world", 9));

  OK(hetcomm_send(pair.client, "too long", 8, 0, PATIENCE, NULL));
  FAILS(hetcomm_recv(pair.server, head, sizeof head, PATIENCE, &got), HETCOMM_TRUNCATED, "longer");
  CHECK(got.bytes == 8 && !memcmp(head, "too", 3));
  OK(hetcomm_send(pair.client, NULL, 0, 0, PATIENCE, NULL));
  OK(hetcomm_recv(pair.server, NULL, 0, PATIENCE, NULL));

  hetcomm_endpoint_counts counts = {.struct_size = sizeof counts};
  OK(hetcomm_endpoint_stats(pair.server, &counts));
  CHECK(counts.received == 3 && counts.bytes_received == 20 && counts.sent == 0 &&
        counts.received_by_route[got.route] > 0);
  hetcomm_capabilities capabilities = {.struct_size = sizeof capabilities};
  OK(hetcomm_endpoint_capabilities(pair.client, &capabilities));
  CHECK(!strcmp(capabilities.transport, is_shm ? "shm" : "tcp") && capabilities.delivery == HETCOMM_DELIVERY_RELIABLE);
  CHECK(capabilities.features[HETCOMM_FEATURE_ONE_SIDED] ==
        (is_shm ? HETCOMM_SUPPORT_NATIVE : HETCOMM_SUPPORT_EMULATED));
  hetcomm_peer peer = {.struct_size = sizeof peer};
  OK(hetcomm_endpoint_peer(pair.server, &peer));
  CHECK(!strncmp(peer.address, address, 6) && peer.pid == (is_shm ? getpid() : 0));

  OK(hetcomm_endpoint_close(pair.client, PATIENCE));
  FAILS(hetcomm_recv(pair.server, NULL, 0, PATIENCE, NULL), HETCOMM_CLOSED, "peer closed");
  char reason[256];
  OK(hetcomm_endpoint_reason(pair.server, reason, sizeof reason));
  destroy_pair(pair);
  CHECK(!strcmp(hetcomm_last_error(), reason));
}

static void any_length(void) {
  const struct Pair pair = connect_pair(address, NULL);
  const char* const texts[] = {"four", "no", "", "a longer one"};
  void* data = NULL;
  size_t capacity = 0;
  hetcomm_result got;
  for (size_t index = 0; index < 4; ++index) {
    OK(hetcomm_send(pair.client, texts[index], strlen(texts[index]), 0, PATIENCE, NULL));
    OK(hetcomm_recv_whole(pair.server, &data, &capacity, PATIENCE, &got));
    CHECK(got.bytes == strlen(texts[index]) && !memcmp(data, texts[index], got.bytes));
    CHECK(capacity == (index < 3 ? 4 : 12));
  }
  FAILS(hetcomm_recv_whole(pair.server, NULL, &capacity, 0, NULL), HETCOMM_INVALID_ARGUMENT, "data");
  FAILS(hetcomm_recv_whole(pair.server, &data, NULL, 0, NULL), HETCOMM_INVALID_ARGUMENT, "capacity");
  free(data);
  destroy_pair(pair);
}

static void requests(void) {
  const hetcomm_options options = {.struct_size = sizeof options, .depth = 2};
  const struct Pair pair = connect_pair(address, &options);
  uint64_t words[3] = {0};
  hetcomm_request* receives[4] = {NULL};
  for (int index = 0; index < 3; ++index) {
    OK(hetcomm_prepare_recv(pair.server, &(hetcomm_block){.data = &words[index], .size = 8}, 1, &receives[index]));
  }
  OK(hetcomm_request_start(receives[1], 0));
  OK(hetcomm_request_start(receives[0], 0));
  FAILS(hetcomm_request_start(receives[2], 0), HETCOMM_BUSY, "depth");

  const uint64_t sent[2] = {17, 18};
  hetcomm_request* send = NULL;
  OK(hetcomm_prepare_send(pair.client, &(hetcomm_block){.data = sent, .size = sizeof sent}, 1, &send));
  FAILS(hetcomm_request_start_prefix(send, 17, 0), HETCOMM_INVALID_ARGUMENT, "`bytes`");
  OK(hetcomm_request_start_prefix(send, 8, 5));
  OK(hetcomm_request_wait(send, PATIENCE, NULL));
  FAILS(hetcomm_request_wait(send, 0, NULL), HETCOMM_INVALID_ARGUMENT, "not started");
  size_t index = 0;
  hetcomm_result got;
  OK(hetcomm_wait_any(receives, 4, PATIENCE, &index, &got));
  CHECK(index == 1 && got.note == 5 && words[1] == 17);
  CHECK(hetcomm_wait_any(receives, 4, 0, &index, NULL) == HETCOMM_TIMED_OUT && index == SIZE_MAX);
  OK(hetcomm_request_cancel(receives[0]));
  FAILS(hetcomm_request_wait(receives[0], 0, NULL), HETCOMM_CANCELLED, "taken back");
  FAILS(hetcomm_request_cancel(receives[0]), HETCOMM_BUSY, "not started");
  FAILS(hetcomm_wait_any(receives, 4, 0, &index, NULL), HETCOMM_INVALID_ARGUMENT, "none of the requests");

  OK(hetcomm_prepare_peek(pair.server, &receives[3]));
  OK(hetcomm_request_start(receives[3], 0));
  OK(hetcomm_endpoint_abort(pair.client));
  FAILS(hetcomm_request_wait(receives[3], PATIENCE, NULL), HETCOMM_DISCONNECTED, "peer");
  destroy_pair(pair);  // Requests may outlive their endpoint.
  OK(hetcomm_request_start(send, 0));
  CHECK(hetcomm_request_wait(send, PATIENCE, NULL) != HETCOMM_OK);
  OK(hetcomm_request_destroy(send));
  for (int each = 0; each < 4; ++each) OK(hetcomm_request_destroy(receives[each]));
}

static void claimed_frames(void) {
  const struct Pair pair = connect_pair(address, NULL);
  enum { size = 32 << 10 };
  hetcomm_buffer* mine = NULL;
  hetcomm_buffer* theirs = NULL;
  OK(hetcomm_buffer_allocate(size, NULL, &mine));
  OK(hetcomm_buffer_allocate(2 * size, NULL, &theirs));
  hetcomm_request* receive = NULL;
  OK(hetcomm_prepare_recv(pair.server, &(hetcomm_block){.owner = theirs, .offset = size, .size = size}, 1, &receive));
  OK(hetcomm_request_start(receive, 0));

  hetcomm_block frame;
  void* place = NULL;
  OK(hetcomm_claim(pair.client, &(hetcomm_block){.owner = mine, .size = size}, &frame));
  OK(hetcomm_device_pointer(&frame, &place));
  memset(place, 9, size);
  hetcomm_result sent;
  OK(hetcomm_send_blocks(pair.client, &frame, 1, 0, PATIENCE, &sent));
  OK(hetcomm_request_wait(receive, PATIENCE, NULL));
  const char* const bytes = bytes_of(theirs);
  CHECK((sent.route == HETCOMM_ROUTE_IN_PLACE) == is_shm && bytes[size - 1] == 0 && bytes[size] == 9 &&
        bytes[2 * size - 1] == 9);
  OK(hetcomm_buffer_destroy(theirs));
  OK(hetcomm_buffer_destroy(mine));
  OK(hetcomm_request_destroy(receive));
  destroy_pair(pair);
}

static void one_sided(void) {
  hetcomm_buffer* table = NULL;
  OK(hetcomm_buffer_allocate(64, NULL, &table));
  const hetcomm_listed_buffer listed = {.buffer = table, .access = HETCOMM_ACCESS_READ_WRITE};
  const hetcomm_options options = {
      .struct_size = sizeof options, .buffers = &listed, .buffer_count = 1, .require = 1U << HETCOMM_FEATURE_ATOMICS};
  const struct Pair pair = connect_pair(address, &options);
  hetcomm_remote* remote = NULL;
  OK(hetcomm_endpoint_remote(pair.client, 0, &remote));

  uint64_t words[2] = {5, 6};
  hetcomm_result got;
  OK(hetcomm_write(remote, 8, words, 8, PATIENCE, NULL));
  OK(hetcomm_write_blocks(remote, 16, &(hetcomm_block){.data = &words[1], .size = 8}, 1, PATIENCE, NULL));
  OK(hetcomm_flush(pair.client, PATIENCE));
  OK(hetcomm_atomic(remote, 8, HETCOMM_ATOMIC_ADD, 10, 0, PATIENCE, &got));
  CHECK(got.previous == 5);
  OK(hetcomm_atomic(remote, 8, HETCOMM_ATOMIC_COMPARE_SWAP, 70, 15, PATIENCE, NULL));
  OK(hetcomm_read(remote, 8, words, sizeof words, PATIENCE, NULL));
  CHECK(words[0] == 70 && words[1] == 6);
  FAILS(hetcomm_write(remote, 60, words, 8, PATIENCE, NULL), HETCOMM_INVALID_ARGUMENT, "outside");
  FAILS(hetcomm_atomic(remote, 8, 3, 0, 0, PATIENCE, NULL), HETCOMM_INVALID_ARGUMENT, "`operation`");

  hetcomm_request* steps[3];
  OK(hetcomm_prepare_write(remote, 24, &(hetcomm_block){.data = words, .size = 8}, 1, &steps[0]));
  OK(hetcomm_prepare_atomic(remote, 24, HETCOMM_ATOMIC_SWAP, 3, 0, &steps[1]));
  OK(hetcomm_prepare_read(remote, 24, &(hetcomm_block){.data = &words[1], .size = 8}, 1, &steps[2]));
  for (int step = 0; step < 3; ++step) {
    OK(hetcomm_request_start(steps[step], 0));
    OK(hetcomm_request_wait(steps[step], PATIENCE, &got));
    CHECK(step != 1 || got.previous == 70);
    OK(hetcomm_request_destroy(steps[step]));
  }
  CHECK(words[1] == 3);

  void* direct = NULL;
  const void* view = NULL;
  uint64_t size = 0;
  OK(hetcomm_remote_direct(remote, &direct, &size));
  OK(hetcomm_remote_view(remote, &view, NULL));
  CHECK(size == 64 && (is_shm ? ((uint64_t*)direct)[1] == 70 && ((const uint64_t*)view)[3] == 3 : !direct && !view));
  OK(hetcomm_remote_destroy(remote));

  uint64_t own = 99;
  hetcomm_buffer* wrapped = NULL;
  hetcomm_token token;
  OK(hetcomm_buffer_wrap(&own, sizeof own, &wrapped));
  OK(hetcomm_endpoint_expose(pair.server, wrapped, HETCOMM_ACCESS_READ, &token));
  OK(hetcomm_endpoint_attach(pair.client, &token, &remote));
  OK(hetcomm_read_blocks(remote, 0, &(hetcomm_block){.data = words, .size = 8}, 1, PATIENCE, NULL));
  CHECK(words[0] == 99);
  FAILS(hetcomm_write(remote, 0, words, 8, PATIENCE, NULL), HETCOMM_INVALID_ARGUMENT, "grant");
  OK(hetcomm_endpoint_withdraw(pair.server, &token));
  FAILS(hetcomm_read(remote, 0, words, 8, PATIENCE, NULL), HETCOMM_INVALID_ARGUMENT, "withdrawn");
  destroy_pair(pair);
  OK(hetcomm_remote_destroy(remote));
  OK(hetcomm_buffer_destroy(wrapped));
  OK(hetcomm_buffer_destroy(table));
}

static void event_loop(void) {
  const struct Pair pair = connect_pair(address, NULL);
  hetcomm_poller* poller = NULL;
  hetcomm_request* receive = NULL;
  char letter = 0;
  struct pollfd watch = {.events = POLLIN};
  OK(hetcomm_poller_create(&poller));
  OK(hetcomm_poller_fd(poller, &watch.fd));
  OK(hetcomm_prepare_recv(pair.server, &(hetcomm_block){.data = &letter, .size = 1}, 1, &receive));
  OK(hetcomm_poller_add(poller, receive, UINT64_MAX));
  OK(hetcomm_request_start(receive, 0));

  hetcomm_event events[100];
  size_t count = 1;
  OK(hetcomm_poller_wake(poller));
  OK(hetcomm_poller_wait(poller, events, 100, HETCOMM_FOREVER, &count));
  CHECK(count == 0);
  OK(hetcomm_send(pair.client, "x", 1, 8, PATIENCE, NULL));
  while (count == 0) {
    CHECK(poll(&watch, 1, 60000) == 1);
    OK(hetcomm_poller_wait(poller, events, 100, 0, &count));
  }
  CHECK(count == 1 && events[0].key == UINT64_MAX && events[0].result.note == 8 && letter == 'x');
  OK(hetcomm_poller_destroy(poller));
  OK(hetcomm_request_destroy(receive));
  destroy_pair(pair);
}

static void topics(void) {
  const char* const addresses[] = {address};
  const hetcomm_publisher_options options = {.struct_size = sizeof options, .size = 100, .slots = 2, .secret = "open"};
  hetcomm_publisher* publisher = NULL;
  char bound[256];
  OK(hetcomm_publisher_create(addresses, 1, &options, &publisher));
  OK(hetcomm_publisher_address(publisher, 0, bound, sizeof bound));
  const hetcomm_subscriber_options wanted = {.struct_size = sizeof wanted, .secret = "open"};
  hetcomm_subscriber* subscriber = NULL;
  size_t count = 0;
  int32_t in_place = -1;
  OK(hetcomm_subscriber_create(bound, &wanted, PATIENCE, &subscriber));
  OK(hetcomm_publisher_subscribers(publisher, &count));
  OK(hetcomm_subscriber_in_place(subscriber, &in_place));
  CHECK(count == 1 && in_place == is_shm);

  hetcomm_loan* loans[3];
  OK(hetcomm_publisher_loan(publisher, PATIENCE, &loans[0]));
  OK(hetcomm_publisher_loan(publisher, PATIENCE, &loans[1]));
  CHECK(hetcomm_publisher_loan(publisher, 0, &loans[2]) != HETCOMM_OK && loans[2] == NULL);
  OK(hetcomm_loan_destroy(loans[1]));
  OK(hetcomm_loan_bytes(loans[0], NULL, &count));
  CHECK(count == 100);
  OK(hetcomm_copy(&(hetcomm_block){.owner = loans[0], .size = 5}, &(hetcomm_block){.data = "frame", .size = 5}));
  CHECK(hetcomm_publisher_publish(publisher, loans[0], 101, 0) == HETCOMM_INVALID_ARGUMENT);
  OK(hetcomm_publisher_reason(publisher, bound, sizeof bound));
  CHECK(!strcmp(bound, hetcomm_last_error()));
  OK(hetcomm_publisher_publish(publisher, loans[0], 5, 77));
  FAILS(hetcomm_publisher_publish(publisher, loans[0], 5, 77), HETCOMM_INVALID_ARGUMENT, "destroyed");
  OK(hetcomm_publisher_close(publisher, PATIENCE));
  OK(hetcomm_publisher_destroy(publisher));

  hetcomm_sample* sample = NULL;
  hetcomm_sample* none = NULL;
  uint64_t missed = 1;
  OK(hetcomm_subscriber_take(subscriber, PATIENCE, &sample));
  FAILS(hetcomm_subscriber_take(subscriber, PATIENCE, &none), HETCOMM_CLOSED, "closed");
  OK(hetcomm_subscriber_missed(subscriber, &missed));
  OK(hetcomm_subscriber_close(subscriber));
  OK(hetcomm_subscriber_destroy(subscriber));
  hetcomm_frame frame = {.struct_size = sizeof frame};
  OK(hetcomm_sample_frame(sample, &frame));
  CHECK(missed == 0 && frame.size == 5 && frame.note == 77 && frame.sequence == 0 && !memcmp(frame.data, "frame", 5));
  FAILS(hetcomm_copy(&(hetcomm_block){.owner = sample, .size = 1}, &(hetcomm_block){.data = "x", .size = 1}),
        HETCOMM_INVALID_ARGUMENT, "sample");
  FAILS(hetcomm_copy(&(hetcomm_block){.data = bound, .size = 6}, &(hetcomm_block){.owner = sample, .size = 6}),
        HETCOMM_INVALID_ARGUMENT, "`size`");
  OK(hetcomm_sample_destroy(sample));
}

static void* be_rank(void* number) {
  const size_t rank = (size_t)number;
  const char* const addresses[] = {"thread://zero", "thread://one"};
  hetcomm_group* group = NULL;
  hetcomm_buffer* local = NULL;
  hetcomm_remote* remotes[2];
  hetcomm_endpoint* peer = NULL;
  size_t told[2];
  OK(hetcomm_group_create(rank, addresses, 2, NULL, PATIENCE, &group));
  OK(hetcomm_group_rank(group, &told[0], &told[1]));
  CHECK(told[0] == rank && told[1] == 2);
  FAILS(hetcomm_group_allocate(group, 8, PATIENCE, &local, remotes, 1), HETCOMM_INVALID_ARGUMENT, "`count`");
  OK(hetcomm_group_allocate(group, sizeof rank, PATIENCE, &local, remotes, 2));
  OK(hetcomm_write(remotes[1 - rank], 0, &(size_t){rank + 10}, sizeof rank, PATIENCE, NULL));
  OK(hetcomm_group_barrier(group, PATIENCE));
  CHECK(*(size_t*)bytes_of(local) == 11 - rank);

  FAILS(hetcomm_group_peer(group, rank, &peer), HETCOMM_INVALID_ARGUMENT, rank == 0 ? "no peer 0" : "no peer 1");
  OK(hetcomm_group_peer(group, 1 - rank, &peer));
  OK(hetcomm_send(peer, &rank, sizeof rank, 0, PATIENCE, NULL));
  OK(hetcomm_recv(peer, told, sizeof told, PATIENCE, NULL));
  CHECK(told[0] == 1 - rank);
  FAILS(hetcomm_endpoint_destroy(peer), HETCOMM_INVALID_ARGUMENT, "group");
  OK(hetcomm_group_barrier(group, PATIENCE));
  OK(hetcomm_group_destroy(group));
  OK(hetcomm_buffer_destroy(local));
  OK(hetcomm_remote_destroy(remotes[0]));
  OK(hetcomm_remote_destroy(remotes[1]));
  return NULL;
}

static void groups(void) {
  pthread_t other;
  CHECK(pthread_create(&other, NULL, be_rank, (void*)1) == 0);
  be_rank(NULL);
  CHECK(pthread_join(other, NULL) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  is_shm = !strcmp(argv[1], "shm");
  snprintf(address, sizeof address, is_shm ? "shm://c-test-%d" : "tcp://127.0.0.1:0", (int)getpid());
  messages();
  any_length();
  requests();
  claimed_frames();
  one_sided();
  event_loop();
  topics();
  groups();
  return 0;
}
