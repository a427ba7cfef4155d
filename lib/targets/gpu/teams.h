// A team of threads runs one position of a parallel loop, which is called its row. Every member
// computes the row's own values, one of them stores, and they share the loops inside.
#ifndef FERRULE_TARGETS_GPU_TEAMS_H
#define FERRULE_TARGETS_GPU_TEAMS_H

#include "lib/targets/gpu/schedule.h"

#define FR_MOST_KEPT_STEPS 16

// Accesses of several shared loops to the same elements. One thread makes all those to an element.
typedef struct fr_revisit {
  fr_op_list accesses;
  bool is_kept; // in registers, for the first steps of each loop
  MlirOperation last_store;
} fr_revisit;

typedef struct fr_row_plan {
  const fr_gpu_loop *loop;
  fr_op_list shared_loops;
  bool is_straight;    // all rows run the same ops, once each, so several may share a block
  bool needs_barriers; // between the shared loops
  bool keeps_elements;
  fr_map revisits; // of each access that has one
} fr_row_plan;

typedef struct fr_team {
  const fr_row_plan *plan;
  // Neighbouring threads are in different teams, because it is the rows that lie side by side.
  bool is_across;
  int64_t block_threads;
  MlirValue size;      // a power of two; at least a warp unless it is a constant
  unsigned lanes;      // of the shared loops
  unsigned kept_steps; // of those that have kept elements
  fr_value_list *whole;

  MlirValue thread, member;
  MlirValue slot;        // which of the block's teams this is
  MlirValue exists;      // null if every team has a row
  MlirValue first, step; // the member's positions in a shared loop
  MlirBlock launch;
  fr_map memory, kept;
} fr_team;

// row_plans.c
// False unless threads can share the loops inside.
bool fr_plan_rows(const fr_gpu_loop *loop, fr_row_plan *plan);
bool fr_is_shared_loop(const fr_row_plan *plan, MlirOperation op);
bool fr_has_shared_loop(const fr_row_plan *plan, MlirOperation op);
// The counter of a shared loop that neighbouring members step.
size_t fr_shared_counter(const fr_row_plan *plan, MlirOperation loop);

// teams.c
// Makes `e` emit a row's ops for the team.
void fr_work_as_team(fr_emitter *e, fr_team *team);
// The emitter of what only the member with position `first` 0 does.
fr_emitter *fr_open_leader(fr_emitter *e, const fr_team *team, MlirValue first);
// The member's own part of a reduction. For a kernel.parallel it gives nothing.
fr_partial fr_emit_share(fr_emitter *e, fr_team *team, MlirOperation loop);

// exchanges.c
// The merged partials of all members, for each of them.
fr_partial fr_merge_team(fr_emitter *e, fr_team *team, MlirOperation reduce, fr_partial own);
// The sum of `value` over the members up to this one. *total is that over all.
MlirValue fr_scan_team(fr_emitter *e, fr_team *team, MlirValue value, MlirValue *total);
MlirValue fr_emit_sum(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_empty_sum(fr_builder *b, MlirType type);

// scans.c
typedef struct fr_scan_part {
  MlirValue number; // of the range that the team takes; null: it takes all
  int64_t count;
  MlirValue before; // the sum over the earlier ranges; null: only find this one's
} fr_scan_part;

// Gives the total of the first prefix sum.
MlirValue fr_emit_scan(fr_emitter *e, fr_team *team, MlirOperation ordered, fr_scan_part part);

// rows.c
typedef struct fr_row_launch {
  fr_team team;
  fr_box rows;
  MlirValue slots, block_count;
} fr_row_launch;

// Launches `parts` teams for each row. In the body, the row's counters are bound.
fr_launched fr_open_teams(fr_emitter *e, const fr_row_launch *launch, int64_t parts, fr_team *team);

// long_rows.c
bool fr_can_split_rows(const fr_row_plan *plan);
// A launch for each reduction, in which `parts` blocks share a row, and one for the rest.
void fr_emit_split_rows(fr_emitter *e, const fr_row_launch *launch, int64_t parts);

#endif
