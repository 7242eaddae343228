// The classic tests of a memory model, for weak_memory.h itself. A to E are the orderings, in the order of the steps.
#include "weak_memory.pml"

#define X 0
#define Y 1
#define DATA 2

byte seen[3], ended;

#define outcome(condition) (ended == setting(THREADS) - 1); require(!(condition), "the weak outcome")

proctype first() {
  thread_state;
  if
  :: setting(MESSAGE_PASSING) || setting(RELEASE_SEQUENCE) -> store(X, 1, A); store(Y, 1, B)
  :: setting(STORE_BUFFERING) -> store(X, 1, A); load(seen[0], Y, B)
  :: setting(READ_COHERENCE) -> store(X, 1, A); store(X, 2, B)
  :: setting(CAUSALITY) -> store(X, 1, A)
  :: setting(TWO_UPDATES) -> update(seen[0], X, 1, A)
  :: setting(READ_THEN_REUSE) -> read(seen[0], DATA, "data"); store(Y, 1, A)
  fi;
  ended++
}

proctype second() {
  thread_state;
  if
  :: setting(MESSAGE_PASSING) -> load(seen[0], Y, C); load(seen[1], X, D); outcome(seen[0] == 1 && seen[1] == 0)
  :: setting(RELEASE_SEQUENCE) -> load(seen[0], Y, D); load(seen[1], X, E); outcome(seen[0] == 2 && seen[1] == 0)
  :: setting(STORE_BUFFERING) -> store(Y, 1, C); load(seen[1], X, D); outcome(seen[0] == 0 && seen[1] == 0)
  :: setting(READ_COHERENCE) -> load(seen[0], X, C); load(seen[1], X, D); outcome(seen[0] > seen[1])
  :: setting(CAUSALITY) -> load(seen[1], Y, D); load(seen[2], X, E); outcome(seen[0] && seen[1] && !seen[2])
  :: setting(TWO_UPDATES) -> update(seen[1], X, 1, B); outcome(seen[0] == seen[1])
  :: setting(READ_THEN_REUSE) -> load(seen[1], Y, B); if :: seen[1] -> write(DATA, 1, "data") :: else fi
  fi
}

proctype third() {
  thread_state;
  if
  :: setting(RELEASE_SEQUENCE) -> update(seen[2], Y, 2 * seen[2], C)
  :: setting(CAUSALITY) -> load(seen[0], X, B); store(Y, 1, C)
  fi;
  ended++
}

init { atomic { run first(); run second(); if :: setting(THREADS) == 3 -> run third() :: else fi } }
