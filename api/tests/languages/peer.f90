! peer ROLE ADDRESS, in Fortran. languages_test.py describes the roles.
program peer
  use, intrinsic :: iso_c_binding, only: c_f_pointer
  use, intrinsic :: iso_fortran_env, only: int32, int64, output_unit, real64
  use hetcomm
  implicit none
  character(256) :: role, address
  type(hetcomm_endpoint) :: other
  type(hetcomm_result) :: got
  type(hetcomm_token) :: token
  real(real64) :: matrix(3, 4)
  integer(int32), allocatable :: counting(:)
  integer(int32), pointer :: cells(:, :)
  integer :: i, stat

  call get_command_argument(1, role)
  call get_command_argument(2, address)
  allocate(counting(2**18))
  select case (role)
  case ("server")
    call server()
  case ("client")
    call client()
  case ("publisher")
    call publisher()
  case default
    call subscriber()
  end select
  deallocate(counting)

contains

  subroutine announce(bound)
    character(*), intent(in) :: bound
    print "(a)", bound
    flush (output_unit)
  end subroutine

  subroutine server()
    type(hetcomm_listener) :: listener
    type(hetcomm_buffer) :: buffer
    integer(int64), pointer, volatile :: words(:)
    call listener%listen(address)
    call announce(listener%address())
    call listener%accept(other)
    call other%recv(matrix, got)
    if (got%bytes /= 96 .or. got%note /= 7) error stop "the wrong matrix"
    call other%send(2 * matrix, note=8)
    call other%recv(counting)
    if (any(counting /= [(i, i = 0, size(counting) - 1)])) error stop "the wrong count"

    call buffer%allocate(32_int64)
    call other%expose(buffer, hetcomm_access_read_write, token)
    call other%send(token)
    call other%recv(i, stat=stat)
    call c_f_pointer(buffer%data(), words, [4])
    if (stat /= hetcomm_closed .or. any(words /= [0, 15, 6, 0])) error stop "the wrong end"
    call other%destroy()
    call buffer%destroy()
    call listener%destroy()
  end subroutine

  subroutine client()
    type(hetcomm_remote) :: words
    integer(int64) :: pair(2), previous
    call other%connect(address)
    call other%send([(real(i, real64), i = 1, 12)], note=7)
    call other%recv(matrix, got)
    if (got%note /= 8 .or. any(nint(matrix) /= reshape([(2 * i, i = 1, 12)], [3, 4]))) error stop "the wrong matrix"
    counting(:) = [(i, i = 0, size(counting) - 1)]
    call other%send(counting)

    call other%recv(token)
    call other%attach(token, words)
    call words%put(8_int64, [5_int64, 6_int64])
    call words%add(8_int64, 10_int64, previous)
    call words%get(8_int64, pair)
    if (previous /= 5 .or. any(pair /= [15, 6])) error stop "the wrong words"
    call other%close()
    call words%destroy()
    call other%destroy()
  end subroutine

  subroutine publisher()
    type(hetcomm_publisher) :: topic
    type(hetcomm_loan) :: frame
    call topic%open([address], 4000_int64)
    call announce(topic%address())
    do while (topic%subscribers() == 0)
    end do
    do i = 100, 104
      call topic%loan(frame)
      call c_f_pointer(frame%data, cells, [10, 100])
      cells = i
      call topic%publish(frame, note=i)
    end do
    call topic%close()
    call topic%destroy()
  end subroutine

  subroutine subscriber()
    type(hetcomm_subscriber) :: topic
    type(hetcomm_sample) :: frame
    call topic%open(address)
    do i = 100, 104
      call topic%take(frame)
      call c_f_pointer(frame%data, cells, [10, 100])
      if (frame%bytes /= 4000 .or. frame%note /= i .or. frame%sequence /= i - 100) error stop "the wrong frame"
      if (any(cells /= i)) error stop "the wrong cells"
      call frame%destroy()
    end do
    call topic%take(frame, stat=stat)
    if (stat /= hetcomm_closed) error stop "the wrong end"
    call topic%destroy()
  end subroutine
end program
