! One-sided access to a peer's buffer. `at` is an offset in bytes, from 0.
module hetcomm_remotes
  use hetcomm_arguments
  use hetcomm_c
  implicit none
  private
  public :: hetcomm_remote

  type :: hetcomm_remote
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: put => remote_put
    procedure :: get => remote_get
    procedure :: add => remote_add
    procedure :: swap => remote_swap
    procedure :: compare_swap => remote_compare_swap
    procedure :: size => remote_size
    procedure :: destroy => remote_destroy
  end type

  integer(c_int32_t), parameter :: atomic_add = 0, atomic_swap = 1, atomic_compare_swap = 2

contains

  !> Copies the array there. A flush or a barrier waits until it has taken effect.
  subroutine remote_put(self, at, array, timeout, stat)
    class(hetcomm_remote), intent(in) :: self
    integer(c_int64_t), intent(in) :: at
    type(*), intent(in), contiguous, target :: array(..)
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: result
    integer(c_int32_t) :: status
    status = check_array(array)
    if (status == 0) status = c_write(self%handle, at, address_of(array), bytes_of(array), c_timeout(timeout), result)
    call report(status, stat)
  end subroutine

  !> Fills the array from there.
  subroutine remote_get(self, at, array, timeout, stat)
    class(hetcomm_remote), intent(in) :: self
    integer(c_int64_t), intent(in) :: at
    type(*), intent(inout), contiguous, target :: array(..)
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: result
    integer(c_int32_t) :: status
    status = check_array(array)
    if (status == 0) status = c_read(self%handle, at, address_of(array), bytes_of(array), c_timeout(timeout), result)
    call report(status, stat)
  end subroutine

  subroutine remote_add(self, at, value, previous, timeout, stat)
    class(hetcomm_remote), intent(in) :: self
    integer(c_int64_t), intent(in) :: at, value
    integer(c_int64_t), intent(out), optional :: previous
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call apply(self, at, atomic_add, value, 0_c_int64_t, previous, timeout, stat)
  end subroutine

  subroutine remote_swap(self, at, value, previous, timeout, stat)
    class(hetcomm_remote), intent(in) :: self
    integer(c_int64_t), intent(in) :: at, value
    integer(c_int64_t), intent(out), optional :: previous
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call apply(self, at, atomic_swap, value, 0_c_int64_t, previous, timeout, stat)
  end subroutine

  !> Stores `value` if the word holds `expected`; `previous` tells whether it did.
  subroutine remote_compare_swap(self, at, expected, value, previous, timeout, stat)
    class(hetcomm_remote), intent(in) :: self
    integer(c_int64_t), intent(in) :: at, expected, value
    integer(c_int64_t), intent(out), optional :: previous
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call apply(self, at, atomic_compare_swap, value, expected, previous, timeout, stat)
  end subroutine

  subroutine apply(self, at, operation, value, expected, previous, timeout, stat)
    class(hetcomm_remote), intent(in) :: self
    integer(c_int64_t), intent(in) :: at, value, expected
    integer(c_int32_t), intent(in) :: operation
    integer(c_int64_t), intent(out), optional :: previous
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(hetcomm_result) :: result
    call report(c_atomic(self%handle, at, operation, value, expected, c_timeout(timeout), result), stat)
    if (present(previous)) previous = result%previous
  end subroutine

  !> In bytes.
  integer(c_int64_t) function remote_size(self)
    class(hetcomm_remote), intent(in) :: self
    type(c_ptr) :: data
    call report(c_remote_direct(self%handle, data, remote_size))
  end function

  subroutine remote_destroy(self)
    class(hetcomm_remote), intent(inout) :: self
    call report(c_remote_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine
end module
