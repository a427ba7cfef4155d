// Running the threads of one block on one CPU thread, in lockstep from barrier to barrier.
#ifndef FERRULE_TARGETS_CPU_LOCKSTEP_H
#define FERRULE_TARGETS_CPU_LOCKSTEP_H

#include "dialects/kernel/language.h"
#include "lib/ir/inspect.h"

// A loop over the threads, for ops that need no other thread.
typedef struct fr_stretch {
  MlirOperation loop;
  fr_builder b;
  MlirValue thread; // its number in the block
  fr_map values;
} fr_stretch;

typedef struct fr_lockstep {
  fr_arena *arena;
  MlirOperation blocks; // its extents and counters have the type `index`
  MlirValue thread_count;
  int64_t capacity; // the most threads that there may be
  fr_builder top;   // for the block's memory
  fr_builder b;     // for what the block does once

  fr_stretch *open; // or NULL
  MlirValue mask;   // an array that says which threads are here; null: all
  fr_map uniform;   // the values that are computed once for the block
  fr_map repeated;  // those that each stretch computes again
  fr_map made;      // for the others, the stretch that computes them
  fr_map homes; // and the array that keeps them, if another stretch needs them; also a shuffle's
  bool failed;
} fr_lockstep;

// stretches.c. An `original` is a value inside `blocks`, or one that it uses.
// The open one, or a new one.
fr_stretch *fr_open_stretch(fr_lockstep *l);
// Memory with a value of `type` for each thread, and a store to it and a load from it.
MlirValue fr_thread_array(fr_lockstep *l, MlirType type);
void fr_keep(fr_builder *b, MlirValue value, MlirValue array, MlirValue thread);
MlirValue fr_fetch(fr_builder *b, MlirType type, MlirValue array, MlirValue thread);
MlirValue fr_home_of(fr_lockstep *l, MlirValue original);
bool fr_is_uniform_in_block(const fr_lockstep *l, MlirValue original);
MlirValue fr_value_in_stretch(fr_lockstep *l, MlirValue original);
bool fr_only_computes(MlirOperation op);
// `op` holds no barrier and no shuffle.
void fr_emit_in_stretch(fr_lockstep *l, MlirOperation op);

// lockstep.c
// Emits the ops of `block`, which has no memory of its own. False after an error.
bool fr_run_in_lockstep(fr_lockstep *l, MlirBlock block);

#endif
