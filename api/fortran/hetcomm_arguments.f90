! Fortran's arguments as C's, and C's statuses as `stat`.
module hetcomm_arguments
  use hetcomm_c
  implicit none
  private
  public :: c_texts, hetcomm_last_error, hetcomm_version
  public :: report, refuse, check_array, c_timeout, nanoseconds, c_flag, or_zero, bytes_of, address_of
  public :: c_text, text_of, set_texts

  !> Texts that end in a zero, and a pointer to each. It must be a target, and is not copied.
  type :: c_texts
    character(kind=c_char), allocatable :: characters(:, :)
    type(c_ptr), allocatable :: pointers(:)
  end type

  !> The standard has every C descriptor begin with the first three.
  type, bind(C) :: descriptor_head
    type(c_ptr) :: base_addr
    integer(c_size_t) :: elem_len
    integer(c_int) :: version
    integer(c_int) :: rank_and_type  ! In gfortran's.
  end type

  interface
    ! Only its descriptor tells the size of an element of unknown type, and C is given the address of that.
    subroutine copy_descriptor(to, array, size) bind(C, name="memcpy")
      import
      type(descriptor_head), intent(out) :: to
      type(*), intent(in) :: array(..)
      integer(c_size_t), value :: size
    end subroutine
    integer(c_size_t) function strlen(text) bind(C)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  !> The cause and cure of this thread's last failure.
  function hetcomm_last_error() result(text)
    character(:), allocatable :: text
    text = text_of(c_last_error())
  end function

  function hetcomm_version() result(text)
    character(:), allocatable :: text
    text = text_of(c_version())
  end function

  !> As with Fortran's own statements, a failure stops the program unless `stat` is given.
  subroutine report(status, stat)
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(:), allocatable :: message
    if (present(stat)) then
      stat = status
    else if (status /= 0) then
      message = "hetcomm: " // hetcomm_last_error()
      error stop message
    end if
  end subroutine

  !> With none, a call waits for ever.
  integer(c_int64_t) function c_timeout(seconds)
    real, intent(in), optional :: seconds
    c_timeout = huge(c_timeout)
    if (present(seconds)) c_timeout = nanoseconds(seconds)
  end function

  integer(c_int64_t) function nanoseconds(seconds)
    real, intent(in) :: seconds
    real, parameter :: century = 3.2e9
    nanoseconds = 0
    if (seconds >= century) then
      nanoseconds = huge(nanoseconds)
    else if (seconds > 0) then
      nanoseconds = ceiling(seconds * 1.0e9_c_double, c_int64_t)
    end if
  end function

  integer(c_int32_t) function c_flag(flag)
    logical, intent(in) :: flag
    c_flag = merge(1, 0, flag)
  end function

  integer(c_int32_t) function or_zero(number)
    integer, intent(in), optional :: number
    or_zero = 0
    if (present(number)) or_zero = number
  end function

  type(descriptor_head) function head_of(array)
    type(*), intent(in) :: array(..)
    call copy_descriptor(head_of, array, c_sizeof(head_of))
  end function

  !> When the type is assumed, gfortran 12 gives a wrong length for a substring or an expression, and passes a literal
  !> as an integer of one byte. So neither kind of scalar can be trusted. Arrays of them can.
  logical function may_be_string(array)
    type(*), intent(in) :: array(..)
    type(descriptor_head) :: given, strings(2), number
    character(2) :: variable
    may_be_string = .false.
    if (rank(array) /= 0) return
    variable = "ab"
    given = head_of(array)
    strings = [head_of("ab"), head_of(variable)]
    number = head_of(0)
    may_be_string = any(given%rank_and_type == strings%rank_and_type) .and. given%rank_and_type /= number%rank_and_type
  end function

  integer(c_int32_t) function refuse(why) result(status)
    character(*), intent(in) :: why
    status = c_refuse(c_text(why))
  end function

  !> Zero if `bytes_of` and `address_of` can be trusted for it.
  integer(c_int32_t) function check_array(array) result(status)
    type(*), intent(in) :: array(..)
    type(descriptor_head) :: head
    head = head_of(array)
    status = 0
    if (may_be_string(array)) then
      status = refuse("put a string or a single byte in an array, or use send_text")
    else if (.not. c_associated(head%base_addr)) then
      status = refuse("the array is not allocated; peek tells the bytes of the next message")
    else if (size(array, kind=c_size_t) < 0) then
      status = refuse("an assumed-size array has no size; pass a section of it")
    end if
  end function

  integer(c_size_t) function bytes_of(array)
    type(*), intent(in) :: array(..)
    type(descriptor_head) :: head
    head = head_of(array)
    bytes_of = head%elem_len * size(array, kind=c_size_t)
  end function

  type(c_ptr) function address_of(array)
    type(*), intent(in), target :: array(..)
    address_of = c_null_ptr
    if (bytes_of(array) /= 0) address_of = c_loc(array)
  end function

  !> Without its trailing blanks.
  function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: c_text
    c_text = trim(text) // c_null_char
  end function

  function text_of(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: characters(:)
    call c_f_pointer(pointer, characters, [strlen(pointer)])
    allocate(character(size(characters)) :: text)
    text = transfer(characters, text)
  end function

  subroutine set_texts(texts, list)
    type(c_texts), intent(out), target :: texts
    character(*), intent(in) :: list(:)
    integer :: i
    allocate(texts%characters(len(list) + 1, size(list)), texts%pointers(size(list)))
    do i = 1, size(list)
      texts%characters(:len_trim(list(i)) + 1, i) = transfer(c_text(list(i)), texts%characters)
      texts%pointers(i) = c_loc(texts%characters(1, i))
    end do
  end subroutine
end module
