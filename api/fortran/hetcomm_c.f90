! The part of <hetcomm/hetcomm.h> that the module hetcomm uses. Each c_NAME is hetcomm_NAME there.
module hetcomm_c
  use, intrinsic :: iso_c_binding
  implicit none

  type, bind(C) :: hetcomm_result
    integer(c_int32_t) :: status = 0, route = 0, note = 0, reserved = 0
    integer(c_int64_t) :: bytes = 0, previous = 0
  end type

  type, bind(C) :: hetcomm_token
    integer(c_int8_t) :: bytes(64) = 0_c_int8_t
  end type

  type, bind(C) :: c_block
    type(c_ptr) :: data = c_null_ptr
    integer(c_size_t) :: size = 0
    type(c_ptr) :: owner = c_null_ptr
    integer(c_size_t) :: offset = 0
  end type

  type, bind(C) :: c_memory
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: kind = c_null_ptr, match = c_null_ptr
    integer(c_size_t) :: device = 0
  end type

  type, bind(C) :: c_listed_buffer
    type(c_ptr) :: buffer = c_null_ptr
    integer(c_int32_t) :: access = 0, reserved = 0
  end type

  type, bind(C) :: c_options
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: secret = c_null_ptr, buffers = c_null_ptr
    integer(c_size_t) :: buffer_count = 0
    integer(c_int64_t) :: peer_timeout = 0, require = 0
    integer(c_int32_t) :: delivery = 0, waiting = 0, progress = 0, priority = 0, depth = 0
    integer(c_int32_t) :: any_user = 0, partial_receives = 0, coalesce = 0, realtime = 0, reserved = 0
  end type

  type, bind(C) :: c_thread_options
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: cpu = c_null_ptr
    integer(c_int32_t) :: priority = 0, reserved = 0
  end type

  type, bind(C) :: c_publisher_options
    integer(c_size_t) :: struct_size = 0, size = 0
    type(c_ptr) :: memory = c_null_ptr, secret = c_null_ptr
    integer(c_int64_t) :: peer_timeout = 0, datagram_rate = 0
    integer(c_int32_t) :: slots = 0, when_full = 0, max_subscribers = 0, max_held = 0
    integer(c_int32_t) :: waiting = 0, priority = 0, any_user = 0, realtime = 0
  end type

  type, bind(C) :: c_subscriber_options
    integer(c_size_t) :: struct_size = 0, max_size = 0
    type(c_ptr) :: memory = c_null_ptr, secret = c_null_ptr
    integer(c_int64_t) :: peer_timeout = 0
    integer(c_int32_t) :: keep = 0, from_last = 0, waiting = 0, priority = 0, any_user = 0, realtime = 0
  end type

  type, bind(C) :: c_frame
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: data = c_null_ptr
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: sequence = 0, missed = 0
    integer(c_int32_t) :: note = 0, reserved = 0
  end type

  interface
    type(c_ptr) function c_version() bind(C, name="hetcomm_version")
      import
    end function
    type(c_ptr) function c_last_error() bind(C, name="hetcomm_last_error")
      import
    end function
    integer(c_int32_t) function c_refuse(message) bind(C, name="hetcomm_refuse")
      import
      character(kind=c_char), intent(in) :: message(*)
    end function
    integer(c_int32_t) function c_configure_library_thread(options) bind(C, name="hetcomm_configure_library_thread")
      import
      type(c_thread_options), intent(in) :: options
    end function
    integer(c_int32_t) function c_buffer_allocate(size, memory, buffer) bind(C, name="hetcomm_buffer_allocate")
      import
      integer(c_size_t), value :: size
      type(c_memory), intent(in) :: memory
      type(c_ptr), intent(out) :: buffer
    end function
    integer(c_int32_t) function c_buffer_wrap(data, size, buffer) bind(C, name="hetcomm_buffer_wrap")
      import
      type(c_ptr), value :: data
      integer(c_size_t), value :: size
      type(c_ptr), intent(out) :: buffer
    end function
    integer(c_int32_t) function c_buffer_bytes(buffer, data, size) bind(C, name="hetcomm_buffer_bytes")
      import
      type(c_ptr), value :: buffer
      type(c_ptr), intent(out) :: data
      integer(c_size_t), intent(out) :: size
    end function
    integer(c_int32_t) function c_buffer_destroy(buffer) bind(C, name="hetcomm_buffer_destroy")
      import
      type(c_ptr), value :: buffer
    end function
    integer(c_int32_t) function c_listener_create(address, options, listener) bind(C, name="hetcomm_listener_create")
      import
      character(kind=c_char), intent(in) :: address(*)
      type(c_options), intent(in) :: options
      type(c_ptr), intent(out) :: listener
    end function
    integer(c_int32_t) function c_listener_address(listener, text, capacity) bind(C, name="hetcomm_listener_address")
      import
      type(c_ptr), value :: listener
      character(kind=c_char), intent(out) :: text(*)
      integer(c_size_t), value :: capacity
    end function
    integer(c_int32_t) function c_listener_accept(listener, timeout, endpoint) bind(C, name="hetcomm_listener_accept")
      import
      type(c_ptr), value :: listener
      integer(c_int64_t), value :: timeout
      type(c_ptr), intent(out) :: endpoint
    end function
    integer(c_int32_t) function c_listener_destroy(listener) bind(C, name="hetcomm_listener_destroy")
      import
      type(c_ptr), value :: listener
    end function
    integer(c_int32_t) function c_connect(address, options, timeout, endpoint) bind(C, name="hetcomm_connect")
      import
      character(kind=c_char), intent(in) :: address(*)
      type(c_options), intent(in) :: options
      integer(c_int64_t), value :: timeout
      type(c_ptr), intent(out) :: endpoint
    end function
    integer(c_int32_t) function c_send(endpoint, data, size, note, timeout, result) bind(C, name="hetcomm_send")
      import
      type(c_ptr), value :: endpoint, data
      integer(c_size_t), value :: size
      integer(c_int32_t), value :: note
      integer(c_int64_t), value :: timeout
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_recv(endpoint, data, size, timeout, result) bind(C, name="hetcomm_recv")
      import
      type(c_ptr), value :: endpoint, data
      integer(c_size_t), value :: size
      integer(c_int64_t), value :: timeout
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_send_blocks(endpoint, blocks, count, note, timeout, result) &
        bind(C, name="hetcomm_send_blocks")
      import
      type(c_ptr), value :: endpoint
      type(c_block), intent(in) :: blocks
      integer(c_size_t), value :: count
      integer(c_int32_t), value :: note
      integer(c_int64_t), value :: timeout
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_recv_blocks(endpoint, blocks, count, timeout, result) &
        bind(C, name="hetcomm_recv_blocks")
      import
      type(c_ptr), value :: endpoint
      type(c_block), intent(in) :: blocks
      integer(c_size_t), value :: count
      integer(c_int64_t), value :: timeout
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_peek(endpoint, timeout, result) bind(C, name="hetcomm_peek")
      import
      type(c_ptr), value :: endpoint
      integer(c_int64_t), value :: timeout
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_flush(endpoint, timeout) bind(C, name="hetcomm_flush")
      import
      type(c_ptr), value :: endpoint
      integer(c_int64_t), value :: timeout
    end function
    integer(c_int32_t) function c_endpoint_close(endpoint, timeout) bind(C, name="hetcomm_endpoint_close")
      import
      type(c_ptr), value :: endpoint
      integer(c_int64_t), value :: timeout
    end function
    integer(c_int32_t) function c_endpoint_abort(endpoint) bind(C, name="hetcomm_endpoint_abort")
      import
      type(c_ptr), value :: endpoint
    end function
    integer(c_int32_t) function c_endpoint_destroy(endpoint) bind(C, name="hetcomm_endpoint_destroy")
      import
      type(c_ptr), value :: endpoint
    end function
    integer(c_int32_t) function c_endpoint_expose(endpoint, buffer, access, token) &
        bind(C, name="hetcomm_endpoint_expose")
      import
      type(c_ptr), value :: endpoint, buffer
      integer(c_int32_t), value :: access
      type(hetcomm_token), intent(out) :: token
    end function
    integer(c_int32_t) function c_endpoint_withdraw(endpoint, token) bind(C, name="hetcomm_endpoint_withdraw")
      import
      type(c_ptr), value :: endpoint
      type(hetcomm_token), intent(in) :: token
    end function
    integer(c_int32_t) function c_endpoint_attach(endpoint, token, remote) bind(C, name="hetcomm_endpoint_attach")
      import
      type(c_ptr), value :: endpoint
      type(hetcomm_token), intent(in) :: token
      type(c_ptr), intent(out) :: remote
    end function
    integer(c_int32_t) function c_endpoint_remote(endpoint, index, remote) bind(C, name="hetcomm_endpoint_remote")
      import
      type(c_ptr), value :: endpoint
      integer(c_size_t), value :: index
      type(c_ptr), intent(out) :: remote
    end function
    integer(c_int32_t) function c_write(remote, at, data, size, timeout, result) bind(C, name="hetcomm_write")
      import
      type(c_ptr), value :: remote, data
      integer(c_int64_t), value :: at, timeout
      integer(c_size_t), value :: size
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_read(remote, at, data, size, timeout, result) bind(C, name="hetcomm_read")
      import
      type(c_ptr), value :: remote, data
      integer(c_int64_t), value :: at, timeout
      integer(c_size_t), value :: size
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_atomic(remote, at, operation, value, expected, timeout, result) &
        bind(C, name="hetcomm_atomic")
      import
      type(c_ptr), value :: remote
      integer(c_int64_t), value :: at, value, expected, timeout
      integer(c_int32_t), value :: operation
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_remote_direct(remote, data, size) bind(C, name="hetcomm_remote_direct")
      import
      type(c_ptr), value :: remote
      type(c_ptr), intent(out) :: data
      integer(c_int64_t), intent(out) :: size
    end function
    integer(c_int32_t) function c_remote_destroy(remote) bind(C, name="hetcomm_remote_destroy")
      import
      type(c_ptr), value :: remote
    end function
    integer(c_int32_t) function c_prepare_send(endpoint, blocks, count, request) bind(C, name="hetcomm_prepare_send")
      import
      type(c_ptr), value :: endpoint
      type(c_block), intent(in) :: blocks
      integer(c_size_t), value :: count
      type(c_ptr), intent(out) :: request
    end function
    integer(c_int32_t) function c_prepare_recv(endpoint, blocks, count, request) bind(C, name="hetcomm_prepare_recv")
      import
      type(c_ptr), value :: endpoint
      type(c_block), intent(in) :: blocks
      integer(c_size_t), value :: count
      type(c_ptr), intent(out) :: request
    end function
    integer(c_int32_t) function c_request_start(request, note) bind(C, name="hetcomm_request_start")
      import
      type(c_ptr), value :: request
      integer(c_int32_t), value :: note
    end function
    integer(c_int32_t) function c_request_wait(request, timeout, result) bind(C, name="hetcomm_request_wait")
      import
      type(c_ptr), value :: request
      integer(c_int64_t), value :: timeout
      type(hetcomm_result), intent(out) :: result
    end function
    integer(c_int32_t) function c_request_cancel(request) bind(C, name="hetcomm_request_cancel")
      import
      type(c_ptr), value :: request
    end function
    integer(c_int32_t) function c_request_destroy(request) bind(C, name="hetcomm_request_destroy")
      import
      type(c_ptr), value :: request
    end function
    integer(c_int32_t) function c_publisher_create(addresses, count, options, publisher) &
        bind(C, name="hetcomm_publisher_create")
      import
      type(c_ptr), intent(in) :: addresses(*)
      integer(c_size_t), value :: count
      type(c_publisher_options), intent(in) :: options
      type(c_ptr), intent(out) :: publisher
    end function
    integer(c_int32_t) function c_publisher_address(publisher, index, text, capacity) &
        bind(C, name="hetcomm_publisher_address")
      import
      type(c_ptr), value :: publisher
      integer(c_size_t), value :: index, capacity
      character(kind=c_char), intent(out) :: text(*)
    end function
    integer(c_int32_t) function c_publisher_loan(publisher, timeout, loan) bind(C, name="hetcomm_publisher_loan")
      import
      type(c_ptr), value :: publisher
      integer(c_int64_t), value :: timeout
      type(c_ptr), intent(out) :: loan
    end function
    integer(c_int32_t) function c_publisher_publish(publisher, loan, bytes, note) &
        bind(C, name="hetcomm_publisher_publish")
      import
      type(c_ptr), value :: publisher, loan
      integer(c_size_t), value :: bytes
      integer(c_int32_t), value :: note
    end function
    integer(c_int32_t) function c_publisher_subscribers(publisher, count) bind(C, name="hetcomm_publisher_subscribers")
      import
      type(c_ptr), value :: publisher
      integer(c_size_t), intent(out) :: count
    end function
    integer(c_int32_t) function c_publisher_close(publisher, timeout) bind(C, name="hetcomm_publisher_close")
      import
      type(c_ptr), value :: publisher
      integer(c_int64_t), value :: timeout
    end function
    integer(c_int32_t) function c_publisher_destroy(publisher) bind(C, name="hetcomm_publisher_destroy")
      import
      type(c_ptr), value :: publisher
    end function
    integer(c_int32_t) function c_loan_bytes(loan, data, size) bind(C, name="hetcomm_loan_bytes")
      import
      type(c_ptr), value :: loan
      type(c_ptr), intent(out) :: data
      integer(c_size_t), intent(out) :: size
    end function
    integer(c_int32_t) function c_loan_destroy(loan) bind(C, name="hetcomm_loan_destroy")
      import
      type(c_ptr), value :: loan
    end function
    integer(c_int32_t) function c_subscriber_create(address, options, timeout, subscriber) &
        bind(C, name="hetcomm_subscriber_create")
      import
      character(kind=c_char), intent(in) :: address(*)
      type(c_subscriber_options), intent(in) :: options
      integer(c_int64_t), value :: timeout
      type(c_ptr), intent(out) :: subscriber
    end function
    integer(c_int32_t) function c_subscriber_take(subscriber, timeout, sample) bind(C, name="hetcomm_subscriber_take")
      import
      type(c_ptr), value :: subscriber
      integer(c_int64_t), value :: timeout
      type(c_ptr), intent(out) :: sample
    end function
    integer(c_int32_t) function c_subscriber_destroy(subscriber) bind(C, name="hetcomm_subscriber_destroy")
      import
      type(c_ptr), value :: subscriber
    end function
    integer(c_int32_t) function c_sample_frame(sample, frame) bind(C, name="hetcomm_sample_frame")
      import
      type(c_ptr), value :: sample
      type(c_frame), intent(inout) :: frame
    end function
    integer(c_int32_t) function c_sample_destroy(sample) bind(C, name="hetcomm_sample_destroy")
      import
      type(c_ptr), value :: sample
    end function
    integer(c_int32_t) function c_group_create(rank, addresses, count, options, timeout, group) &
        bind(C, name="hetcomm_group_create")
      import
      integer(c_size_t), value :: rank, count
      type(c_ptr), intent(in) :: addresses(*)
      type(c_options), intent(in) :: options
      integer(c_int64_t), value :: timeout
      type(c_ptr), intent(out) :: group
    end function
    integer(c_int32_t) function c_group_rank(group, rank, size) bind(C, name="hetcomm_group_rank")
      import
      type(c_ptr), value :: group
      integer(c_size_t), intent(out) :: rank, size
    end function
    integer(c_int32_t) function c_group_peer(group, rank, endpoint) bind(C, name="hetcomm_group_peer")
      import
      type(c_ptr), value :: group
      integer(c_size_t), value :: rank
      type(c_ptr), intent(out) :: endpoint
    end function
    integer(c_int32_t) function c_group_barrier(group, timeout) bind(C, name="hetcomm_group_barrier")
      import
      type(c_ptr), value :: group
      integer(c_int64_t), value :: timeout
    end function
    integer(c_int32_t) function c_group_allocate(group, size, timeout, local, remotes, count) &
        bind(C, name="hetcomm_group_allocate")
      import
      type(c_ptr), value :: group
      integer(c_size_t), value :: size, count
      integer(c_int64_t), value :: timeout
      type(c_ptr), intent(out) :: local, remotes(*)
    end function
    integer(c_int32_t) function c_group_destroy(group) bind(C, name="hetcomm_group_destroy")
      import
      type(c_ptr), value :: group
    end function
  end interface
end module
