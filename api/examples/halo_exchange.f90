! halo_exchange RANK ADDRESS0 ADDRESS1 ADDRESS2 ADDRESS3
!
! Heat spreads over a periodic plate, of which each of four ranks holds a quarter. At each step a rank puts its edges
! into its neighbours' memory. Rank 0 then gets all the quarters, and compares them with the same steps done serially.
program halo_exchange
  use, intrinsic :: iso_c_binding, only: c_f_pointer
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use hetcomm
  implicit none

  integer, parameter :: n = 32, steps = 100  ! A quarter has n by n cells.
  integer, parameter :: north = 1, south = 2, west = 3, east = 4
  integer(int64), parameter :: edge_bytes = 8 * n
  type(hetcomm_group) :: group
  type(hetcomm_buffer) :: halo_memory, quarter_memory
  type(hetcomm_remote), allocatable :: halos(:), quarters(:)
  real(real64), pointer, volatile :: halo(:, :, :)  ! By cell, side and parity of the step. Other ranks write it.
  real(real64), pointer :: quarter(:, :)
  real(real64) :: u(0:n + 1, 0:n + 1), plate(2 * n, 2 * n)
  character(256) :: addresses(0:3), argument
  integer :: rank, above, beside, step, parity, other

  if (command_argument_count() /= 5) error stop "usage: halo_exchange RANK ADDRESS0 ADDRESS1 ADDRESS2 ADDRESS3"
  call get_command_argument(1, argument)
  read (argument, *) rank
  do other = 0, 3
    call get_command_argument(2 + other, addresses(other))
  end do

  call group%join(rank, addresses, timeout=60.0)
  call group%allocate(edge_bytes * 4 * 2, halo_memory, halos)
  call group%allocate(edge_bytes * n, quarter_memory, quarters)
  call c_f_pointer(halo_memory%data(), halo, [n, 4, 2])
  call c_f_pointer(quarter_memory%data(), quarter, [n, n])

  ! With two ranks each way on a periodic plate, the one above is also the one below.
  above = ieor(rank, 1)
  beside = ieor(rank, 2)
  plate = first_plate()
  u = 0
  u(1:n, 1:n) = plate(top(rank):top(rank) + n - 1, left(rank):left(rank) + n - 1)

  do step = 1, steps
    ! Two sets of halos take turns, so one barrier a step is enough: nobody overwrites what is still being read.
    parity = 1 + mod(step, 2)
    call halos(above)%put(offset(south), u(1, 1:n))  ! A row is not contiguous, and need not be.
    call halos(above)%put(offset(north), u(n, 1:n))
    call halos(beside)%put(offset(east), u(1:n, 1))
    call halos(beside)%put(offset(west), u(1:n, n))
    call group%barrier()
    u(0, 1:n) = halo(:, north, parity)
    u(n + 1, 1:n) = halo(:, south, parity)
    u(1:n, 0) = halo(:, west, parity)
    u(1:n, n + 1) = halo(:, east, parity)
    u(1:n, 1:n) = diffused(u(1:n, 1:n), u(0:n - 1, 1:n), u(2:n + 1, 1:n), u(1:n, 0:n - 1), u(1:n, 2:n + 1))
  end do

  quarter = u(1:n, 1:n)
  call group%barrier()
  if (rank == 0) then
    do other = 0, 3
      call quarters(other)%get(0_int64, plate(top(other):top(other) + n - 1, left(other):left(other) + n - 1))
    end do
  end if
  call group%barrier()  ! Nobody leaves while its quarter is being read.
  if (rank == 0) call compare_with_serial()

  do other = 0, 3
    call halos(other)%destroy()
    call quarters(other)%destroy()
  end do
  deallocate(halos, quarters)
  call halo_memory%destroy()
  call quarter_memory%destroy()
  call group%destroy()

contains

  integer function top(of_rank)
    integer, intent(in) :: of_rank
    top = 1 + n * mod(of_rank, 2)
  end function

  integer function left(of_rank)
    integer, intent(in) :: of_rank
    left = 1 + n * (of_rank / 2)
  end function

  integer(int64) function offset(side)
    integer, intent(in) :: side
    offset = edge_bytes * (side - 1 + 4 * (parity - 1))
  end function

  function first_plate()
    real(real64) :: first_plate(2 * n, 2 * n)
    integer :: i, j
    first_plate = reshape([((real(mod(i * i + 7 * j + i * j, 101), real64), i = 1, 2 * n), j = 1, 2 * n)], [2 * n, 2 * n])
  end function

  elemental real(real64) function diffused(here, up, down, before, after)
    real(real64), intent(in) :: here, up, down, before, after
    diffused = here + 0.2_real64 * ((up + down) + (before + after) - 4 * here)
  end function

  subroutine compare_with_serial()
    real(real64) :: serial(2 * n, 2 * n)
    integer :: i
    serial = first_plate()
    do i = 1, steps
      serial = diffused(serial, cshift(serial, -1, 1), cshift(serial, 1, 1), cshift(serial, -1, 2), cshift(serial, 1, 2))
    end do
    if (.not. all(abs(plate - serial) < 1e-10_real64)) error stop "the four ranks differ from the serial result"
    print "(a, i0, a)", "four ranks agree with the serial result after ", steps, " steps"
  end subroutine
end program
