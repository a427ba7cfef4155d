// Loops and branches in the host function. Their values are all in memory, so scf carries none.
#include "dialects/graph/control.h"
#include "lib/passes/fusion/recurrence.h"

static MlirValue load_predicate(fr_builder *b, const fr_control *control) {
  MlirValue memory = fr_stored_as(control->predicate)->round.storage->flat;
  return fr_emit_load(b, memory, fr_const_index(b, 0), (MlirValue){0});
}

static bool emit_and_yield(fr_host *inside) {
  bool emitted = fr_emit_region(inside);
  fr_yield(&inside->body, FR_NO_VALUES);
  return emitted;
}

static bool emit_scan(fr_host *host, const fr_control *control) {
  MlirValue zero = fr_host_size(host, fr_size_of(0)), one = fr_host_size(host, fr_size_of(1));
  MlirValue length = fr_host_size(host, fr_scan_length(control->start->op));
  fr_recurrence whole = {.control = control};
  if (host->plan->fuse && fr_list_stages(host->plan, &whole) &&
      fr_split_into_rows(host->plan, &whole)) {
    if (control->regions[0].checks.count) {
      fr_branch runs = fr_if(&host->body, fr_cmpi(&host->body, FR_SGT, length, zero));
      fr_host body = fr_enter_region(host, &control->regions[0], runs.then);
      fr_emit_only_checks(&body);
      fr_yield(&body.body, FR_NO_VALUES);
    }
    return fr_emit_recurrence(host, &whole);
  }
  fr_loop loop = fr_for(&host->body, zero, length, one, FR_NO_VALUES);
  fr_host body = fr_enter_region(host, &control->regions[0], loop.body);
  fr_define_step(&body, control->step, loop.index);
  return emit_and_yield(&body);
}

static bool emit_while(fr_host *host, const fr_control *control) {
  MlirOperation loop = fr_create(&host->body, "scf.while", (fr_op_spec){.regions = 2});
  fr_host condition = fr_enter_region(host, &control->regions[0],
                                      fr_builder_in_new_block(&host->body, loop, 0, FR_NO_TYPES));
  if (!fr_emit_region(&condition))
    return false;
  MlirValue holds = load_predicate(&condition.body, control);
  fr_create(&condition.body, "scf.condition", (fr_op_spec){.operands = FR_VALUES(holds)});
  fr_host body = fr_enter_region(host, &control->regions[1],
                                 fr_builder_in_new_block(&host->body, loop, 1, FR_NO_TYPES));
  return emit_and_yield(&body);
}

static bool emit_cond(fr_host *host, const fr_control *control) {
  fr_branch branch = fr_if_else(&host->body, load_predicate(&host->body, control), FR_NO_TYPES);
  fr_host then = fr_enter_region(host, &control->regions[0], branch.then);
  fr_host otherwise = fr_enter_region(host, &control->regions[1], branch.otherwise);
  return emit_and_yield(&then) && emit_and_yield(&otherwise);
}

bool fr_emit_control(fr_host *host, const fr_control *control) {
  MlirOperation op = control->start->op;
  if (fr_op_is(op, "graph.scan"))
    return emit_scan(host, control);
  return fr_op_is(op, "graph.while") ? emit_while(host, control) : emit_cond(host, control);
}
