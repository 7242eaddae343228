// Taking back a send or a receive on shm. The sender sends a long message, offered or streamed in two parts, which it
// may withdraw at any moment. A second message follows, which it pushes into the receive if it can. The receiver's
// receives are advertised, and it may cancel CANCELS of them at any moment. Each side reuses its memory at once.
//
// The first message must arrive if and only if its send succeeded, both must be whole, and nobody may touch memory that
// its owner has got back.
//
//   ordering        file in impl/transport/shm/  after                   the operation
// @ PUBLISH         sender.hpp    "void publish("              "stamp.store("
// @ TAKE_SLOT       receiver.cpp  "Receiver::take_arrivals("   "stamp.load("
// @ STORE_PLACE     layout.hpp    "struct SharedPlace"         "offset.store("
// @ LOAD_PLACE      layout.hpp    "struct SharedPlace"         "offset.load("
// @ OPEN_ADVERT     receiver.hpp  "static void open("          "state.store("
// @ RETRACT         receiver.cpp  "Receiver::retract("         "state.compare_exchange_strong("
// @ READ_ADVERT     sender.hpp    "bool Sender::take_advert("  "state.load("
// @ TAKE_ADVERT     sender.hpp    "bool Sender::take_advert("  "state.compare_exchange_strong("
// @ REREAD_ADVERT   sender.cpp    "Sender::give_back_advert("  "word.load("
// @ GIVE_BACK       sender.cpp    "Sender::give_back_advert("  "word.compare_exchange_strong("
// @ PHASE           copy.hpp      "Phase phase("               "word_.load("
// @ HAS_WORK        copy.hpp      "bool has_work("             "word_.load("
// @ BEGIN_COPY      copy.hpp      "bool copy("                 "word_.load("
// @ TAKE_CHUNK      copy.hpp      "bool copy("                 "word_.compare_exchange_strong("
// @ END_COPY        copy.hpp      "bool copy("                 "word_.fetch_and("
// @ BEGIN_CHANGE    copy.hpp      "bool change("               "word_.load("
// @ CHANGE          copy.hpp      "bool change("               "word_.compare_exchange_weak("
// @ IS_COPYING      copy.hpp      "bool receiver_is_copying("  "word_.load("
#include "weak_memory.pml"

#define STAMP(slot) (0 + (slot))
#define ADVERT(message) (3 + (message))
#define ADVERTISED_BUFFER(message) (5 + (message))
#define OFFER 7
#define SOURCE(part) (8 + (part))
#define BUFFER(buffer, part) (10 + 2 * (buffer) + (part))

// Kinds of slot. The bytes in the ring are left to ring.pml.
#define OFFERED 1
#define FIRST_PIECE 2
#define NEXT_PIECE 3
#define PUSHED 4
#define EAGER 5

// What memory holds.
#define FIRST 1
#define SECOND 2
#define GARBAGE 3

// An advert's state is four times its generation, and one of these.
#define OPEN 1
#define TAKEN 2

// OfferState.
#define SENDER_BUSY 1
#define RECEIVER_BUSY 2
#define WITHDRAWN 4
#define ONE_FRONT 8
#define ONE_BACK 32
#define fronts(state) ((state) / ONE_FRONT % 4)
#define backs(state) ((state) / ONE_BACK)
#define has_work(state) (!((state) & WITHDRAWN) && fronts(state) + backs(state) < 2)
#define is_finished(state) (!((state) & (WITHDRAWN | SENDER_BUSY | RECEIVER_BUSY)) && !has_work(state))

bool source_is_reused;  // While another process still reads it, which is no fault if that throws the bytes away.
bool first_was_sent, sender_is_done;

// OfferState::copy. A short turn ends after any chunk.
inline copy_chunks(busy, one, short_turns) {
  copied = false;
  load(state, OFFER, BEGIN_COPY);
  do
  :: has_work(state) ->
     compare_exchange(won, OFFER, state, (state | busy) + one, TAKE_CHUNK);
     if
     :: won ->
        part = (one == ONE_FRONT -> fronts(state) : 1 - backs(state));
        atomic { if :: source_is_reused -> found = GARBAGE :: else -> read(found, SOURCE(part), "the send") fi };
        write(BUFFER(buffer, part), found, "a receive");
        state = (state | busy) + one; copied = true; part = 0; found = 0
     :: else
     fi
  :: !has_work(state) || (copied && short_turns) -> break
  od;
  if :: copied -> update(state, OFFER, state & ~busy, END_COPY) :: else fi;
  state = 0; won = false
}

// Sender::take_advert.
inline take_advert(message, needs_work) {
  won = false;
  if :: message >= adverts_usable_from -> load(advert, ADVERT(message), READ_ADVERT) :: else fi;
  if
  :: advert & OPEN ->
     load(buffer, ADVERTISED_BUFFER(message), LOAD_PLACE);
     if :: needs_work -> load(state, OFFER, HAS_WORK) :: else -> state = 0 fi;
     if :: has_work(state) -> compare_exchange(won, ADVERT(message), advert, advert - OPEN + TAKEN, TAKE_ADVERT) :: else fi
  :: else
  fi;
  advert = 0; state = 0
}

// Sender::withdraw.
inline withdraw() {
  load(state, OFFER, BEGIN_CHANGE);
  won = false;
  do  // OfferState::withdraw
  :: !won && (!is_finished(state) || planted(WITHDRAWS_FINISHED)) ->
     compare_exchange(won, OFFER, state, state | WITHDRAWN, CHANGE)
  :: else -> break
  od;
  first_was_sent = !won;
  if
  :: won ->
     do  // Sender::await_reader
     :: load(state, OFFER, IS_COPYING);
        if
        :: (state & RECEIVER_BUSY) && setting(SAME_PROCESS) && !planted(NO_WAIT_FOR_READER) -> newest[OFFER] != state
        :: else -> break
        fi
     od;
     if :: (state & RECEIVER_BUSY) && !planted(NO_BAR_AFTER_OFFER) -> adverts_usable_from = 1 :: else fi;
     load(advert, ADVERT(0), REREAD_ADVERT);  // Sender::give_back_advert
     if :: advert & TAKEN -> compare_exchange(won, ADVERT(0), advert, advert - TAKEN + OPEN, GIVE_BACK) :: else fi;
     advert = 0
  :: else
  fi
}

proctype sender() {
  thread_state;
  byte slots, adverts_usable_from, state, advert, buffer, part, found;
  bool won, copied, is_helping;
  write(SOURCE(0), FIRST, "the send");
  write(SOURCE(1), FIRST, "the send");
  slots = 1;
  if
  :: store(STAMP(0), OFFERED, PUBLISH);  // Sender::offer
     do
     :: load(state, OFFER, PHASE);  // Sender::reap_offers
        if
        :: is_finished(state) -> first_was_sent = true; break
        :: else ->
           if
           :: newest[OFFER] != state
           :: withdraw(); break
           :: has_work(state) ->  // Sender::help_oldest_offer
              if :: !is_helping -> take_advert(0, true); is_helping = won :: else fi;
              if :: is_helping -> copy_chunks(SENDER_BUSY, ONE_FRONT, true) :: else fi
           fi
        fi
     od
  :: store(STAMP(0), FIRST_PIECE, PUBLISH);  // Sender::stream
     if
     :: store(STAMP(1), NEXT_PIECE, PUBLISH); slots = 2; first_was_sent = true
     :: adverts_usable_from = !planted(NO_BAR_AFTER_STREAM)  // Sender::withdraw_stream
     fi
  fi;
  state = 0; buffer = 0; copied = false; is_helping = false;

  if  // The application has its memory back.
  :: first_was_sent || setting(SAME_PROCESS) -> write(SOURCE(0), GARBAGE, "the send"); write(SOURCE(1), GARBAGE, "the send")
  :: else -> source_is_reused = true
  fi;

  take_advert(first_was_sent, false);  // Sender::send_front
  if
  :: won -> write(BUFFER(buffer, 0), SECOND, "a receive"); write(BUFFER(buffer, 1), SECOND, "a receive")  // Sender::push
  :: else
  fi;
  store(STAMP(slots), (won -> PUSHED : EAGER), PUBLISH);
  sender_is_done = true
}

// Receiver::start, in the other buffer, which the application has just used.
inline start_receive() {
  buffer = 1 - buffer;
  write(BUFFER(buffer, 0), (has_first_piece -> FIRST : GARBAGE), "a receive");
  write(BUFFER(buffer, 1), GARBAGE, "a receive");
  store(ADVERTISED_BUFFER(received), buffer, STORE_PLACE);
  store(ADVERT(received), 4 * generation + OPEN, OPEN_ADVERT)
}

// Receiver::deliver, and the application's look at the message.
inline deliver(message) {
  read(found, BUFFER(buffer, 0), "a receive");
  read(part, BUFFER(buffer, 1), "a receive");
  require(found == message && part == message, "a message is not whole");
  found = 0; part = 0; received++;
  if :: message == SECOND -> has_second = true :: else -> start_receive() fi
}

// Receiver::progress and Receiver::take_any. It leaves in `kind` and `state` what it is waiting on.
inline progress(short_turns) {
  load(kind, STAMP(consumed), TAKE_SLOT);
  if :: kind != 0 -> has_first_piece = (kind == FIRST_PIECE) :: else fi;
  if
  :: kind == OFFERED ->  // Receiver::take_offer
     copy_chunks(RECEIVER_BUSY, ONE_BACK, short_turns);
     load(state, OFFER, PHASE);
     is_between_turns = !is_finished(state) && !(state & WITHDRAWN) && (copied || is_between_turns);
     copied = false;
     if
     :: is_finished(state) -> state = 0; consumed++; deliver(FIRST)
     :: state & WITHDRAWN -> state = 0; consumed++
     :: else
     fi
  :: kind == FIRST_PIECE -> write(BUFFER(buffer, 0), FIRST, "a receive"); consumed++  // Receiver::take_piece
  :: kind == NEXT_PIECE -> write(BUFFER(buffer, 1), FIRST, "a receive"); consumed++; deliver(FIRST)
  :: kind == PUSHED || kind == EAGER ->
     if
     :: kind == EAGER -> write(BUFFER(buffer, 0), SECOND, "a receive"); write(BUFFER(buffer, 1), SECOND, "a receive")
     :: else
     fi;
     deliver(SECOND)
  :: else
  fi
}

// Receiver::cancel.
inline cancel() {
  number = received;
  if :: is_between_turns && !planted(CANCELS_BETWEEN_TURNS) -> progress(false) :: else fi;
  if
  :: number == received ->  // Receiver::retract
     found = 4 * generation + OPEN;
     compare_exchange(won, ADVERT(received), found, 0, RETRACT);
     found = 0;
     if
     :: won ->
        won = false;
        generation = generation + !planted(NO_GENERATION);
        write(BUFFER(buffer, 0), GARBAGE, "a receive");
        write(BUFFER(buffer, 1), GARBAGE, "a receive");
        start_receive()
     :: else
     fi
  :: else
  fi;
  number = 0
}

proctype receiver(byte cancels) {
  thread_state;
  byte consumed, received, generation, buffer, kind, state, part, found, number;
  bool won, copied, is_between_turns, has_first_piece, has_second;
  start_receive();
  do
  :: has_second -> break
  :: !has_second && cancels > 0 -> cancels--; cancel(); kind = 0; state = 0
  :: !has_second ->
     progress(true);
     if
     :: kind == 0 -> newest[STAMP(consumed)] != 0
     :: kind == OFFERED && consumed == 0 && !has_work(state) -> newest[OFFER] != state
     :: else
     fi;
     kind = 0; state = 0
  od;
  sender_is_done;
  require(received == 1 + first_was_sent, "the two sides disagree on whether a message went")
}

init { atomic { run sender(); run receiver(setting(CANCELS)) } }
