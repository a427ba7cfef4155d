// The walk that gives every integer its range, through loops, branches, checks and launches.
#include "lib/passes/widths/ranges.h"

fr_analysis fr_begin_analysis(fr_arena *arena, MlirOperation module) {
  return (fr_analysis){.arena = arena,
                       .context = mlirOperationGetContext(module),
                       .calls = fr_find_calls(arena, module)};
}

static bool is_integer(MlirValue value) { return fr_width_of(fr_type(value)).ptr; }

static void define(fr_analysis *a, MlirValue value, const fr_ranges *ranges) {
  fr_map_put(a->arena, &a->values, value.ptr, ranges);
}

const fr_op_facts *fr_facts_at(const fr_analysis *a, MlirOperation op) {
  return fr_map_get(&a->ops, op.ptr);
}

fr_range fr_operand_range(const fr_analysis *a, MlirOperation op, size_t index) {
  return fr_overall_range(fr_type(fr_operand(op, index)), fr_facts_at(a, op)->operands[index]);
}

fr_range fr_defined_range(fr_analysis *a, MlirValue value) {
  if (fr_op_is(fr_definer(value), "kernel.rebind"))
    return fr_operand_range(a, fr_definer(value), 0);
  return fr_overall_range(fr_type(value), fr_current_ranges(a, value));
}

static void walk_block(fr_analysis *a, MlirBlock block);

static const fr_ranges *yielded(const fr_analysis *a, MlirBlock block, size_t index) {
  return fr_facts_at(a, mlirBlockGetTerminator(block))->operands[index];
}

static void walk_if(fr_analysis *a, MlirOperation op) {
  for (size_t arm = 0; arm < 2 && fr_body(op, arm).ptr; arm++) {
    fr_checkpoint before = fr_checkpoint_of(a);
    fr_assume(a, fr_operand(op, 0), arm == 0);
    walk_block(a, fr_body(op, arm));
    fr_forget_since(a, before);
  }
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (is_integer(fr_result(op, i)))
      define(a, fr_result(op, i),
             fr_join_ranges(a, yielded(a, fr_body(op, 0), i), yielded(a, fr_body(op, 1), i)));
}

// Each side of `assumed` that `next` passes moves to the end of `any`, or beyond. Says whether
// there was one.
static bool widen(fr_range *assumed, fr_range next, fr_range any) {
  fr_range before = *assumed;
  if (next.least < assumed->least)
    assumed->least = next.least < any.least ? -FR_BEYOND : any.least;
  if (next.most > assumed->most)
    assumed->most = next.most > any.most ? FR_BEYOND : any.most;
  if (!fr_size_proven_le(next.above, assumed->above))
    assumed->above = FR_SIZE_UNKNOWN;
  if (!fr_size_proven_le(next.below, assumed->below))
    assumed->below = FR_SIZE_UNKNOWN;
  return before.least != assumed->least || before.most != assumed->most ||
         !fr_size_same(before.above, assumed->above) || !fr_size_same(before.below, assumed->below);
}

// After one round that joins what the body yields, any range that still grows is given up.
static bool carry_again(fr_analysis *a, MlirOperation loop, size_t index, int round) {
  MlirBlock body = fr_body(loop, 0);
  MlirValue carried = fr_argument(body, index + 1);
  const fr_ranges *assumed = fr_map_get(&a->values, carried.ptr), *next = yielded(a, body, index);
  fr_ranges *wider = fr_new_ranges(a, assumed->count);
  bool changed = false;
  for (size_t i = 0; i < assumed->count; i++) {
    wider->parts[i] = assumed->parts[i];
    changed |=
        widen(&wider->parts[i], next->parts[i], fr_range_of_width(fr_width_of(fr_type(carried))));
  }
  const fr_ranges *ranges = changed && !round ? fr_join_ranges(a, assumed, next) : wider;
  define(a, carried, ranges);
  define(a, fr_result(loop, index), ranges);
  return changed;
}

static void walk_for(fr_analysis *a, MlirOperation op, fr_op_facts *facts) {
  MlirBlock body = fr_body(op, 0);
  fr_range first = facts->operands[0]->parts[0], end = facts->operands[1]->parts[0];
  fr_range counter = fr_range_of_width(mlirIndexTypeGet(a->context));
  if (!fr_get_attr(op, "unsignedCmp").ptr || (first.least >= 0 && end.least >= 0))
    counter = fr_range_below(fr_range_above(counter, first, false), end, true);
  define(a, fr_argument(body, 0), fr_one_range(a, counter));
  facts->increment = fr_range_add(counter, facts->operands[2]->parts[0]);
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (is_integer(fr_result(op, i)))
      define(a, fr_argument(body, i + 1), facts->operands[i + 3]);

  bool changed = true;
  for (int round = 0; changed; round++) {
    walk_block(a, body);
    changed = false;
    for (size_t i = 0; i < fr_result_count(op); i++)
      changed |= is_integer(fr_result(op, i)) && carry_again(a, op, i, round);
  }
}

static void walk_regions(fr_analysis *a, MlirOperation op) {
  for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(op); r++)
    for (MlirBlock block = fr_body(op, r); block.ptr; block = mlirBlockGetNextInRegion(block))
      walk_block(a, block);
}

static void walk_op(fr_analysis *a, MlirOperation op) {
  fr_op_facts *facts = FR_NEW(a->arena, fr_op_facts, 1);
  facts->operands = FR_NEW(a->arena, const fr_ranges *, fr_operand_count(op));
  facts->guards = a->guards;
  fr_map_put(a->arena, &a->ops, op.ptr, facts);
  fr_checkpoint before = fr_checkpoint_of(a);
  fr_access access;
  if (fr_match_access(op, &access) && access.mask.ptr && access.offset.ptr &&
      mlirTypeIsAVector(fr_type(access.mask)) == mlirTypeIsAVector(fr_type(access.offset))) {
    fr_assume(a, access.mask, true);
    facts->accessed = fr_current_ranges(a, access.offset);
    fr_forget_since(a, before);
  }
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (is_integer(fr_operand(op, i)))
      facts->operands[i] = fr_current_ranges(a, fr_operand(op, i));

  if (fr_op_is(op, "kernel.check")) {
    fr_assume(a, fr_operand(op, 0), true);
  } else if (fr_op_is(op, "scf.if")) {
    walk_if(a, op);
  } else if (fr_op_is(op, "scf.for")) {
    walk_for(a, op, facts);
  } else if (mlirOperationGetNumRegions(op)) {
    fr_range natural = fr_range_between(0, INT64_MAX);
    for (size_t i = 0; fr_is_kernel_loop(op) && i < fr_argument_count(fr_body(op, 0)); i++)
      define(a, fr_argument(fr_body(op, 0), i),
             fr_one_range(a, fr_range_below(natural, facts->operands[i]->parts[0], true)));
    walk_regions(a, op);
  } else if (fr_result_count(op) == 1 && is_integer(fr_result(op, 0)) &&
             !fr_op_is(op, "kernel.rebind")) {
    define(a, fr_result(op, 0), fr_result_ranges(a, op));
  }
}

// What a check says holds to the end of its block.
static void walk_block(fr_analysis *a, MlirBlock block) {
  fr_checkpoint before = fr_checkpoint_of(a);
  FR_FOR_EACH_OP(op, block) { walk_op(a, op); }
  fr_forget_since(a, before);
}

// What all the callers pass; NULL if there may be others, or if one is still being analysed.
static const fr_ranges *passed_ranges(fr_analysis *a, const fr_callee *function, size_t parameter) {
  const fr_ranges *joined = NULL;
  for (size_t s = 0; !fr_is_host_function(function->op) && s < function->sites.count; s++) {
    const fr_op_facts *facts = fr_facts_at(a, function->sites.items[s]);
    if (!facts)
      return NULL;
    fr_ranges *numbers = fr_new_ranges(a, facts->operands[parameter]->count);
    for (size_t i = 0; i < numbers->count; i++)
      numbers->parts[i] = fr_range_between(facts->operands[parameter]->parts[i].least,
                                           facts->operands[parameter]->parts[i].most);
    joined = fr_join_ranges(a, joined, numbers);
  }
  return joined;
}

static void define_parameter(fr_analysis *a, const fr_callee *function, size_t number) {
  MlirValue parameter = fr_argument(fr_body(function->op, 0), number);
  const fr_ranges *given = passed_ranges(a, function, number);
  bool has_symbols = given && fr_op_is(function->op, "kernel.func");
  given = given ? given : fr_any_of_type(a, fr_type(parameter));
  fr_ranges *ranges = fr_new_ranges(a, given->count);
  for (size_t i = 0; i < given->count; i++) {
    fr_range *range = &ranges->parts[i];
    *range = given->parts[i];
    if (!has_symbols || range->least == range->most)
      continue;
    const char *name = fr_format(a->context, "p%zu_%zu", number, i);
    fr_map_put(a->arena, &a->parameters, name,
               fr_arena_copy(a->arena, &(fr_parameter){number, i}, sizeof(fr_parameter)));
    range->above = range->most > 0 ? fr_size_symbol(a->context, name) : fr_size_of(0);
    range->below = range->least < 0 ? fr_size_symbol(a->context, name) : fr_size_of(0);
  }
  define(a, parameter, ranges);
}

void fr_analyse(fr_analysis *a, const fr_callee *function) {
  MlirBlock body = fr_body(function->op, 0);
  if (!body.ptr || fr_map_get(&a->analysed, function))
    return;
  fr_map_put(a->arena, &a->analysed, function, function);
  for (size_t s = 0; s < function->sites.count; s++) {
    const fr_callee *caller = fr_function_around(&a->calls, function->sites.items[s]);
    if (caller)
      fr_analyse(a, caller);
  }
  for (size_t i = 0; i < fr_argument_count(body); i++)
    if (is_integer(fr_argument(body, i)))
      define_parameter(a, function, i);
  walk_regions(a, function->op);
}

const fr_callee *fr_function_around(const fr_call_graph *graph, MlirOperation op) {
  while (op.ptr && !fr_op_is(op, "kernel.func") && !fr_op_is(op, "func.func"))
    op = mlirOperationGetParentOperation(op);
  const fr_callee *function = op.ptr ? fr_map_get(&graph->by_name, fr_symbol_name(op)) : NULL;
  return function && function->op.ptr == op.ptr ? function : NULL;
}
