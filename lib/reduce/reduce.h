// Finding what is wrong with a compilation, which pass is guilty, and the least module that shows
// it.
#ifndef FERRULE_REDUCE_REDUCE_H
#define FERRULE_REDUCE_REDUCE_H

#include "ferrule/runtime.h"
#include "lib/compiler/hooks.h"

// Which passes of plugins the unoptimised pipeline keeps, because nothing compiles without them.
typedef enum fr_kept_plugins { FR_KEEP_NONE, FR_KEEP_LOWERINGS, FR_KEEP_ALL } fr_kept_plugins;

typedef struct fr_experiment {
  fr_compile_options compile;
  const char *passes; // those under suspicion; NULL for the standard pipeline
  bool runs;          // whether answers are compared
  fr_kept_plugins kept_plugins;
  unsigned timeout; // seconds for one trial

  uint64_t seed;
  int64_t size;               // of each symbol that `data` leaves open
  const fr_safetensors *data; // arguments and weights by name; may be NULL
  double tolerance;           // negative: that of each dtype
} fr_experiment;

typedef enum fr_outcome {
  FR_SOUND,
  FR_UNJUDGED, // the module is not valid, or there is no answer to compare with
  FR_CRASHES,
  FR_HANGS,
  FR_FAILS,
  FR_MISCOMPILES,
} fr_outcome;

typedef struct fr_verdict {
  fr_outcome outcome;
  size_t optimizations; // how many passes could have been left out
  size_t step;          // how many passes ran before `pass`
  char pass[4096];      // the guilty one; empty for code generation
  char message[1024];
} fr_verdict;

#define FR_ALL_OPTIMIZATIONS SIZE_MAX

// trial.c: each runs in a process of its own, since it may crash.

// Compiles with the first `enabled` optimisations, and compares with the first `trusted`.
// A miscompile is blamed on the last that was enabled; those before it must be known to be sound.
fr_verdict fr_try(const fr_experiment *e, MlirModule module, size_t trusted, size_t enabled);
// The module as the pass at `step` receives it, in the same context. Null on failure.
MlirModule fr_module_before(const fr_experiment *e, MlirModule module, size_t step);

// answers.c

// Every result and mutable argument of every entry point, on the CPU.
typedef struct fr_answer {
  const char *name;
  fr_tensor tensor;
} fr_answer;
typedef FR_ARRAY(fr_answer) fr_answers;

// For a process that is about to end: the buffers are never released.
fr_status fr_compute_answers(fr_arena *arena, const fr_experiment *e, fr_model *model,
                             fr_answers *out);
// NULL if they agree, else the first difference.
const char *fr_compare_answers(fr_arena *arena, const fr_experiment *e, const fr_answers *given,
                               const fr_answers *expected);

// edits.c

// One way to make a module smaller, at each of some number of places.
typedef struct fr_edit {
  size_t (*count)(fr_arena *arena, MlirOperation module);
  // Edits the places from `begin` up to `end`, and says whether anything changed. The result need
  // not verify.
  bool (*apply)(fr_arena *arena, MlirOperation module, size_t begin, size_t end);
} fr_edit;

extern const fr_edit fr_edits[]; // ends with a row without functions
// Without the functions themselves and their terminators.
size_t fr_count_ops(MlirOperation module);

// search.c

// What is wrong with `module`, and the first guilty pass. Settles e->kept_plugins.
fr_verdict fr_diagnose(fr_experiment *e, MlirModule module);
// Replaces *module by a smaller one with the same fault, and *verdict by its own. Where one pass
// shows the fault alone, that is its input, and e->passes is that pass, pointing into *verdict.
void fr_shrink(fr_experiment *e, MlirModule *module, fr_verdict *verdict);

#endif
