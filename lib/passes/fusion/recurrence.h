// A scan as one kernel: each row of its state goes through all the steps by itself.
#ifndef FERRULE_PASSES_FUSION_RECURRENCE_H
#define FERRULE_PASSES_FUSION_RECURRENCE_H

#include "lib/passes/fusion/emit.h"

// What would have been a kernel of its own. For each axis of rows it has a counter, or NULL if it
// does the same for every row.
typedef struct fr_stage {
  fr_group *group;
  fr_variable *rows[FR_MAX_RANK];
} fr_stage;

// A carry or a temporary, of which each row keeps its own part.
typedef struct fr_local {
  fr_storage *storage;
  fr_size strides[FR_MAX_RANK]; // of each axis of rows; unknown if every row has all of it
  int64_t count;                // of one row's elements
} fr_local;

typedef struct fr_recurrence {
  const fr_control *control;
  size_t rank;
  fr_size extents[FR_MAX_RANK];
  FR_ARRAY(fr_local *) locals;
  // Those that load the carries, then those of a step, then those that store the carries.
  FR_ARRAY(fr_stage) stages;
  size_t first_in_step, end_of_step;
} fr_recurrence;

// recurrence_stages.c
// False if the body has something that needs the host.
bool fr_list_stages(fr_plan *plan, fr_recurrence *r);
// NULL if that memory stays where it is.
fr_local *fr_local_of(const fr_recurrence *r, const fr_storage *storage);

// recurrence_rows.c
// False, having changed no group, unless the rows are small enough. Otherwise the stages lose
// their counters of rows, and their offsets in locals are those within a row.
bool fr_split_into_rows(fr_plan *plan, fr_recurrence *r);

// emit_recurrence.c
bool fr_emit_recurrence(fr_host *host, const fr_recurrence *r);

#endif
