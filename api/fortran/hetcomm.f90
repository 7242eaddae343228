! hetcomm for Fortran 2018: `use hetcomm`. docs/reference/fortran.md has the conventions.
module hetcomm
  use hetcomm_arguments, only: hetcomm_last_error, hetcomm_version
  use hetcomm_c, only: hetcomm_result, hetcomm_token
  use hetcomm_endpoints
  use hetcomm_groups
  use hetcomm_memory, only: hetcomm_buffer, hetcomm_configure_library_thread, hetcomm_listed_buffer, hetcomm_options
  use hetcomm_remotes
  use hetcomm_topics
  implicit none

  ! The constants of <hetcomm/hetcomm.h>.
  integer, parameter :: hetcomm_ok = 0, hetcomm_timed_out = 1, hetcomm_truncated = 2, hetcomm_cancelled = 3, &
                        hetcomm_closed = 4, hetcomm_disconnected = 5, hetcomm_busy = 6, hetcomm_unsupported = 7, &
                        hetcomm_invalid_argument = 8, hetcomm_failed = 9
  integer, parameter :: hetcomm_route_none = 0, hetcomm_route_direct = 1, hetcomm_route_buffered = 2, &
                        hetcomm_route_mapped = 3, hetcomm_route_in_place = 4, hetcomm_route_staged = 5
  integer, parameter :: hetcomm_delivery_natural = 0, hetcomm_delivery_reliable = 1, hetcomm_delivery_unreliable = 2
  integer, parameter :: hetcomm_waiting_adaptive = 0, hetcomm_waiting_spin = 1, hetcomm_waiting_sleep = 2
  integer, parameter :: hetcomm_progress_on_call = 0, hetcomm_progress_thread = 1
  integer, parameter :: hetcomm_priority_normal = 0, hetcomm_priority_urgent = 1, hetcomm_priority_bulk = 2
  integer, parameter :: hetcomm_access_none = 0, hetcomm_access_read = 1, hetcomm_access_write = 2, &
                        hetcomm_access_read_write = 3
  integer, parameter :: hetcomm_feature_reliable = 0, hetcomm_feature_unreliable = 1, hetcomm_feature_multicast = 2, &
                        hetcomm_feature_messages = 3, hetcomm_feature_notes = 4, hetcomm_feature_peer_detection = 5, &
                        hetcomm_feature_zero_copy = 6, hetcomm_feature_one_sided = 7, hetcomm_feature_atomics = 8, &
                        hetcomm_feature_direct_access = 9, hetcomm_feature_unstaged = 10, &
                        hetcomm_feature_realtime = 11
  integer, parameter :: hetcomm_keep_all = 0, hetcomm_keep_newest = 1
  integer, parameter :: hetcomm_when_full_wait = 0, hetcomm_when_full_skip = 1
end module
