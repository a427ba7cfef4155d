// A model's weights at one moment, and the state that `init` made of them. A call holds a
// snapshot, so binding a weight neither waits for calls nor disturbs them.
#ifndef FERRULE_RUNTIME_SNAPSHOT_H
#define FERRULE_RUNTIME_SNAPSHOT_H

#include "lib/runtime/execution.h"
#include "lib/runtime/model.h"
#include "lib/runtime/overlap.h"

#include <stdatomic.h>

typedef struct fr_snapshot {
  atomic_size_t references;
  fr_allocations memory;
  size_t weight_count;
  void **weights; // NULL where unbound
  fr_buffer **buffers;
  fr_extent *extents;
  void **state;
  fr_buffer *state_buffer; // all that is on the host
  fr_buffer **gpu_state;   // for each piece; NULL where it is on the host
  size_t state_count;
  bool ready;          // `init` has run
  unsigned generation; // of the process in which it is running
} fr_snapshot;

// The bindings as they are, without state. The caller releases *out.
fr_status fr_snapshot_take(fr_model *model, fr_snapshot **out);
// With every weight bound and `init` run, by this thread or another. The caller releases *out,
// which is NULL for a model that has neither weights nor state.
fr_status fr_snapshot_prepare(fr_model *model, fr_execution *execution, fr_snapshot **out);
// Accepts NULL.
void fr_snapshot_release(fr_snapshot *snapshot);

// In one step, exchanges the bindings of weights from `first` on with those of `bindings` that
// have data. The caller releases the buffers that `bindings` then holds.
void fr_exchange_bindings(fr_model *model, size_t first, fr_binding *bindings, size_t count);
// The caller releases its buffer.
fr_binding fr_read_binding(fr_model *model, size_t weight);

#endif
