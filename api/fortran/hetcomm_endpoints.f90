! Endpoints, their listeners, and their requests.
module hetcomm_endpoints
  use hetcomm_arguments
  use hetcomm_c
  use hetcomm_memory
  use hetcomm_remotes
  implicit none
  private
  public :: hetcomm_endpoint, hetcomm_listener, hetcomm_request

  type :: hetcomm_endpoint
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: connect => endpoint_connect
    procedure :: send => endpoint_send
    procedure :: recv => endpoint_recv
    procedure :: send_text => endpoint_send_text
    procedure :: recv_text => endpoint_recv_text
    procedure :: send_buffer => endpoint_send_buffer
    procedure :: recv_buffer => endpoint_recv_buffer
    procedure :: peek => endpoint_peek
    procedure :: prepare_send => endpoint_prepare_send
    procedure :: prepare_recv => endpoint_prepare_recv
    procedure :: expose => endpoint_expose
    procedure :: withdraw => endpoint_withdraw
    procedure :: attach => endpoint_attach
    procedure :: remote => endpoint_remote
    procedure :: flush => endpoint_flush
    procedure :: close => endpoint_close
    procedure :: abort => endpoint_abort
    procedure :: destroy => endpoint_destroy
  end type

  type :: hetcomm_listener
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: listen => listener_listen
    procedure :: address => listener_address
    procedure :: accept => listener_accept
    procedure :: destroy => listener_destroy
  end type

  type :: hetcomm_request
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: start => request_start
    procedure :: wait => request_wait
    procedure :: cancel => request_cancel
    procedure :: destroy => request_destroy
  end type

contains

  !> Tries until the timeout, so either side may start first.
  subroutine endpoint_connect(self, address, options, timeout, stat)
    class(hetcomm_endpoint), intent(out) :: self
    character(*), intent(in) :: address
    type(hetcomm_options), intent(in), optional :: options
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(converted_options), target :: converted
    call convert_options(converted, options)
    call report(c_connect(c_text(address), converted%c, c_timeout(timeout), self%handle), stat)
  end subroutine

  !> Sends a scalar, an array or a section as one message, in array element order.
  subroutine endpoint_send(self, array, note, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(*), intent(in), contiguous, target :: array(..)
    integer, intent(in), optional :: note
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: got
    integer(c_int32_t) :: status
    status = check_array(array)
    if (status == 0) status = c_send(self%handle, address_of(array), bytes_of(array), or_zero(note), c_timeout(timeout), got)
    call report(status, stat)
  end subroutine

  !> A shorter message leaves the rest of the array as it was; `result` has its bytes and its note.
  subroutine endpoint_recv(self, array, result, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(*), intent(inout), contiguous, target :: array(..)
    type(hetcomm_result), intent(out), optional :: result
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: got
    integer(c_int32_t) :: status
    status = check_array(array)
    if (status == 0) status = c_recv(self%handle, address_of(array), bytes_of(array), c_timeout(timeout), got)
    got%status = status
    call report(status, stat)
    if (present(result)) result = got
  end subroutine

  !> Sends all of the string, trailing blanks included.
  subroutine endpoint_send_text(self, text, note, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    character(*), intent(in) :: text
    integer, intent(in), optional :: note
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call self%send(transfer(text, [0_c_int8_t], len(text)), note, timeout, stat)
  end subroutine

  !> Pads the string with blanks.
  subroutine endpoint_recv_text(self, text, result, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    character(*), intent(out) :: text
    type(hetcomm_result), intent(out), optional :: result
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character, allocatable :: letters(:)
    if (len(text) == 0) then
      call report(refuse("the string has no room, or is not allocated; peek tells the bytes of the next message"), stat)
      return
    end if
    allocate(letters(len(text)), source=" ")
    call self%recv(letters, result, timeout, stat)
    text = transfer(letters, text)
  end subroutine

  !> These two take the fastest route, and reach a device's memory.
  subroutine endpoint_send_buffer(self, buffer, note, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_buffer), intent(in) :: buffer
    integer, intent(in), optional :: note
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: got
    type(c_block) :: block
    integer(c_int32_t) :: status
    status = whole_block(buffer, block)
    if (status == 0) status = c_send_blocks(self%handle, block, 1_c_size_t, or_zero(note), c_timeout(timeout), got)
    call report(status, stat)
  end subroutine

  subroutine endpoint_recv_buffer(self, buffer, result, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_buffer), intent(in) :: buffer
    type(hetcomm_result), intent(out), optional :: result
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: got
    type(c_block) :: block
    integer(c_int32_t) :: status
    status = whole_block(buffer, block)
    if (status == 0) status = c_recv_blocks(self%handle, block, 1_c_size_t, c_timeout(timeout), got)
    got%status = status
    call report(status, stat)
    if (present(result)) result = got
  end subroutine

  !> Waits for the next message, and tells its bytes and its note. It stays.
  subroutine endpoint_peek(self, result, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_result), intent(out) :: result
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call report(c_peek(self%handle, c_timeout(timeout), result), stat)
  end subroutine

  subroutine endpoint_prepare_send(self, buffer, request, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_buffer), intent(in) :: buffer
    type(hetcomm_request), intent(out) :: request
    integer, intent(out), optional :: stat
    type(c_block) :: block
    integer(c_int32_t) :: status
    status = whole_block(buffer, block)
    if (status == 0) status = c_prepare_send(self%handle, block, 1_c_size_t, request%handle)
    call report(status, stat)
  end subroutine

  subroutine endpoint_prepare_recv(self, buffer, request, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_buffer), intent(in) :: buffer
    type(hetcomm_request), intent(out) :: request
    integer, intent(out), optional :: stat
    type(c_block) :: block
    integer(c_int32_t) :: status
    status = whole_block(buffer, block)
    if (status == 0) status = c_prepare_recv(self%handle, block, 1_c_size_t, request%handle)
    call report(status, stat)
  end subroutine

  !> Lets the peer reach the buffer, once it has been sent the token.
  subroutine endpoint_expose(self, buffer, access, token, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_buffer), intent(in) :: buffer
    integer, intent(in) :: access
    type(hetcomm_token), intent(out) :: token
    integer, intent(out), optional :: stat
    call report(c_endpoint_expose(self%handle, buffer%handle, access, token), stat)
  end subroutine

  subroutine endpoint_withdraw(self, token, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_token), intent(in) :: token
    integer, intent(out), optional :: stat
    call report(c_endpoint_withdraw(self%handle, token), stat)
  end subroutine

  subroutine endpoint_attach(self, token, remote, stat)
    class(hetcomm_endpoint), intent(in) :: self
    type(hetcomm_token), intent(in) :: token
    type(hetcomm_remote), intent(out) :: remote
    integer, intent(out), optional :: stat
    call report(c_endpoint_attach(self%handle, token, remote%handle), stat)
  end subroutine

  !> One of the buffers in the peer's options, counted from 0.
  subroutine endpoint_remote(self, index, remote, stat)
    class(hetcomm_endpoint), intent(in) :: self
    integer, intent(in) :: index
    type(hetcomm_remote), intent(out) :: remote
    integer, intent(out), optional :: stat
    call report(c_endpoint_remote(self%handle, int(index, c_size_t), remote%handle), stat)
  end subroutine

  !> Waits until all earlier one-sided operations have taken effect at the target.
  subroutine endpoint_flush(self, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call report(c_flush(self%handle, c_timeout(timeout)), stat)
  end subroutine

  !> Drains, tells the peer, and fails if something may be lost. It has still to be destroyed.
  subroutine endpoint_close(self, timeout, stat)
    class(hetcomm_endpoint), intent(in) :: self
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call report(c_endpoint_close(self%handle, c_timeout(timeout)), stat)
  end subroutine

  subroutine endpoint_abort(self)
    class(hetcomm_endpoint), intent(in) :: self
    call report(c_endpoint_abort(self%handle))
  end subroutine

  !> Closes it, draining for at most a second.
  subroutine endpoint_destroy(self)
    class(hetcomm_endpoint), intent(inout) :: self
    call report(c_endpoint_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine

  subroutine listener_listen(self, address, options, stat)
    class(hetcomm_listener), intent(out) :: self
    character(*), intent(in) :: address
    type(hetcomm_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    type(converted_options), target :: converted
    call convert_options(converted, options)
    call report(c_listener_create(c_text(address), converted%c, self%handle), stat)
  end subroutine

  !> With the port that was picked.
  function listener_address(self) result(address)
    class(hetcomm_listener), intent(in) :: self
    character(:), allocatable :: address
    character(4096, c_char) :: text
    call report(c_listener_address(self%handle, text, len(text, c_size_t)))
    address = text(:index(text, c_null_char) - 1)
  end function

  subroutine listener_accept(self, endpoint, timeout, stat)
    class(hetcomm_listener), intent(in) :: self
    type(hetcomm_endpoint), intent(out) :: endpoint
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call report(c_listener_accept(self%handle, c_timeout(timeout), endpoint%handle), stat)
  end subroutine

  subroutine listener_destroy(self)
    class(hetcomm_listener), intent(inout) :: self
    call report(c_listener_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine

  subroutine request_start(self, note, stat)
    class(hetcomm_request), intent(in) :: self
    integer, intent(in), optional :: note
    integer, intent(out), optional :: stat
    call report(c_request_start(self%handle, or_zero(note)), stat)
  end subroutine

  !> After it, the request can be started again. A timeout changes nothing.
  subroutine request_wait(self, result, timeout, stat)
    class(hetcomm_request), intent(in) :: self
    type(hetcomm_result), intent(out), optional :: result
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: got
    call report(c_request_wait(self%handle, c_timeout(timeout), got), stat)
    if (present(result)) result = got
  end subroutine

  !> `stat` is hetcomm_busy if it is too late.
  subroutine request_cancel(self, stat)
    class(hetcomm_request), intent(in) :: self
    integer, intent(out) :: stat
    stat = c_request_cancel(self%handle)
  end subroutine

  subroutine request_destroy(self)
    class(hetcomm_request), intent(inout) :: self
    call report(c_request_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine
end module
