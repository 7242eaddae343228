// What the models are written with. A place is a number, and a process that uses memory declares `thread_state`.
// An ordering is the name of a setting, which model_test.py reads from the C++ source.
c_decl {
  \#include "weak_memory.h"
}
c_track "&memory" "sizeof memory"

byte newest[23];  // The last value of each place. A model reads it only to wait for a change.
hidden int its_thread, its_place, its_age, its_value, its_expected;

#define thread_state byte age
#define setting(name) c_expr { (SETTING(#name)) }
#define planted(fault) setting(fault)
#define require(condition, otherwise) if :: !(condition) -> c_code { uerror(otherwise); } :: else fi

#define step(...) atomic { skip; d_step { __VA_ARGS__ } }  // Spin allows no jump to a bare d_step.
#define aim_at(place) its_thread = _pid - 1; its_place = place
#define OPERANDS(name) ((struct Access){its_thread, its_place, SETTING(name)})

// Spin tries every store that a load may return.
#define choose_age(place, name) \
  step(aim_at(place); c_code { its_age = oldest_age(OPERANDS(name)); }; age = its_age); \
  do :: age > 0 -> age-- :: break od; skip

#define load(result, place, order) atomic { \
  choose_age(place, #order); \
  d_step { aim_at(place); its_age = age; age = 0; \
           c_code { its_value = load_atomic(OPERANDS(#order), its_age); }; result = its_value } }

#define store(place, value, order) step( \
  aim_at(place); its_value = value; newest[its_place] = its_value; \
  c_code { store_atomic(OPERANDS(#order), atomic_store, its_value); })

// An exchange, fetch_or and so on: `value` may use `result`, which is what was there.
#define update(result, place, value, order) step( \
  aim_at(place); result = newest[its_place]; its_value = value; newest[its_place] = its_value; \
  c_code { store_atomic(OPERANDS(#order), atomic_update, its_value); })

// As in C++, a failure leaves in `expected` what was found.
#define compare_exchange(succeeded, place, expected, desired, order) atomic { \
  choose_age(place, #order); \
  d_step { aim_at(place); its_age = age; age = 0; its_expected = expected; its_value = desired; \
           c_code { its_expected = compare_exchange_atomic(OPERANDS(#order), its_age, its_expected, its_value); }; \
           succeeded = (its_expected == expected); expected = its_expected; \
           newest[its_place] = (succeeded -> its_value : newest[its_place]) } }

// Memory that is not atomic.
#define touch(place, writes, name) aim_at(place); \
  c_code { if (!access_plain((struct Access){its_thread, its_place, 0}, writes)) uerror("data race on " name); }
#define read(result, place, name) step(touch(place, 0, name); result = newest[its_place])
#define write(place, value, name) step(touch(place, 1, name); newest[its_place] = value)

// A socket on which one side wakes the other. Whoever finds a byte there sees what came before it, and no more.
#define wake(socket, scratch) atomic { update(scratch, socket, 1, RELEASE); scratch = 0 }
#define drain(socket, scratch) atomic { \
  if :: newest[socket] != 0 -> update(scratch, socket, 0, ACQUIRE) :: else fi; scratch = 0 }
#define sleep_on(socket) (newest[socket] != 0)
