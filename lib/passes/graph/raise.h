// Rewriting the elementwise loops of a graph.custom as graph ops. Each number of a loop becomes a
// tensor that broadcasts to the loop's sizes. Whatever has no such form makes the attempt fail.
#ifndef FERRULE_PASSES_GRAPH_RAISE_H
#define FERRULE_PASSES_GRAPH_RAISE_H

#include "dialects/graph/inference.h"
#include "dialects/kernel/language.h"
#include "lib/passes/graph/custom.h"

typedef struct fr_raised_buffer {
  fr_shape shape;
  MlirValue contents; // null until it is written
} fr_raised_buffer;

typedef struct fr_raised_number {
  MlirValue tensor;
  // If `offset` is known, it is an index that equals this plus, unless that is null, the counter.
  fr_size offset;
  MlirValue counter;
} fr_raised_number;

typedef struct fr_raiser {
  fr_arena *arena;
  fr_builder b;
  fr_device_ref device;
  fr_map values; // to an fr_raised_buffer or an fr_raised_number
  fr_shape space;
  bool is_flat;   // the loop has one counter for all the axes of `space`
  MlirValue mask; // the positions that are in the current branch; null: all
  bool failed;
} fr_raiser;

// raise.c. Once the attempt has failed, these build nothing and give null values.
MlirValue fr_raise_op(fr_raiser *r, const char *name, fr_graph_spec spec);
// Of `sizes`, the dtype and the device are ignored. `name` is reshape or broadcast.
MlirValue fr_raise_view(fr_raiser *r, const char *name, MlirValue x, const fr_shape *sizes);
MlirValue fr_raise_cast(fr_raiser *r, MlirValue x, fr_dtype dtype);
const fr_raised_number *fr_raised(fr_raiser *r, MlirValue number);

// raise_accesses.c
// The attributes of a slice whose steps are 1.
fr_attrs fr_unit_slice(fr_raiser *r, const fr_size *starts, size_t rank);
MlirValue fr_raise_load(fr_raiser *r, MlirOperation op, const fr_access *access);
void fr_raise_store(fr_raiser *r, MlirOperation op, const fr_access *access);

#endif
