! A program written against the Fortran module of hetcomm 1.1. Frozen: see ../README.md.
program client
  use, intrinsic :: iso_c_binding, only: c_f_pointer
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use hetcomm
  implicit none

  call messages()
  call group_of_one()
  call topic()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop "failed: " // what // "; the last error is: " // hetcomm_last_error()
  end subroutine

  !> Raw TCP has no handshake, so one thread can be both ends.
  subroutine messages()
    type(hetcomm_listener) :: listener
    type(hetcomm_endpoint) :: near, far
    type(hetcomm_result) :: got
    type(hetcomm_buffer) :: source, sink
    type(hetcomm_request) :: send, receive
    real(real64) :: matrix(2, 3)
    integer, target, asynchronous :: own(4)
    integer, pointer :: allocated(:)
    character(5) :: text
    integer :: i, stat

    call listener%listen("tcp+raw://127.0.0.1:0", hetcomm_options(waiting=hetcomm_waiting_sleep))
    call near%connect(listener%address(), timeout=60.0)
    call listener%accept(far, timeout=60.0)
    call listener%destroy()

    call far%recv(matrix, timeout=0.001, stat=stat)
    call check(stat == hetcomm_timed_out, "a timeout")
    call near%send([(real(i, real64), i = 1, 6)])
    call far%recv(matrix, got, timeout=60.0)
    call check(got%bytes == 48 .and. nint(matrix(1, 3)) == 5, "an array")
    call near%send_text("hello")
    call far%recv_text(text, timeout=60.0)
    call check(text == "hello", "text")

    call source%allocate(16_int64)
    call c_f_pointer(source%data(), allocated, [4])
    allocated = [1, 2, 3, 4]
    call sink%wrap(own)
    call near%prepare_send(source, send)
    call far%prepare_recv(sink, receive)
    call receive%start()
    call send%start()
    call send%wait(timeout=60.0)
    call receive%wait(got, timeout=60.0)
    call check(got%bytes == sink%size() .and. all(own == [1, 2, 3, 4]), "requests")
    call send%destroy()
    call receive%destroy()
    call source%destroy()
    call sink%destroy()

    call near%close()
    call far%recv(i, timeout=60.0, stat=stat)
    call check(stat == hetcomm_closed, "the end")
    call near%destroy()
    call far%destroy()
  end subroutine

  subroutine group_of_one()
    type(hetcomm_group) :: group
    type(hetcomm_buffer) :: local
    type(hetcomm_remote), allocatable :: remotes(:)
    integer(int64) :: pair(2), previous

    call group%join(0, ["thread://rank0"], timeout=60.0)
    call check(group%rank() == 0, "the rank")
    call check(group%size() == 1, "the size")
    call group%allocate(24_int64, local, remotes)
    call remotes(0)%put(8_int64, [5_int64, 6_int64])
    call group%barrier()
    call remotes(0)%add(8_int64, 10_int64, previous)
    call remotes(0)%get(8_int64, pair)
    call check(previous == 5 .and. all(pair == [15, 6]), "one-sided access")
    call remotes(0)%destroy()
    call local%destroy()
    call group%destroy()
  end subroutine

  subroutine topic()
    type(hetcomm_publisher) :: publisher
    type(hetcomm_subscriber) :: subscriber
    type(hetcomm_loan) :: loan
    type(hetcomm_sample) :: sample
    integer, pointer :: frame(:)
    integer :: i

    call publisher%open(["thread://frames"], 400_int64, hetcomm_publisher_options(slots=2))
    call subscriber%open(publisher%address(), hetcomm_subscriber_options(keep=hetcomm_keep_newest), timeout=60.0)
    do i = 1, 3
      call publisher%loan(loan, timeout=60.0)
      call c_f_pointer(loan%data, frame, [100])
      frame = i
      call publisher%publish(loan, note=i)
    end do
    call subscriber%take(sample, timeout=60.0)
    call c_f_pointer(sample%data, frame, [sample%bytes / 4])
    call check(sum(frame) == 300 .and. sample%note == 3 .and. sample%missed == 2, "the newest frame")
    call sample%destroy()
    call subscriber%destroy()
    call publisher%close()
    call publisher%destroy()
  end subroutine
end program
