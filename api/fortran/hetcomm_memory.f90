! Buffers, and the options that list them.
module hetcomm_memory
  use hetcomm_arguments
  use hetcomm_c
  implicit none
  private
  public :: hetcomm_buffer, hetcomm_listed_buffer, hetcomm_options, hetcomm_configure_library_thread
  public :: converted_options, convert_options, whole_block, set_secret

  type :: hetcomm_buffer
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: allocate => buffer_allocate
    procedure :: wrap => buffer_wrap
    procedure :: data => buffer_data
    procedure :: size => buffer_size
    procedure :: destroy => buffer_destroy
  end type

  type :: hetcomm_listed_buffer
    type(hetcomm_buffer) :: buffer
    integer :: access = 0
  end type

  !> Zero is always the default.
  type :: hetcomm_options
    character(:), allocatable :: secret
    type(hetcomm_listed_buffer), allocatable :: buffers(:)
    integer, allocatable :: require(:)
    real :: peer_timeout = 0
    integer :: delivery = 0, waiting = 0, progress = 0, priority = 0, depth = 0
    logical :: any_user = .false., partial_receives = .false., coalesce = .false., realtime = .false.
  end type

  !> Options for C, and what they point to. It must be a target, and is not copied.
  type :: converted_options
    type(c_options) :: c
    type(c_texts) :: secret
    type(c_listed_buffer), allocatable :: buffers(:)
  end type

contains

  !> Zeroed, and eligible for the fastest route. `memory` is a kind, such as "cuda".
  subroutine buffer_allocate(self, bytes, memory, device, stat)
    class(hetcomm_buffer), intent(out) :: self
    integer(c_int64_t), intent(in) :: bytes
    character(*), intent(in), optional :: memory
    integer, intent(in), optional :: device
    integer, intent(out), optional :: stat
    type(c_memory) :: wanted
    type(c_texts), target :: kind
    wanted = c_memory(c_sizeof(wanted), device=or_zero(device))
    if (present(memory)) then
      call set_texts(kind, [memory])
      wanted%kind = kind%pointers(1)
    end if
    call report(c_buffer_allocate(int(bytes, c_size_t), wanted, self%handle), stat)
  end subroutine

  !> Your own array, which must be a target, and outlive the buffer's transfers and exposures.
  subroutine buffer_wrap(self, array, stat)
    class(hetcomm_buffer), intent(out) :: self
    type(*), intent(inout), target, asynchronous :: array(..)
    integer, intent(out), optional :: stat
    integer(c_int32_t) :: status
    status = check_array(array)
    if (.not. is_contiguous(array)) status = refuse("an array that is not contiguous cannot be wrapped")
    if (status == 0) status = c_buffer_wrap(address_of(array), bytes_of(array), self%handle)
    call report(status, stat)
  end subroutine

  !> For c_f_pointer. Null unless the CPU can address the buffer.
  type(c_ptr) function buffer_data(self)
    class(hetcomm_buffer), intent(in) :: self
    integer(c_size_t) :: bytes
    call report(c_buffer_bytes(self%handle, buffer_data, bytes))
  end function

  !> In bytes.
  integer(c_int64_t) function buffer_size(self)
    class(hetcomm_buffer), intent(in) :: self
    type(c_ptr) :: data
    integer(c_size_t) :: bytes
    call report(c_buffer_bytes(self%handle, data, bytes))
    buffer_size = bytes
  end function

  subroutine buffer_destroy(self)
    class(hetcomm_buffer), intent(inout) :: self
    call report(c_buffer_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine

  integer(c_int32_t) function whole_block(buffer, block) result(status)
    type(hetcomm_buffer), intent(in) :: buffer
    type(c_block), intent(out) :: block
    type(c_ptr) :: data
    block%owner = buffer%handle
    status = c_buffer_bytes(buffer%handle, data, block%size)
  end function

  subroutine set_secret(pointer, storage, secret)
    type(c_ptr), intent(inout) :: pointer
    type(c_texts), intent(out), target :: storage
    character(:), allocatable, intent(in) :: secret
    if (.not. allocated(secret)) return
    call set_texts(storage, [secret])
    pointer = storage%pointers(1)
  end subroutine

  subroutine convert_options(to, from)
    type(converted_options), intent(out), target :: to
    type(hetcomm_options), intent(in), optional :: from
    integer, parameter :: no_feature = 63
    integer :: i
    to%c%struct_size = c_sizeof(to%c)
    if (.not. present(from)) return
    to%c = c_options(c_sizeof(to%c), peer_timeout=nanoseconds(from%peer_timeout), delivery=from%delivery, &
                     waiting=from%waiting, progress=from%progress, priority=from%priority, depth=from%depth, &
                     any_user=c_flag(from%any_user), partial_receives=c_flag(from%partial_receives), &
                     coalesce=c_flag(from%coalesce), realtime=c_flag(from%realtime))
    call set_secret(to%c%secret, to%secret, from%secret)
    if (allocated(from%require)) then
      do i = lbound(from%require, 1), ubound(from%require, 1)
        associate (feature => from%require(i))
          to%c%require = ibset(to%c%require, merge(feature, no_feature, feature >= 0 .and. feature < no_feature))
        end associate
      end do
    end if
    if (allocated(from%buffers)) then
      to%buffers = [(c_listed_buffer(from%buffers(i)%buffer%handle, from%buffers(i)%access), &
                     i = lbound(from%buffers, 1), ubound(from%buffers, 1))]
      to%c%buffer_count = size(to%buffers)
      if (size(to%buffers) /= 0) to%c%buffers = c_loc(to%buffers)
    end if
  end subroutine

  !> Gives the library's one thread a CPU, and a priority of 1 to 99 under SCHED_FIFO, or 0 for the normal policy.
  subroutine hetcomm_configure_library_thread(cpu, priority, stat)
    integer, intent(in), optional :: cpu, priority
    integer, intent(out), optional :: stat
    integer(c_int32_t), target :: c_cpu
    type(c_thread_options) :: options
    options = c_thread_options(c_sizeof(options), priority=or_zero(priority))
    c_cpu = or_zero(cpu)
    if (present(cpu)) options%cpu = c_loc(c_cpu)
    call report(c_configure_library_thread(options), stat)
  end subroutine
end module
