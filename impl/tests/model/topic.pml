// The slots of a topic, and sleeping on them. The publisher has a budget of SLOTS, publishes FRAMES, and closes. Its
// one reader holds a sample at a time. With SLEEPS, both sleep whenever they can, with no timeout.
//
// No slot may be written while a reader has it. A reader that is waited for must get every frame, and any other the
// last, without holding the publisher back or needing more than one spare slot. Nobody may sleep for ever.
//
//   ordering        file in impl/topic/  after                         the operation
// @ STORE_SLOT      frame_ring.cpp  "FrameRing::publish("       "entry.slot.store("
// @ STORE_STAMP     frame_ring.cpp  "FrameRing::publish("       "entry.stamp.store("
// @ STORE_HEAD      frame_ring.cpp  "FrameRing::publish("       "head.store("
// @ STORE_END       frame_ring.cpp  "FrameRing::end("           "end.store("
// @ FIND_SLEEPER    frame_ring.cpp  "FrameRing::wake_readers("  "flag.load("
// @ LOWER_FLAG      frame_ring.cpp  "FrameRing::wake_readers("  "flag.exchange("
// @ STORE_TAIL      frame_ring.cpp  "FrameRing::reclaim("       "tail.store("
// @ READ_CURSOR     frame_ring.cpp  "FrameRing::read_cursors("  "cursor.load("
// @ READ_HOLDS_USED frame_ring.cpp  "FrameRing::read_holds("    "holds_used.load("
// @ READ_HOLD       frame_ring.cpp  "FrameRing::read_holds("    "holds(index).load("
// @ AWAIT_ROOM      frame_ring.cpp  "FrameRing::arm("           "publisher_awaits_room.store("
// @ STILL_AWAITS    frame_ring.cpp  "FrameRing::arm("           "publisher_awaits_room.load("
// @ DISARM          frame_ring.cpp  "FrameRing::disarm("        "publisher_awaits_room.exchange("
// @ HAS_FRAME       reader.hpp      "bool has_frame("           ".load("
// @ READ_END        reader.hpp      "Status end("               "end.load("
// @ CHOOSE_HEAD     reader.hpp      "std::uint64_t choose("     "head.load("
// @ CHOOSE_TAIL     reader.hpp      "std::uint64_t choose("     "tail.load("
// @ USE_HOLD        reader.hpp      "std::uint32_t free_hold("  "holds_used.store("
// @ LOAD_SLOT       reader.hpp      "take() noexcept"           "entry.slot.load("
// @ WAITED_HOLD     reader.hpp      "take() noexcept"           "holds(hold).store("
// @ HOLD            reader.hpp      "} else if ("               "holds(hold).store("
// @ CHECK_TAIL      reader.hpp      "} else if ("               "tail.load("
// @ STORE_CURSOR    reader.hpp      "take() noexcept"           "cursor.store("
// @ LET_GO          reader.hpp      "bool release("             "holds(hold).store("
// @ FIND_PUBLISHER  reader.hpp      "bool must_wake_publisher(" "publisher_awaits_room.load("
// @ WAKE_PUBLISHER  reader.hpp      "bool must_wake_publisher(" "publisher_awaits_room.exchange("
// @ AWAIT_FRAME     reader.hpp      "void await_frame("         "awaits_frame.fetch_or("
// @ REREAD_HEAD     reader.hpp      "void await_frame("         "head.load("
// @ IS_AWAITING     reader.hpp      "bool stop_awaiting("       "awaits_frame.load("
// @ STOP_AWAITING   reader.hpp      "bool stop_awaiting("       "awaits_frame.fetch_and("
// @ READ_WAKE_UPS   mapped_subscription.cpp "bool sleep_briefly(" "wake_ups.load("
#include "weak_memory.pml"

// The directory has the fewest entries that Directory::entries_for may give it.
#define ENTRY_SLOT(sequence) (0 + (sequence) % (slots + 2))
#define ENTRY_STAMP(sequence) (4 + (sequence) % (slots + 2))
#define FRAME(slot) (8 + (slot))
#define HEAD 12
#define TAIL 13
#define END 14
#define WAKE_UPS 15
#define CURSOR 16
#define HOLDS_USED 17
#define HELD 18
#define AWAITS_FRAME 19
#define AWAITS_ROOM 20
#define TO_READER 21
#define TO_PUBLISHER 22

// The values of READER.
#define WAITED_FOR 0
#define NEWEST 1
#define SKIPPED 2  // Keep::all, with WhenFull::skip.

#define ON_SOCKET 1
#define ON_FUTEX 2

#define max(a, b) ((a) > (b) -> (a) : (b))
#define min(a, b) ((a) < (b) -> (a) : (b))

bool is_on_futex;

// FrameRing::read_holds.
inline read_holds() {
  load(found, HOLDS_USED, READ_HOLDS_USED);
  if :: found -> load(found, HELD, READ_HOLD) :: else fi;
  held = (1 << found) >> 1; found = 0
}

inline retire() {
  if
  :: head > 0 && min(wanted, head - 1) > tail ->
     do :: tail < min(wanted, head - 1) -> retired = retired | 1 << slot_of[tail]; slot_of[tail] = 0; tail++ :: else -> break od;
     store(TAIL, tail, STORE_TAIL)
  :: else
  fi
}

// FrameRing::reclaim. Sets of slots are masks. No loan is out.
inline reclaim() {
  if :: kind != NEWEST -> load(cursor, CURSOR, READ_CURSOR) :: else fi;  // FrameRing::read_cursors
  wanted = (kind == NEWEST -> head : max(cursor, tail));
  if :: kind == SKIPPED && head - wanted >= slots -> wanted = head + 1 - slots :: else fi;
  if :: !planted(HOLDS_BEFORE_TAIL) -> retire() :: else fi;
  read_holds();
  if :: planted(HOLDS_BEFORE_TAIL) -> retire() :: else fi;
  d_step {
    found = (head > 0 && wanted == head -> retired | 1 << slot_of[head - 1] : retired);
    found = head - wanted + (kind == WAITED_FOR && (held & found) != 0);
    room = slots - min(found, slots);
    is_in_the_way = kind == WAITED_FOR && (held != 0 || cursor != head);  // FrameRing::is_in_the_way
    free = free | retired & ~held;
    retired = retired & held;
    held = 0; wanted = 0; found = 0; cursor = 0
  }
}

// FrameRing::arm, the sleep of `sleep_on`, and FrameRing::disarm.
inline sleep_for_room() {
  if :: has_slept -> has_slept = false; drain(TO_PUBLISHER, found); was_woken = false :: else fi;  // FrameRing::check
  reclaim();
  is_armed = is_in_the_way;
  found = 1;
  if
  :: is_armed ->
     if :: was_woken -> was_woken = false; drain(TO_PUBLISHER, found) :: else fi;
     store(AWAITS_ROOM, 1, AWAIT_ROOM);
     reclaim();
     load(found, AWAITS_ROOM, STILL_AWAITS)
  :: else
  fi;
  if
  :: found ->
     if :: room == 0 -> reclaim() :: else fi;
     if :: room == 0 -> is_armed && sleep_on(TO_PUBLISHER); has_slept = true :: else fi
  :: else
  fi;
  if :: is_armed -> update(found, AWAITS_ROOM, 0, DISARM); was_woken = !found :: else fi;
  found = 0; is_armed = false
}

// FrameRing::wake_readers.
inline wake_readers() {
  if :: sleeps -> load(ways, AWAITS_FRAME, FIND_SLEEPER) :: else fi;
  if :: ways -> update(ways, AWAITS_FRAME, 0, LOWER_FLAG) :: else fi;
  if :: ways & ON_SOCKET -> wake(TO_READER, found) :: else fi;
  if
  :: ways & ON_FUTEX ->
     if :: !planted(SAME_FUTEX_WORD) -> update(found, WAKE_UPS, found + 1, SEQ_CST) :: else fi;
     is_on_futex = false
  :: else
  fi;
  ways = 0; found = 0
}

proctype publisher(byte frames, slots, kind; bool sleeps) {
  thread_state;
  byte head, tail, slot_of[5], free = (1 << slots) - 1, allocated = slots, retired, room = slots;
  byte slot, cursor, wanted, held, found, ways;
  bool is_in_the_way, is_armed, was_woken, has_slept;
  do
  :: head < frames ->
     do  // FrameRing::settle
     :: if :: room == 0 || free == 0 -> reclaim() :: else fi;
        if
        :: room != 0 -> break
        :: else ->
           require(kind == WAITED_FOR, "a reader that is not waited for held the publisher back");
           if :: sleeps -> sleep_for_room() :: else fi
        fi
     od;
     if
     :: free == 0 -> slot = allocated; allocated++  // FrameRing::take_spare
     :: free & 1 -> slot = 0
     :: free & 2 -> slot = 1
     :: free & 4 -> slot = 2
     :: free & 8 -> slot = 3
     fi;
     require(allocated <= slots + 1 + (kind != WAITED_FOR), "FrameRing::admit allows for too few spare slots");
     free = free & ~(1 << slot); room--; is_in_the_way = false; has_slept = false;

     write(FRAME(slot), head + 1, "a slot");
     store(ENTRY_SLOT(head), slot, STORE_SLOT);  // FrameRing::publish
     if :: kind == WAITED_FOR -> store(ENTRY_STAMP(head), head + 1, STORE_STAMP) :: else fi;
     slot_of[head] = slot; slot = 0; head++;
     store(HEAD, head, STORE_HEAD);
     wake_readers()
  :: else -> break
  od;
  store(END, 1, STORE_END);  // FrameRing::end
  wake_readers()
}

// Subscription::event.
inline look() {
  if :: !planted(FRAME_BEFORE_END) -> load(has_ended, END, READ_END) :: else fi;
  load(found, (kind == WAITED_FOR -> ENTRY_STAMP(cursor) : HEAD), HAS_FRAME);
  has_frame = found > cursor; found = 0;
  if :: planted(FRAME_BEFORE_END) -> load(has_ended, END, READ_END) :: else fi
}

// Reader::await_frame and Reader::stop_awaiting.
#define await_frame(how) update(found, AWAITS_FRAME, found | how, AWAIT_FRAME); load(found, HEAD, REREAD_HEAD)
#define stop_awaiting(how) \
  load(found, AWAITS_FRAME, IS_AWAITING); \
  if :: found & how -> update(found, AWAITS_FRAME, found & ~how, STOP_AWAITING) :: else fi

inline sleep_for_frame() {
  if :: has_slept -> has_slept = false; drain(TO_READER, found); was_woken = false :: else fi;  // MappedSubscription::check
  if
  :: !has_slept_briefly ->  // MappedSubscription::sleep_briefly
     has_slept_briefly = true;
     load(wake_ups, WAKE_UPS, READ_WAKE_UPS);
     await_frame(ON_FUTEX);
     look();
     if :: !has_frame && !has_ended -> is_on_futex = (newest[WAKE_UPS] == wake_ups); !is_on_futex :: else fi;
     wake_ups = 0;
     stop_awaiting(ON_FUTEX)
  :: if :: was_woken -> drain(TO_READER, found) :: else fi;  // MappedSubscription::arm
     await_frame(ON_SOCKET);
     look();
     if :: !has_frame && !has_ended -> sleep_on(TO_READER); has_slept = true :: else fi;
     stop_awaiting(ON_SOCKET);  // MappedSubscription::disarm
     was_woken = !(found & ON_SOCKET)
  fi;
  found = 0
}

// Reader::take.
inline take() {
  if :: cursor == 0 -> store(HOLDS_USED, 1, USE_HOLD) :: else fi;  // Reader::free_hold
  do
  :: if  // Reader::choose
     :: kind == WAITED_FOR -> sequence = cursor
     :: kind == NEWEST -> load(found, HEAD, CHOOSE_HEAD); sequence = max(cursor, found - 1)
     :: kind == SKIPPED -> load(found, TAIL, CHOOSE_TAIL); sequence = max(cursor, found)
     fi;
     found = 0;
     load(slot, ENTRY_SLOT(sequence), LOAD_SLOT);
     if
     :: kind == WAITED_FOR -> store(HELD, slot + 1, WAITED_HOLD); break
     :: else ->
        store(HELD, slot + 1, HOLD);
        load(found, TAIL, CHECK_TAIL);
        if
        :: found <= sequence || planted(NO_CHECK_OF_TAIL) -> break
        :: else -> found = 0; slot = 0; sequence = 0
        fi
     fi
  od;
  cursor = sequence + 1; sequence = 0; found = 0;
  if :: kind != NEWEST -> store(CURSOR, cursor, STORE_CURSOR) :: else fi
}

proctype reader(byte frames, slots, kind; bool sleeps) {
  thread_state;
  byte cursor, sequence, slot, found, wake_ups;
  bool has_ended, has_frame, was_woken, has_slept, has_slept_briefly;
  do
  :: look();
     if
     :: has_frame ->
        has_frame = false; has_ended = false; has_slept = false; has_slept_briefly = false;
        take();
        read(found, FRAME(slot), "a slot");
        require(found == cursor, "a sample holds the wrong frame");
        slot = 0; found = 0;
        store(HELD, 0, LET_GO);  // Reader::release and Reader::must_wake_publisher
        if :: sleeps -> load(found, AWAITS_ROOM, FIND_PUBLISHER) :: else fi;
        if :: found -> update(found, AWAITS_ROOM, 0, WAKE_PUBLISHER) :: else fi;
        if :: found -> wake(TO_PUBLISHER, found) :: else fi
     :: !has_frame && has_ended -> break
     :: else -> if :: sleeps -> sleep_for_frame() :: else fi
     fi
  od;
  require(cursor == frames, "the end overtook a frame")
}

init {
  atomic {
    run publisher(setting(FRAMES), setting(SLOTS), setting(READER), setting(SLEEPS));
    run reader(setting(FRAMES), setting(SLOTS), setting(READER), setting(SLEEPS))
  }
}
