// Device memory through the C interface: the simulated kind, a mapped window, and with OPENCL, the application's own.
#define _POSIX_C_SOURCE 200809L
#include <unistd.h>

#include "check.h"

enum { size = 4096 };

/// Sends from the buffer into its own second half, and looks at that.
static void carries_messages(hetcomm_buffer* buffer) {
  const struct Pair pair = connect_pair("thread://devices", NULL);
  const hetcomm_block first = {.owner = buffer, .size = 8};
  const hetcomm_block second = {.owner = buffer, .offset = size / 2, .size = 8};
  char text[8] = "";
  CHECK(bytes_of(buffer) == NULL);
  OK(hetcomm_copy(&first, &(hetcomm_block){.data = "on card", .size = 8}));
  OK(hetcomm_send_blocks(pair.client, &first, 1, 0, PATIENCE, NULL));
  OK(hetcomm_recv_blocks(pair.server, &second, 1, PATIENCE, NULL));
  OK(hetcomm_copy(&(hetcomm_block){.data = text, .size = 8}, &second));
  CHECK(!strcmp(text, "on card"));
  destroy_pair(pair);
  OK(hetcomm_buffer_destroy(buffer));
}

#ifdef OPENCL
#include <CL/cl.h>

/// The queue fills the buffer only after an event that the CPU sets once both requests have started.
static void waits_for_a_queue(hetcomm_buffer* buffer, const hetcomm_opencl_place* place) {
  const struct Pair pair = connect_pair("thread://devices", NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(place->context, place->device, NULL, NULL);
  cl_event gate = clCreateUserEvent(place->context, NULL);
  char text[8] = "";
  hetcomm_request* both[2];
  OK(hetcomm_prepare_send(pair.client, &(hetcomm_block){.owner = buffer, .size = 8}, 1, &both[0]));
  OK(hetcomm_prepare_recv(pair.server, &(hetcomm_block){.data = text, .size = 8}, 1, &both[1]));
  FAILS(hetcomm_request_order_with(both[0], "sycl", queue), HETCOMM_INVALID_ARGUMENT, "must be");
  FAILS(hetcomm_request_order_with(both[0], "opencl", NULL), HETCOMM_INVALID_ARGUMENT, "command queue");
  FAILS(hetcomm_request_order_with(both[0], NULL, queue), HETCOMM_INVALID_ARGUMENT, "null");
  FAILS(hetcomm_start_together((hetcomm_request*[]){both[0], NULL}, 2), HETCOMM_INVALID_ARGUMENT, "null");
  OK(hetcomm_request_order_with(both[0], "opencl", queue));
  OK(hetcomm_request_order_with(both[1], NULL, NULL));

  CHECK(clEnqueueFillBuffer(queue, place->memory, "in turn", 8, 0, 8, 1, &gate, NULL) == CL_SUCCESS);
  OK(hetcomm_start_together(both, 2));
  CHECK(hetcomm_request_wait(both[1], HETCOMM_MILLISECONDS(50), NULL) == HETCOMM_TIMED_OUT);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS);
  OK(hetcomm_request_wait(both[1], PATIENCE, NULL));
  OK(hetcomm_request_wait(both[0], PATIENCE, NULL));
  CHECK(!strcmp(text, "in turn"));

  OK(hetcomm_request_destroy(both[0]));
  OK(hetcomm_request_destroy(both[1]));
  clReleaseEvent(gate);
  clReleaseCommandQueue(queue);
  destroy_pair(pair);
}

static void opencl(void) {
  hetcomm_buffer* first = NULL;
  hetcomm_buffer* buffer = NULL;
  hetcomm_opencl_place place = {.struct_size = sizeof place};
  OK(hetcomm_buffer_allocate(size, &(hetcomm_memory){.struct_size = sizeof(hetcomm_memory), .kind = "opencl"}, &first));
  OK(hetcomm_locate_opencl(&(hetcomm_block){.owner = first, .offset = 16, .size = 8}, &place));
  CHECK(place.memory != NULL && place.offset == 16);
  waits_for_a_queue(first, &place);

  cl_mem memory = clCreateBuffer(place.context, CL_MEM_READ_WRITE, size, NULL, NULL);
  OK(hetcomm_buffer_wrap_opencl(memory, NULL, &buffer));
  clReleaseMemObject(memory);
  carries_messages(buffer);
  OK(hetcomm_buffer_allocate_opencl(place.context, size, place.device, &buffer));
  carries_messages(buffer);
  void* const shared = clSVMAlloc(place.context, CL_MEM_READ_WRITE, size, 0);
  OK(hetcomm_buffer_wrap_opencl_svm(place.context, shared, size, NULL, &buffer));
  carries_messages(buffer);
  clSVMFree(place.context, shared);
  carries_messages(first);
}
#else
static void opencl(void) {}
#endif

int main(void) {
  hetcomm_buffer* buffer = NULL;
  hetcomm_memory memory = {.struct_size = sizeof memory, .kind = "simulated"};
  char lines[1024];
  OK(hetcomm_list_devices("simulated", lines, sizeof lines));
  CHECK(strchr(lines, '\n') != NULL);
  OK(hetcomm_buffer_allocate(size, &memory, &buffer));
  carries_messages(buffer);
  memory.match = "no such card";
  FAILS(hetcomm_buffer_allocate(size, &memory, &buffer), HETCOMM_INVALID_ARGUMENT, "no such card");

  char path[] = "/tmp/hetcomm-window-XXXXXX";
  const int file = mkstemp(path);
  CHECK(file >= 0 && ftruncate(file, size) == 0);
  OK(hetcomm_buffer_map_window(path, 0, size, 4, &buffer));
  hetcomm_buffer* frame = NULL;
  FAILS(hetcomm_buffer_wrap_dmabuf(file, size, &frame), HETCOMM_INVALID_ARGUMENT, "not a dma-buf");
  CHECK(unlink(path) == 0 && close(file) == 0);
  carries_messages(buffer);
  opencl();
  return 0;
}
