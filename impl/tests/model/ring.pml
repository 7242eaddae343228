// The shm ring, and sleeping on it. The sender sends MESSAGES, and closes. There are two slots, and the ring holds one
// message. Without SLEEPS, both sides poll, and each message goes in a cell, a slot or the ring. With it, all go in the
// ring, which fills soonest, and both sides sleep whenever they can, with no timeout.
//
// Every message must arrive whole and in order, before the end, and neither side may sleep for ever.
//
//   ordering        file in impl/transport/shm/  after                  the operation
// @ CELL_PUBLISH    layout.hpp       "struct alignas(16) Cell"  "stamp.store("
// @ CELL_POLL       layout.hpp       "struct alignas(16) Cell"  "stamp.load("
// @ SLOT_PUBLISH    layout.hpp       "struct alignas(line) Slot" "stamp.store("
// @ RING_PUBLISH    sender.hpp       "void publish("            "stamp.store("
// @ SLOT_POLL       receiver.hpp     "bool progress("           "stamp.load("
// @ SLOT_TAKE       receiver.cpp     "Receiver::take_arrivals(" "stamp.load("
// @ RETURN_RING     receiver.cpp     "Receiver::return_credit(" "ring_consumed.store("
// @ RETURN_SLOTS    receiver.cpp     "Receiver::return_credit(" "slots_consumed.store("
// @ SLOTS_FREED     sender.cpp       "Sender::has_room("        "slots_consumed.load("
// @ RING_FREED      sender.cpp       "Sender::has_room("        "ring_consumed.load("
// @ LOWER_FLAG      link.hpp         "bool needs_waking("       "flag.exchange("
// @ AWAIT_MESSAGE   shm_channel.cpp  "ShmChannel::arm("         "awaits_message.exchange("
// @ AWAIT_ROOM      shm_channel.cpp  "ShmChannel::arm("         "awaits_room.exchange("
// @ DISARM_LOOK     shm_channel.cpp  "ShmChannel::disarm("      "flag->load("
// @ DISARM          shm_channel.cpp  "ShmChannel::disarm("      "flag->exchange("
// @ ANNOUNCE_END    link.hpp         "static bool raise("       "word.compare_exchange_strong("
// @ READ_END        link.hpp         "Status status_up_to("     "end_state.load("
#include "weak_memory.pml"

#define CELL_STAMP(number) (0 + (number) % 2)
#define CELL_PAYLOAD(number) (2 + (number) % 2)
#define SLOT_STAMP(number) (4 + (number) % 2)
#define SLOT_PAYLOAD(number) (6 + (number) % 2)
#define RING 8
#define SLOTS_CONSUMED 9
#define RING_CONSUMED 10
#define AWAITS_MESSAGE 11
#define AWAITS_ROOM 12
#define END_STATE 13
#define TO_RECEIVER 14
#define TO_SENDER 15

#define IN_RING 16  // In a stamp.

// Link::needs_waking, then Control::wake_peer.
#define wake_if_asleep(flag, socket) \
  found = 0; if :: sleeps -> update(found, flag, 0, LOWER_FLAG) :: else fi; if :: found -> wake(socket, found) :: else fi

// ShmChannel::arm, the sleep of `sleep_on`, and ShmChannel::disarm. `look` sets `moved`. After a sleep that brought
// nothing, ShmChannel::check_liveness reads the socket.
#define sleep_unless(look, flag, raising, socket) \
  if :: was_woken || has_slept -> was_woken = false; has_slept = false; drain(socket, found) :: else fi; \
  update(found, flag, 1, raising); \
  if :: planted(NO_SECOND_LOOK) :: else -> look fi; \
  if \
  :: !moved -> \
     if :: drain(socket, found) :: skip fi;  /* `progress` may read the socket, to find a buffer. */ \
     load(found, END_STATE, READ_END); \
     if :: !found -> load(found, flag, SEQ_CST); found = found || planted(NO_LOOK_AT_FLAG) :: else -> found = 0 fi; \
     if :: found -> sleep_on(socket); has_slept = true :: else fi \
  :: else \
  fi; \
  load(found, flag, DISARM_LOOK); \
  if :: found -> update(found, flag, 0, DISARM) :: else fi; \
  was_woken = !found; found = 0

#define fits (sent - slots_freed < 2 && (!in_ring || ring_position == ring_freed))

// Sender::send_front.
inline try_to_send() {
  if  // Sender::has_room
  :: !fits -> load(slots_freed, SLOTS_CONSUMED, SLOTS_FREED); load(ring_freed, RING_CONSUMED, RING_FREED)
  :: else
  fi;
  moved = fits;
  if
  :: moved && in_ring ->  // Sender::start_in_ring
     write(RING, sent + 1, "the ring");
     store(SLOT_STAMP(sent), IN_RING + sent + 1, RING_PUBLISH);
     ring_position++
  :: moved && !in_ring ->  // Sender::send_in
     if
     :: write(CELL_PAYLOAD(sent), sent + 1, "a cell"); store(CELL_STAMP(sent), sent + 1, CELL_PUBLISH)
     :: write(SLOT_PAYLOAD(sent), sent + 1, "a slot"); store(SLOT_STAMP(sent), sent + 1, SLOT_PUBLISH)
     fi
  :: else
  fi;
  if :: moved -> sent++; has_slept = false; wake_if_asleep(AWAITS_MESSAGE, TO_RECEIVER) :: else fi
}

proctype sender(byte messages; bool sleeps) {
  thread_state;
  byte sent, slots_freed, ring_position, ring_freed, found;
  bool in_ring, moved, was_woken, has_slept;
  do
  :: sent < messages ->
     if :: in_ring = true :: !sleeps -> in_ring = false fi;
     do
     :: try_to_send();
        if :: !moved && sleeps -> sleep_unless(try_to_send(), AWAITS_ROOM, AWAIT_ROOM, TO_SENDER) :: else fi;
        if :: moved -> break :: else fi
     od
  :: else -> break
  od;
  update(found, END_STATE, 1, ANNOUNCE_END);  // Link::announce_end
  wake(TO_RECEIVER, found)
}

// Receiver::progress.
inline try_to_receive() {
  if :: !sleeps -> load(found, CELL_STAMP(consumed), CELL_POLL) :: else -> found = 0 fi;
  if
  :: found == consumed + 1 -> read(found, CELL_PAYLOAD(consumed), "a cell"); moved = true  // Receiver::take_lone_cell
  :: else ->
     load(found, SLOT_STAMP(consumed), SLOT_POLL);
     moved = (found % IN_RING == consumed + 1);
     if
     :: moved ->  // Receiver::take_arrivals
        load(found, SLOT_STAMP(consumed), SLOT_TAKE);
        if
        :: found >= IN_RING -> read(found, RING, "the ring"); ring_position++
        :: else -> read(found, SLOT_PAYLOAD(consumed), "a slot")
        fi
     :: else
     fi
  fi;
  if
  :: moved ->  // Receiver::return_credit
     consumed++; has_slept = false;
     require(found == consumed, "the wrong message arrived");
     store(RING_CONSUMED, ring_position, RETURN_RING);
     store(SLOTS_CONSUMED, consumed, RETURN_SLOTS);
     wake_if_asleep(AWAITS_ROOM, TO_SENDER)
  :: else -> found = 0
  fi
}

// ShmChannel::progress.
inline progress() {
  try_to_receive();
  if :: !moved -> load(found, END_STATE, READ_END) :: else fi;
  if
  :: !moved && found ->  // ShmChannel::wind_down
     if :: planted(NO_LOOK_AFTER_END) :: else -> try_to_receive() fi;
     has_ended = !moved;
     moved = true
  :: else
  fi
}

proctype receiver(byte messages; bool sleeps) {
  thread_state;
  byte consumed, ring_position, found;
  bool moved, was_woken, has_slept, has_ended;
  do
  :: !has_ended ->
     progress();
     if :: !moved && sleeps -> sleep_unless(progress(), AWAITS_MESSAGE, AWAIT_MESSAGE, TO_RECEIVER) :: else fi
  :: else -> break
  od;
  require(consumed == messages, "the end overtook a message")
}

init { atomic { run sender(setting(MESSAGES), setting(SLEEPS)); run receiver(setting(MESSAGES), setting(SLEEPS)) } }
