// The atomics of C++, for Spin, whose own variables are sequentially consistent. weak_memory.pml calls this.
//
// Memory is a list of stores. Each thread knows some of them, and a load may return any store to its place that is not
// older than the newest which the thread knows. A release store carries what its thread knows, and an acquire load
// learns that. So what a thread knows is what happens before it, and a plain access that does not know a conflicting
// one is a data race.
//
// Of the total order of seq_cst operations, only what follows from program order and coherence is kept. That allows a
// little more than C++ does. One thing is allowed by C++ and missing here: a relaxed load never returns a store that
// depends on a later store of its own thread (load buffering). For plain data that shows as a race all the same.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { order_acquire = 1, order_release = 2, order_total = 4 };
enum { most_events = 32, most_places = 23, most_threads = 3 };
enum { atomic_store, atomic_update, plain_write, plain_read };  // The reader's number is added to the last.

typedef uint32_t Events;  // A bit for each.

// Events are sorted by place, then by age, and dropped once every thread knows them, so that equal states compare
// equal.
struct {
  Events released[most_events];
  Events known[most_threads];
  // The stores that seq_cst operations have made or seen, up to a thread's last, and up to those on a place.
  Events thread_total[most_threads], place_total[most_places];
  uint8_t place[most_events], kind[most_events], value[most_events];
  uint8_t settled[most_places];  // The value before the first event.
  uint8_t count;
} memory;

// The operands of the next call.
struct Access {
  int thread, place, order;
};

static void give_up(const char* why, const char* what) {
  fprintf(stderr, "the model cannot be checked: %s%s\n", why, what);
  exit(2);
}

static int read_setting(const char* name) {
  if (getenv(name) == NULL) give_up("nothing sets ", name);
  return atoi(getenv(name));
}

// From the environment, so that one compiled model serves for every size, ordering and fault.
#define SETTING(name)                                  \
  ({                                                   \
    static int cached = -1;                            \
    cached < 0 ? cached = read_setting(name) : cached; \
  })

static Events bit(int event) { return (Events)1 << event; }
static Events below(int event) { return (Events)(((uint64_t)1 << event) - 1); }

// The first event of this place or a later one.
static int first_of(int place) {
  int event = 0;
  while (event < memory.count && memory.place[event] < place) ++event;
  return event;
}

static Events events_of(int place) { return below(first_of(place + 1)) & ~below(first_of(place)); }

static Events renumbered(Events set, int event, int is_added) {
  return (set & below(event)) | (is_added ? (set & ~below(event)) << 1 : set >> 1 & ~below(event));
}

static void renumber(int event, int is_added) {
  for (int at = 0; at < most_events; ++at) memory.released[at] = renumbered(memory.released[at], event, is_added);
  for (int at = 0; at < most_places; ++at) memory.place_total[at] = renumbered(memory.place_total[at], event, is_added);
  for (int at = 0; at < most_threads; ++at) {
    memory.known[at] = renumbered(memory.known[at], event, is_added);
    memory.thread_total[at] = renumbered(memory.thread_total[at], event, is_added);
  }
}

static void set_event(int event, int place, int kind, int value, Events released) {
  memory.place[event] = place;
  memory.kind[event] = kind;
  memory.value[event] = value;
  memory.released[event] = released;
}

static void move_event(int to, int from) {
  set_event(to, memory.place[from], memory.kind[from], memory.value[from], memory.released[from]);
}

static int add_event(struct Access by, int kind, int value) {
  if (memory.count == most_events || by.place >= most_places) give_up("too many events or places", "");
  const int event = first_of(by.place + 1);
  renumber(event, 1);
  for (int at = memory.count++; at > event; --at) move_event(at, at - 1);
  set_event(event, by.place, kind, value, 0);
  memory.known[by.thread] |= events_of(by.place) & (kind < plain_write ? below(event + 1) : bit(event));
  return event;
}

static void drop_event(int event) {
  if (memory.kind[event] < plain_read) memory.settled[memory.place[event]] = memory.value[event];
  for (int at = event + 1; at < memory.count; ++at) move_event(at - 1, at);
  set_event(--memory.count, 0, 0, 0, 0);
  renumber(event, 0);
}

static void drop_what_all_know(void) {
  for (int event = 0; event < memory.count; ++event) {
    Events common = ~(Events)0;
    for (int thread = 0; thread < SETTING("THREADS"); ++thread) common &= memory.known[thread];
    if ((common & bit(event)) == 0) continue;
    const int is_hidden = (common & events_of(memory.place[event]) & ~below(event + 1)) != 0;
    if (is_hidden || (memory.released[event] & ~common) == 0) drop_event(event--);
  }
}

// How many stores before the newest a load may return.
static int oldest_age(struct Access by) {
  const Events floor = memory.known[by.thread] | (by.order & order_total ? memory.thread_total[by.thread] : 0);
  const int first = first_of(by.place), end = first_of(by.place + 1);
  int age = 0;
  while (age < end - first && (floor & bit(end - 1 - age)) == 0) ++age;
  return age;
}

static int value_at(int place, int age) {
  const int event = first_of(place + 1) - 1 - age;
  return event < first_of(place) ? memory.settled[place] : memory.value[event];
}

// A seq_cst load that misses a store comes before it in the total order, and so before whatever follows that.
static void order_load(struct Access by, Events seen, Events missed) {
  const Events before = memory.thread_total[by.thread] |= seen;
  memory.place_total[by.place] |= before;
  for (int at = 0; at < most_threads; ++at) memory.thread_total[at] |= memory.thread_total[at] & missed ? before : 0;
  for (int at = 0; at < most_places; ++at) memory.place_total[at] |= memory.place_total[at] & missed ? before : 0;
}

static int load_atomic(struct Access by, int age) {
  const int value = value_at(by.place, age), end = first_of(by.place + 1) - age;
  const Events all = events_of(by.place), seen = all & below(end);
  memory.known[by.thread] |= seen | (seen != 0 && by.order & order_acquire ? memory.released[end - 1] : 0);
  if (by.order & order_total) order_load(by, seen, all & ~seen);
  drop_what_all_know();
  return value;
}

// An update reads the newest store, and passes on what that has released.
static void store_atomic(struct Access by, int kind, int value) {
  for (int event = first_of(by.place); event < first_of(by.place + 1); ++event) {
    // A store always becomes the newest. That loses nothing while all that it does not know are updates.
    if (kind == atomic_store && memory.kind[event] == atomic_store && (memory.known[by.thread] & bit(event)) == 0)
      give_up("two threads store to one place in no order", "");
  }
  const int event = add_event(by, kind, value);
  if (kind == atomic_update && event > first_of(by.place)) memory.released[event] = memory.released[event - 1];
  if (by.order & order_acquire) memory.known[by.thread] |= memory.released[event];
  if (by.order & order_release) memory.released[event] |= memory.known[by.thread];
  if (by.order & order_total)
    memory.place_total[by.place] = memory.thread_total[by.thread] |= memory.place_total[by.place] | bit(event);
  drop_what_all_know();
}

// Returns what it found. A failure is only a load, so it may find an old value.
static int compare_exchange_atomic(struct Access by, int age, int expected, int desired) {
  if (value_at(by.place, age) == expected) age = 0;
  if (value_at(by.place, age) != expected) return load_atomic(by, age);
  store_atomic(by, atomic_update, desired);
  return expected;
}

// False if it is a data race.
static int access_plain(struct Access by, int writes) {
  const int kind = writes ? plain_write : plain_read + by.thread;
  for (int event = first_of(by.place + 1) - 1; event >= first_of(by.place); --event) {
    if ((writes || memory.kind[event] == plain_write) && (memory.known[by.thread] & bit(event)) == 0) return 0;
    if (writes || memory.kind[event] == kind) drop_event(event);
  }
  add_event(by, kind, 0);
  drop_what_all_know();
  return 1;
}
