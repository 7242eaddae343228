! Publishers and subscribers, with frames in host memory.
module hetcomm_topics
  use hetcomm_arguments
  use hetcomm_c
  use hetcomm_memory, only: set_secret
  implicit none
  private
  public :: hetcomm_publisher, hetcomm_publisher_options, hetcomm_loan
  public :: hetcomm_subscriber, hetcomm_subscriber_options, hetcomm_sample

  !> In both, zero is always the default.
  type :: hetcomm_publisher_options
    character(:), allocatable :: secret
    real :: peer_timeout = 0
    integer(c_int64_t) :: datagram_rate = 0
    integer :: slots = 0, when_full = 0, max_subscribers = 0, max_held = 0, waiting = 0, priority = 0
    logical :: any_user = .false., realtime = .false.
  end type

  type :: hetcomm_subscriber_options
    character(:), allocatable :: secret
    real :: peer_timeout = 0
    integer(c_int64_t) :: max_size = 0
    integer :: keep = 0, waiting = 0, priority = 0
    logical :: from_last = .false., any_user = .false., realtime = .false.
  end type

  type :: hetcomm_publisher
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: open => publisher_open
    procedure :: address => publisher_address
    procedure :: loan => publisher_loan
    procedure :: publish => publisher_publish
    procedure :: subscribers => publisher_subscribers
    procedure :: close => publisher_close
    procedure :: destroy => publisher_destroy
  end type

  type :: hetcomm_subscriber
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: open => subscriber_open
    procedure :: take => subscriber_take
    procedure :: destroy => subscriber_destroy
  end type

  !> A slot to build a frame in. `data` is for c_f_pointer.
  type :: hetcomm_loan
    type(c_ptr) :: handle = c_null_ptr
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: bytes = 0
  contains
    procedure :: destroy => loan_destroy
  end type

  !> A frame, which may only be read, and stays whole until this is destroyed.
  type :: hetcomm_sample
    type(c_ptr) :: handle = c_null_ptr
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: bytes = 0, sequence = 0, missed = 0
    integer :: note = 0
  contains
    procedure :: destroy => sample_destroy
  end type

contains

  !> Holds the addresses, for frames of up to `bytes`.
  subroutine publisher_open(self, addresses, bytes, options, stat)
    class(hetcomm_publisher), intent(out) :: self
    character(*), intent(in) :: addresses(:)
    integer(c_int64_t), intent(in) :: bytes
    type(hetcomm_publisher_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    type(c_publisher_options) :: c
    type(c_texts), target :: texts, secret
    if (present(options)) then
      c = c_publisher_options(peer_timeout=nanoseconds(options%peer_timeout), datagram_rate=options%datagram_rate, &
                              slots=options%slots, when_full=options%when_full, max_held=options%max_held, &
                              max_subscribers=options%max_subscribers, waiting=options%waiting, &
                              priority=options%priority, any_user=c_flag(options%any_user), &
                              realtime=c_flag(options%realtime))
      call set_secret(c%secret, secret, options%secret)
    end if
    c%struct_size = c_sizeof(c)
    c%size = int(bytes, c_size_t)
    call set_texts(texts, addresses)
    call report(c_publisher_create(texts%pointers, size(addresses, kind=c_size_t), c, self%handle), stat)
  end subroutine

  !> One of its addresses, counted from 0, with the port that was picked.
  function publisher_address(self, which) result(address)
    class(hetcomm_publisher), intent(in) :: self
    integer, intent(in), optional :: which
    character(:), allocatable :: address
    character(4096, c_char) :: text
    call report(c_publisher_address(self%handle, int(or_zero(which), c_size_t), text, len(text, c_size_t)))
    address = text(:index(text, c_null_char) - 1)
  end function

  subroutine publisher_loan(self, loan, timeout, stat)
    class(hetcomm_publisher), intent(in) :: self
    type(hetcomm_loan), intent(out) :: loan
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    integer(c_size_t) :: bytes
    integer(c_int32_t) :: status
    status = c_publisher_loan(self%handle, c_timeout(timeout), loan%handle)
    if (status == 0) status = c_loan_bytes(loan%handle, loan%data, bytes)
    if (status == 0) loan%bytes = bytes
    call report(status, stat)
  end subroutine

  !> Hands the frame, or its first `bytes`, to every subscriber. Only success uses the loan up.
  subroutine publisher_publish(self, loan, bytes, note, stat)
    class(hetcomm_publisher), intent(in) :: self
    type(hetcomm_loan), intent(inout) :: loan
    integer(c_int64_t), intent(in), optional :: bytes
    integer, intent(in), optional :: note
    integer, intent(out), optional :: stat
    integer(c_size_t) :: length
    integer(c_int32_t) :: status
    length = int(loan%bytes, c_size_t)
    if (present(bytes)) length = int(bytes, c_size_t)
    status = c_publisher_publish(self%handle, loan%handle, length, or_zero(note))
    if (status == 0) loan = hetcomm_loan()
    call report(status, stat)
  end subroutine

  integer function publisher_subscribers(self)
    class(hetcomm_publisher), intent(in) :: self
    integer(c_size_t) :: count
    call report(c_publisher_subscribers(self%handle, count))
    publisher_subscribers = int(count)
  end function

  !> Frees the addresses, and waits until the frames have left for other hosts. It has still to be destroyed.
  subroutine publisher_close(self, timeout, stat)
    class(hetcomm_publisher), intent(in) :: self
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call report(c_publisher_close(self%handle, c_timeout(timeout)), stat)
  end subroutine

  subroutine publisher_destroy(self)
    class(hetcomm_publisher), intent(inout) :: self
    call report(c_publisher_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine

  !> Gives the slot back unpublished.
  subroutine loan_destroy(self)
    class(hetcomm_loan), intent(inout) :: self
    call report(c_loan_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine

  !> Tries until the timeout, so either side may start first.
  subroutine subscriber_open(self, address, options, timeout, stat)
    class(hetcomm_subscriber), intent(out) :: self
    character(*), intent(in) :: address
    type(hetcomm_subscriber_options), intent(in), optional :: options
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(c_subscriber_options) :: c
    type(c_texts), target :: secret
    if (present(options)) then
      c = c_subscriber_options(max_size=int(options%max_size, c_size_t), keep=options%keep, waiting=options%waiting, &
                               peer_timeout=nanoseconds(options%peer_timeout), from_last=c_flag(options%from_last), &
                               priority=options%priority, any_user=c_flag(options%any_user), &
                               realtime=c_flag(options%realtime))
      call set_secret(c%secret, secret, options%secret)
    end if
    c%struct_size = c_sizeof(c)
    call report(c_subscriber_create(c_text(address), c, c_timeout(timeout), self%handle), stat)
  end subroutine

  subroutine subscriber_take(self, sample, timeout, stat)
    class(hetcomm_subscriber), intent(in) :: self
    type(hetcomm_sample), intent(out) :: sample
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(c_frame) :: frame
    integer(c_int32_t) :: status
    frame%struct_size = c_sizeof(frame)
    status = c_subscriber_take(self%handle, c_timeout(timeout), sample%handle)
    if (status == 0) status = c_sample_frame(sample%handle, frame)
    sample = hetcomm_sample(sample%handle, frame%data, frame%size, frame%sequence, frame%missed, frame%note)
    call report(status, stat)
  end subroutine

  subroutine subscriber_destroy(self)
    class(hetcomm_subscriber), intent(inout) :: self
    call report(c_subscriber_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine

  !> Gives the slot back.
  subroutine sample_destroy(self)
    class(hetcomm_sample), intent(inout) :: self
    call report(c_sample_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine
end module
