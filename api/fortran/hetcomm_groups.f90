! Ranks in a mesh, counted from 0. Each makes the same collective calls in the same order.
module hetcomm_groups
  use hetcomm_arguments
  use hetcomm_c
  use hetcomm_endpoints
  use hetcomm_memory
  use hetcomm_remotes
  implicit none
  private
  public :: hetcomm_group

  type :: hetcomm_group
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: join => group_join
    procedure :: rank => group_rank
    procedure :: size => group_size
    procedure :: peer => group_peer
    procedure :: barrier => group_barrier
    procedure :: allocate => group_allocate
    procedure :: destroy => group_destroy
  end type

contains

  !> Collective. Rank 0 listens on the first address, and so on.
  subroutine group_join(self, rank, addresses, options, timeout, stat)
    class(hetcomm_group), intent(out) :: self
    integer, intent(in) :: rank
    character(*), intent(in) :: addresses(:)
    type(hetcomm_options), intent(in), optional :: options
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(converted_options), target :: converted
    type(c_texts), target :: texts
    call convert_options(converted, options)
    call set_texts(texts, addresses)
    call report(c_group_create(int(rank, c_size_t), texts%pointers, size(addresses, kind=c_size_t), converted%c, &
                               c_timeout(timeout), self%handle), stat)
  end subroutine

  integer function group_rank(self)
    class(hetcomm_group), intent(in) :: self
    integer(c_size_t) :: rank, ranks
    call report(c_group_rank(self%handle, rank, ranks))
    group_rank = int(rank)
  end function

  integer function group_size(self)
    class(hetcomm_group), intent(in) :: self
    integer(c_size_t) :: rank, ranks
    call report(c_group_rank(self%handle, rank, ranks))
    group_size = int(ranks)
  end function

  !> The endpoint to another rank. It is the group's, and is destroyed only with that.
  subroutine group_peer(self, rank, endpoint, stat)
    class(hetcomm_group), intent(in) :: self
    integer, intent(in) :: rank
    type(hetcomm_endpoint), intent(out) :: endpoint
    integer, intent(out), optional :: stat
    call report(c_group_peer(self%handle, int(rank, c_size_t), endpoint%handle), stat)
  end subroutine

  !> Collective. Returns once every rank has entered, and their earlier puts have taken effect.
  subroutine group_barrier(self, timeout, stat)
    class(hetcomm_group), intent(in) :: self
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    call report(c_group_barrier(self%handle, c_timeout(timeout)), stat)
  end subroutine

  !> Collective. Gives `bytes` here, and every rank's as `remotes(rank)`.
  subroutine group_allocate(self, bytes, local, remotes, timeout, stat)
    class(hetcomm_group), intent(in) :: self
    integer(c_int64_t), intent(in) :: bytes
    type(hetcomm_buffer), intent(out) :: local
    type(hetcomm_remote), allocatable, intent(out) :: remotes(:)
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    type(c_ptr), allocatable :: handles(:)
    integer(c_size_t) :: rank, ranks
    integer(c_int32_t) :: status
    status = c_group_rank(self%handle, rank, ranks)
    if (status == 0) then
      allocate(handles(0:ranks - 1), remotes(0:ranks - 1))
      status = c_group_allocate(self%handle, int(bytes, c_size_t), c_timeout(timeout), local%handle, handles, ranks)
      remotes%handle = handles
    end if
    call report(status, stat)
  end subroutine

  subroutine group_destroy(self)
    class(hetcomm_group), intent(inout) :: self
    call report(c_group_destroy(self%handle))
    self%handle = c_null_ptr
  end subroutine
end module
