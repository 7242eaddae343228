// A program written against the C interface of hetcomm 1.1. Frozen: see ../README.md.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hetcomm/hetcomm.h>

#define PATIENCE HETCOMM_SECONDS(60)
#define CHECK(holds) check(holds, __LINE__)
#define OK(call) CHECK((call) == HETCOMM_OK)

static void check(int holds, int line) {
  if (holds) return;
  (void)fprintf(stderr, "the check on line %d failed; the last error is: %s\n", line, hetcomm_last_error());
  _Exit(1);
}

static void connect_to_self(const char* address, hetcomm_endpoint** client, hetcomm_endpoint** server) {
  const hetcomm_options options = {.struct_size = sizeof options, .secret = "frozen", .depth = 8};
  hetcomm_listener* listener = NULL;
  hetcomm_connector* connector = NULL;
  char bound[256];
  OK(hetcomm_listener_create(address, &options, &listener));
  OK(hetcomm_listener_address(listener, bound, sizeof bound));
  OK(hetcomm_connector_create(bound, &options, PATIENCE, &connector));
  while (*client == NULL || *server == NULL) {
    if (*client == NULL) OK(hetcomm_connector_try_connect(connector, client));
    if (*server == NULL) OK(hetcomm_listener_try_accept(listener, server));
  }
  hetcomm_listener_counts counts = {.struct_size = sizeof counts};
  OK(hetcomm_listener_stats(listener, &counts));
  CHECK(counts.accepted == 1 && counts.refused == 0);
  OK(hetcomm_connector_destroy(connector));
  OK(hetcomm_listener_destroy(listener));
}

static void messages(hetcomm_endpoint* client, hetcomm_endpoint* server) {
  char text[8] = "";
  hetcomm_result result;
  CHECK(hetcomm_recv(server, text, sizeof text, HETCOMM_MILLISECONDS(1), NULL) == HETCOMM_TIMED_OUT);
  OK(hetcomm_send(client, "hello", 6, 7, PATIENCE, NULL));
  OK(hetcomm_peek(server, PATIENCE, &result));
  CHECK(result.bytes == 6 && result.note == 7);
  OK(hetcomm_recv(server, text, sizeof text, PATIENCE, &result));
  CHECK(strcmp(text, "hello") == 0);

  const hetcomm_block parts[] = {{.data = "in two ", .size = 7}, {.data = "parts", .size = 6}};
  OK(hetcomm_send_blocks(client, parts, 2, 0, PATIENCE, NULL));
  CHECK(hetcomm_recv(server, text, sizeof text, PATIENCE, &result) == HETCOMM_TRUNCATED && result.bytes == 13);
  OK(hetcomm_send_blocks(client, parts, 2, 0, PATIENCE, NULL));
  void* whole = NULL;
  size_t capacity = 0;
  OK(hetcomm_recv_whole(server, &whole, &capacity, PATIENCE, &result));
  CHECK(result.bytes == 13 && strcmp(whole, "in two parts") == 0);
  free(whole);

  hetcomm_endpoint_counts counts = {.struct_size = sizeof counts};
  OK(hetcomm_endpoint_stats(client, &counts));
  CHECK(counts.sent == 3 && counts.bytes_sent == 32);
}

static void requests(hetcomm_endpoint* client, hetcomm_endpoint* server) {
  hetcomm_buffer* buffer = NULL;
  void* bytes = NULL;
  OK(hetcomm_buffer_allocate(64, NULL, &buffer));
  OK(hetcomm_buffer_bytes(buffer, &bytes, NULL));
  const hetcomm_block from = {.data = "request", .size = 8};
  const hetcomm_block into = {.owner = buffer, .offset = 16, .size = 32};
  hetcomm_request* send = NULL;
  hetcomm_request* receive = NULL;
  hetcomm_poller* poller = NULL;
  OK(hetcomm_prepare_send(client, &from, 1, &send));
  OK(hetcomm_prepare_recv(server, &into, 1, &receive));
  OK(hetcomm_poller_create(&poller));
  OK(hetcomm_poller_add(poller, receive, 42));

  OK(hetcomm_request_start(receive, 0));
  OK(hetcomm_request_start(send, 9));
  size_t index = 1;
  OK(hetcomm_wait_any(&send, 1, PATIENCE, &index, NULL));
  hetcomm_event event;
  size_t count = 0;
  OK(hetcomm_poller_wait(poller, &event, 1, PATIENCE, &count));
  CHECK(index == 0 && count == 1 && event.key == 42 && event.result.note == 9);
  CHECK(strcmp((char*)bytes + 16, "request") == 0);

  OK(hetcomm_poller_remove(poller, receive));
  OK(hetcomm_request_start(receive, 0));
  OK(hetcomm_request_cancel(receive));
  CHECK(hetcomm_request_wait(receive, PATIENCE, NULL) == HETCOMM_CANCELLED);
  OK(hetcomm_poller_destroy(poller));
  OK(hetcomm_request_destroy(send));
  OK(hetcomm_request_destroy(receive));
  OK(hetcomm_buffer_destroy(buffer));
}

static void one_sided(hetcomm_endpoint* client, hetcomm_endpoint* server) {
  hetcomm_buffer* buffer = NULL;
  hetcomm_remote* remote = NULL;
  hetcomm_token token;
  hetcomm_result result;
  uint64_t word = 5;
  OK(hetcomm_buffer_allocate(16, NULL, &buffer));
  OK(hetcomm_endpoint_expose(server, buffer, HETCOMM_ACCESS_READ_WRITE, &token));
  OK(hetcomm_endpoint_attach(client, &token, &remote));
  OK(hetcomm_write(remote, 8, &word, sizeof word, PATIENCE, NULL));
  OK(hetcomm_flush(client, PATIENCE));
  OK(hetcomm_atomic(remote, 8, HETCOMM_ATOMIC_ADD, 10, 0, PATIENCE, &result));
  OK(hetcomm_read(remote, 8, &word, sizeof word, PATIENCE, NULL));
  CHECK(result.previous == 5 && word == 15);
  CHECK(hetcomm_read(remote, 12, &word, sizeof word, PATIENCE, NULL) == HETCOMM_INVALID_ARGUMENT);
  OK(hetcomm_endpoint_withdraw(server, &token));
  OK(hetcomm_remote_destroy(remote));
  OK(hetcomm_buffer_destroy(buffer));
}

static void endpoints(const char* address, const char* transport) {
  hetcomm_endpoint* client = NULL;
  hetcomm_endpoint* server = NULL;
  connect_to_self(address, &client, &server);
  hetcomm_capabilities capabilities = {.struct_size = sizeof capabilities};
  OK(hetcomm_endpoint_capabilities(client, &capabilities));
  CHECK(strcmp(capabilities.transport, transport) == 0 && capabilities.delivery == HETCOMM_DELIVERY_RELIABLE);
  messages(client, server);
  requests(client, server);
  one_sided(client, server);
  OK(hetcomm_endpoint_close(client, PATIENCE));
  CHECK(strcmp(hetcomm_status_name(hetcomm_peek(server, PATIENCE, NULL)), "closed") == 0);
  OK(hetcomm_endpoint_destroy(client));
  OK(hetcomm_endpoint_destroy(server));
}

static void topic(void) {
  const char* address = "thread://frames";
  const hetcomm_publisher_options options = {.struct_size = sizeof options, .size = 64, .slots = 2};
  const hetcomm_subscriber_options newest = {.struct_size = sizeof newest, .keep = HETCOMM_KEEP_NEWEST};
  hetcomm_publisher* publisher = NULL;
  hetcomm_subscriber* subscriber = NULL;
  OK(hetcomm_publisher_create(&address, 1, &options, &publisher));
  OK(hetcomm_subscriber_create(address, &newest, PATIENCE, &subscriber));
  for (uint32_t number = 0; number < 3; ++number) {
    hetcomm_loan* loan = NULL;
    void* bytes = NULL;
    OK(hetcomm_publisher_loan(publisher, PATIENCE, &loan));
    OK(hetcomm_loan_bytes(loan, &bytes, NULL));
    *(uint32_t*)bytes = 100 + number;
    OK(hetcomm_publisher_publish(publisher, loan, sizeof number, number));
  }
  hetcomm_sample* sample = NULL;
  hetcomm_frame frame = {.struct_size = sizeof frame};
  OK(hetcomm_subscriber_take(subscriber, PATIENCE, &sample));
  OK(hetcomm_sample_frame(sample, &frame));
  CHECK(frame.size == 4 && *(const uint32_t*)frame.data == 102 && frame.note == 2 && frame.missed == 2);
  OK(hetcomm_sample_destroy(sample));
  OK(hetcomm_publisher_close(publisher, PATIENCE));
  CHECK(hetcomm_subscriber_take(subscriber, PATIENCE, &sample) == HETCOMM_CLOSED);
  OK(hetcomm_subscriber_destroy(subscriber));
  OK(hetcomm_publisher_destroy(publisher));
}

static void group_of_one(void) {
  const char* address = "thread://rank0";
  hetcomm_group* group = NULL;
  hetcomm_buffer* local = NULL;
  hetcomm_remote* remote = NULL;
  void* bytes = NULL;
  OK(hetcomm_group_create(0, &address, 1, NULL, PATIENCE, &group));
  OK(hetcomm_group_allocate(group, 8, PATIENCE, &local, &remote, 1));
  OK(hetcomm_write(remote, 0, "rank", 5, PATIENCE, NULL));
  OK(hetcomm_group_barrier(group, PATIENCE));
  OK(hetcomm_buffer_bytes(local, &bytes, NULL));
  CHECK(strcmp(bytes, "rank") == 0);
  OK(hetcomm_remote_destroy(remote));
  OK(hetcomm_buffer_destroy(local));
  OK(hetcomm_group_destroy(group));
}

int main(void) {
  endpoints("thread://pair", "thread");
  endpoints("tcp://127.0.0.1:0", "tcp");
  topic();
  group_of_one();
  return 0;
}
