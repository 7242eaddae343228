! What the other languages' peers leave out: arrays of every form, requests, options and failures.
! With an argument, it makes the mistake of that name, which must stop it.
program module_test
  use, intrinsic :: iso_c_binding, only: c_f_pointer
  use, intrinsic :: iso_fortran_env, only: int8, int64, real64
  use hetcomm
  implicit none
  type(hetcomm_endpoint) :: near, far
  type(hetcomm_result) :: got
  character(32) :: mistake
  integer :: i, stat

  call get_command_argument(1, mistake)
  call connect_to_self()
  call arrays()
  call requests()
  call failures()
  call near%destroy()
  call far%destroy()
  call topics()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop "failed: " // what // "; last error: " // hetcomm_last_error()
  end subroutine

  !> Raw TCP has no handshake, so one thread can be both ends.
  subroutine connect_to_self()
    type(hetcomm_listener) :: listener
    call listener%listen("tcp+raw://127.0.0.1:0")
    call near%connect(listener%address(), timeout=60.0)
    call listener%accept(far, timeout=60.0)
    call listener%destroy()
  end subroutine

  subroutine arrays()
    type :: particle
      real(real64) :: position(3)
      integer(int64) :: tag
    end type
    type(particle) :: particles(2), copies(2)
    integer :: cube(2, 3, 4), flat(24), grid(4, 4)
    integer(int8) :: deep(1, 2, 1, 2, 1, 2, 1, 2, 1), deep_copy(16)
    complex(real64) :: number
    character(5) :: words(2)
    character(10) :: line

    cube = reshape([(i, i = 1, 24)], shape(cube))
    call near%send(cube)
    call far%recv(flat, got)
    call check(got%bytes == 96 .and. all(flat == [(i, i = 1, 24)]), "rank 3")
    deep = reshape([(int(i, int8), i = 1, 16)], shape(deep))
    call near%send(deep)
    call far%recv(deep_copy)
    call check(all(deep_copy == [(i, i = 1, 16)]), "rank 9")

    grid = 0
    call near%send(cube(2, 3, 4:1:-1))
    call far%recv(grid(2, :))
    call check(all(grid(2, :) == [24, 18, 12, 6]) .and. count(grid /= 0) == 4, "sections")

    call near%send((1.0_real64, -2.0_real64))
    call far%recv(number)
    call check(nint(number%re) == 1 .and. nint(number%im) == -2, "a scalar")
    if (mistake == "literal") call near%send("hello")
    if (mistake == "substring") call near%send(mistake(:3))
    call near%send("hello", stat=stat)
    call check(stat == hetcomm_invalid_argument .and. index(hetcomm_last_error(), "send_text") > 0, "a string, with stat")
    call near%send_text("helloworld")
    call far%recv_text(line(1:0), stat=stat)
    call check(stat == hetcomm_invalid_argument, "a string with no room")
    call far%recv(words)
    call near%send(words(2:1:-1))
    call far%recv_text(line)
    call check(line == "worldhello", "text")
    particles = [particle([1, 2, 3], 4), particle([5, 6, 7], 8)]
    call near%send(particles)
    call far%recv(copies)
    call check(all(copies%tag == [4, 8]) .and. nint(copies(2)%position(3)) == 7, "a derived type")
    call near%send(flat(1:0))
    call far%peek(got, timeout=0.01, stat=stat)
    call check(stat == hetcomm_timed_out, "an empty array")
    if (mistake == "assumed-size") call send_assumed_size(flat)
  end subroutine

  subroutine send_assumed_size(array)
    integer, intent(in) :: array(*)
    call near%send(array)
  end subroutine

  subroutine requests()
    type(hetcomm_buffer) :: source, sink
    type(hetcomm_request) :: send, receive
    integer, target, asynchronous :: own(2, 2)
    integer, pointer :: allocated(:)
    call source%allocate(16_int64)
    call c_f_pointer(source%data(), allocated, [4])
    if (mistake == "strided") call sink%wrap(own(1, :))
    call sink%wrap(own(1, :), stat)
    call check(stat == hetcomm_invalid_argument, "a strided array, with stat")
    call sink%wrap(own)
    call check(sink%size() == 16, "the size of a buffer")
    call near%prepare_send(source, send)
    call far%prepare_recv(sink, receive)
    do i = 1, 3
      allocated = i * [1, 2, 3, 4]
      call receive%start()
      call send%start()
      call send%wait()
      call receive%wait(got)
      call check(got%bytes == 16 .and. own(2, 2) == 4 * i, "requests")
    end do
    call receive%start()
    call receive%cancel(stat)
    call receive%wait(stat=i)
    call check(stat == hetcomm_ok .and. i == hetcomm_cancelled, "cancel")
    allocated = 9
    call near%send_buffer(source)
    call far%recv_buffer(sink)
    call check(all(own == 9), "buffers")
    call send%destroy()
    call receive%destroy()
    call source%destroy()
    call sink%destroy()
  end subroutine

  subroutine refused(options, status, words)
    type(hetcomm_options), intent(in) :: options
    integer, intent(in) :: status
    character(*), intent(in) :: words
    type(hetcomm_listener) :: listener
    call listener%listen("tls://127.0.0.1:0", options, stat)
    call check(index(hetcomm_last_error(), words) > 0 .and. stat == status, words)
  end subroutine

  subroutine failures()
    type(hetcomm_endpoint) :: unconnected
    type(hetcomm_options) :: listing
    call refused(hetcomm_options(depth=5000), hetcomm_invalid_argument, "depth")
    call refused(hetcomm_options(peer_timeout=0.1), hetcomm_invalid_argument, "peer_timeout")
    call refused(hetcomm_options(priority=3), hetcomm_invalid_argument, "priority")
    call refused(hetcomm_options(secret="s", realtime=.true.), hetcomm_unsupported, "realtime")
    call refused(hetcomm_options(secret="s", require=[hetcomm_feature_multicast]), hetcomm_unsupported, "multicast")
    call refused(hetcomm_options(require=[-1]), hetcomm_invalid_argument, "require")
    listing%buffers = [hetcomm_listed_buffer(hetcomm_buffer(), hetcomm_access_read)]
    call refused(listing, hetcomm_invalid_argument, "buffers[i].buffer")
    call hetcomm_configure_library_thread(priority=100, stat=stat)
    call check(stat == hetcomm_invalid_argument, "the library's thread")
    call unconnected%send(i, stat=stat)
    call check(stat == hetcomm_invalid_argument, "an endpoint that is not connected")
    if (mistake == "no-stat") call far%recv(i, timeout=0.0)
    call check(index(hetcomm_version(), ".") > 1, "the version")
  end subroutine

  subroutine topics()
    type(hetcomm_publisher) :: publisher
    type(hetcomm_subscriber) :: subscriber
    type(hetcomm_loan) :: loan
    type(hetcomm_sample) :: sample
    call publisher%open(["thread://a   ", "thread://long"], 64_int64, hetcomm_publisher_options(secret="s", slots=2))
    call subscriber%open(publisher%address(1), hetcomm_subscriber_options(secret="s", keep=hetcomm_keep_newest), 60.0)
    do i = 1, 5
      call publisher%loan(loan, timeout=60.0)
      call publisher%publish(loan, bytes=int(i, int64))
    end do
    call subscriber%take(sample, timeout=60.0)
    call check(sample%bytes == 5 .and. sample%missed == 4, "the newest frame")
    call sample%destroy()
    call subscriber%destroy()
    call publisher%destroy()
  end subroutine
end program
