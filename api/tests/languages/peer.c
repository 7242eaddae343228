// peer ROLE ADDRESS, in C. languages_test.py describes the roles.
#define _POSIX_C_SOURCE 200809L
#include <time.h>

#include "../c/check.h"

enum { counted = 1 << 18 };
static int32_t counting[counted];
static char bound[256];

static void server(const char* address) {
  hetcomm_listener* listener = NULL;
  hetcomm_endpoint* client = NULL;
  OK(hetcomm_listener_create(address, NULL, &listener));
  OK(hetcomm_listener_address(listener, bound, sizeof bound));
  CHECK(puts(bound) >= 0 && fflush(stdout) == 0);
  OK(hetcomm_listener_accept(listener, PATIENCE, &client));

  double matrix[12];
  hetcomm_result got;
  OK(hetcomm_recv(client, matrix, sizeof matrix, PATIENCE, &got));
  CHECK(got.bytes == sizeof matrix && got.note == 7);
  for (int cell = 0; cell < 12; ++cell) matrix[cell] *= 2;
  OK(hetcomm_send(client, matrix, sizeof matrix, 8, PATIENCE, NULL));
  OK(hetcomm_recv(client, counting, sizeof counting, PATIENCE, NULL));
  for (int index = 0; index < counted; ++index) CHECK(counting[index] == index);

  hetcomm_buffer* words = NULL;
  hetcomm_token token;
  OK(hetcomm_buffer_allocate(32, NULL, &words));
  OK(hetcomm_endpoint_expose(client, words, HETCOMM_ACCESS_READ_WRITE, &token));
  OK(hetcomm_send(client, &token, sizeof token, 0, PATIENCE, NULL));
  CHECK(hetcomm_recv(client, NULL, 0, PATIENCE, NULL) == HETCOMM_CLOSED);
  CHECK(!memcmp(bytes_of(words), (int64_t[]){0, 15, 6, 0}, 32));
  OK(hetcomm_endpoint_destroy(client));
  OK(hetcomm_buffer_destroy(words));
  OK(hetcomm_listener_destroy(listener));
}

static void client(const char* address) {
  hetcomm_endpoint* server = NULL;
  double matrix[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  hetcomm_result got;
  OK(hetcomm_connect(address, NULL, PATIENCE, &server));
  OK(hetcomm_send(server, matrix, sizeof matrix, 7, PATIENCE, NULL));
  OK(hetcomm_recv(server, matrix, sizeof matrix, PATIENCE, &got));
  for (int cell = 0; cell < 12; ++cell) CHECK(got.note == 8 && matrix[cell] == 2 * (cell + 1));
  for (int index = 0; index < counted; ++index) counting[index] = index;
  OK(hetcomm_send(server, counting, sizeof counting, 0, PATIENCE, NULL));

  hetcomm_token token;
  hetcomm_remote* words = NULL;
  int64_t pair[2] = {5, 6};
  OK(hetcomm_recv(server, &token, sizeof token, PATIENCE, NULL));
  OK(hetcomm_endpoint_attach(server, &token, &words));
  OK(hetcomm_write(words, 8, pair, sizeof pair, PATIENCE, NULL));
  OK(hetcomm_atomic(words, 8, HETCOMM_ATOMIC_ADD, 10, 0, PATIENCE, &got));
  OK(hetcomm_read(words, 8, pair, sizeof pair, PATIENCE, NULL));
  CHECK(got.previous == 5 && pair[0] == 15 && pair[1] == 6);
  OK(hetcomm_endpoint_close(server, PATIENCE));
  OK(hetcomm_remote_destroy(words));
  OK(hetcomm_endpoint_destroy(server));
}

static void publisher(const char* address) {
  hetcomm_publisher* topic = NULL;
  const hetcomm_publisher_options options = {.struct_size = sizeof options, .size = 4000};
  OK(hetcomm_publisher_create(&address, 1, &options, &topic));
  OK(hetcomm_publisher_address(topic, 0, bound, sizeof bound));
  CHECK(puts(bound) >= 0 && fflush(stdout) == 0);
  for (size_t count = 0; count == 0; nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL))
    OK(hetcomm_publisher_subscribers(topic, &count));
  for (int32_t value = 100; value < 105; ++value) {
    hetcomm_loan* frame = NULL;
    void* cells = NULL;
    OK(hetcomm_publisher_loan(topic, PATIENCE, &frame));
    OK(hetcomm_loan_bytes(frame, &cells, NULL));
    for (int cell = 0; cell < 1000; ++cell) ((int32_t*)cells)[cell] = value;
    OK(hetcomm_publisher_publish(topic, frame, 4000, value));
  }
  OK(hetcomm_publisher_close(topic, PATIENCE));
  OK(hetcomm_publisher_destroy(topic));
}

static void subscriber(const char* address) {
  hetcomm_subscriber* topic = NULL;
  hetcomm_sample* sample = NULL;
  OK(hetcomm_subscriber_create(address, NULL, PATIENCE, &topic));
  for (uint32_t value = 100; value < 105; ++value) {
    hetcomm_frame frame = {.struct_size = sizeof frame};
    OK(hetcomm_subscriber_take(topic, PATIENCE, &sample));
    OK(hetcomm_sample_frame(sample, &frame));
    CHECK(frame.size == 4000 && frame.note == value && frame.sequence == value - 100);
    for (int cell = 0; cell < 1000; ++cell) CHECK(((const uint32_t*)frame.data)[cell] == value);
    OK(hetcomm_sample_destroy(sample));
  }
  CHECK(hetcomm_subscriber_take(topic, PATIENCE, &sample) == HETCOMM_CLOSED);
  OK(hetcomm_subscriber_destroy(topic));
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const char* const role = argv[1];
  (!strcmp(role, "server")      ? server
   : !strcmp(role, "client")    ? client
   : !strcmp(role, "publisher") ? publisher
                                : subscriber)(argv[2]);
  return 0;
}
