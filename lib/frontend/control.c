// Loops and branches. An op is made when its last region ends; until then its blocks are in none.
#include "dialects/graph/control.h"
#include "lib/frontend/graph_state.h"

// Passes recurse into regions.
enum { MAX_NESTING = 64 };

typedef enum stage { IN_SCAN, IN_CONDITION, IN_WHILE_BODY, IN_THEN, IN_OTHERWISE } stage;

struct fr_open_op {
  fr_open_op *outer;
  size_t depth;
  stage stage;
  MlirBlock around, blocks[2];
  MlirLocation loc;
  MlirValue *operands;
  size_t count, carries;
  int64_t *in_axes;
  bool reverse;
  fr_term *then; // its scalars wait for the dtypes of the other branch
  size_t then_count;
  fr_facts_mark start;
  // Where the open region began.
  size_t first_term;
  fr_facts_mark facts;
};

static fr_open_op *new_op(fr_graph *g, stage first, size_t operands) {
  fr_open_op *op = FR_NEW(&g->arena, fr_open_op, 1);
  *op = (fr_open_op){.outer = g->open,
                     .depth = g->open ? g->open->depth + 1 : 1,
                     .stage = first,
                     .around = g->builder.block,
                     .loc = g->builder.loc,
                     .start = fr_facts_enter(&g->facts),
                     .operands = FR_NEW(&g->arena, MlirValue, operands),
                     .count = operands};
  if (op->depth > MAX_NESTING)
    fr_call_fail(g, FR_CODE_ARGUMENT, "loops and branches nest at most %d deep", MAX_NESTING);
  return op;
}

// Ends the call first: what it has checked holds around the region too. A branch has no
// `arguments`.
static fr_status enter_region(fr_graph *g, fr_open_op *op, size_t index, fr_value *arguments) {
  FR_TRY(fr_call_end(g));
  g->open = op;
  op->first_term = g->terms.count;
  op->facts = fr_facts_enter(&g->facts);
  g->builder.block = op->blocks[index] = mlirBlockCreate(0, NULL, NULL);
  for (size_t i = 0; arguments && i < op->count; i++) {
    fr_shape shape = fr_shape_of(op->operands[i]);
    if (i >= op->carries)
      shape = fr_without_axis(shape, (size_t)op->in_axes[i - op->carries]);
    MlirType type = fr_shape_type(g->context, &shape);
    arguments[i] =
        fr_new_handle(g, fr_term_for(mlirBlockAddArgument(g->builder.block, type, op->loc)));
  }
  return FR_OK;
}

static bool is_local(const fr_graph *g, const fr_term *term) {
  if (!term->value.ptr)
    return fr_facts_is_newer(&g->facts, g->open->facts, term->symbolic);
  MlirOperation definer = fr_definer(term->value);
  MlirBlock block =
      definer.ptr ? mlirOperationGetBlock(definer) : mlirBlockArgumentGetOwner(term->value);
  return block.ptr == g->builder.block.ptr;
}

static void leave_region(fr_graph *g) {
  fr_open_op *op = g->open;
  for (size_t i = op->first_term; i < g->terms.count; i++)
    g->terms.items[i].is_gone = g->terms.items[i].is_gone || is_local(g, &g->terms.items[i]);
  fr_facts_leave(&g->facts, op->facts);
  g->builder.block = op->around;
}

// NULL, with a failure, unless the innermost open op is at `wanted`.
static fr_open_op *resume(fr_graph *g, const char *name, stage wanted) {
  static const char *const regions[] = {"the body of a scan", "the condition of a while",
                                        "the body of a while", "the first branch of a cond",
                                        "the second branch of a cond"};
  if (fr_call_begin(g, name) && (!g->open || g->open->stage != wanted))
    fr_call_fail(g, FR_CODE_ARGUMENT, "%s is not being built", regions[wanted]);
  return g->error ? NULL : g->open;
}

// The call has succeeded, and `results` has a place for each.
static fr_status close_op(fr_graph *g, MlirOperation made, fr_value *results) {
  mlirOperationSetLocation(made, g->open->loc);
  g->open = g->open->outer;
  for (size_t i = 0; i < fr_result_count(made); i++)
    results[i] = fr_new_handle(g, fr_term_for(fr_result(made, i)));
  return FR_OK;
}

// Fails if a size of `value` has no meaning outside the open region.
static void check_outer_sizes(fr_graph *g, MlirValue value, size_t index) {
  fr_shape shape = fr_shape_or_scalar(value);
  for (size_t axis = 0; axis < shape.rank; axis++)
    if (fr_facts_is_newer(&g->facts, g->open->facts, shape.sizes[axis]))
      fr_call_fail(g, FR_CODE_SHAPE,
                   "result %zu is %s, with a size that depends on data inside the region", index,
                   fr_shape_text(g->context, &shape));
}

// A scalar takes the dtype and device of `like`, unless that dtype is of a lower kind.
static MlirValue convert_beside(fr_graph *g, fr_term term, fr_term like) {
  const fr_term both[] = {like, term};
  fr_dtype dtype = term.weak && !like.weak ? fr_common_dtype(both, 2) : fr_default_dtype(&term);
  if (term.weak && like.weak)
    dtype = fr_default_dtype(&(fr_term){.dtype = fr_common_dtype(both, 2), .weak = true});
  return fr_convert(g, term, dtype, fr_common_device(both, 2));
}

static MlirValue *read_carries(fr_graph *g, const fr_value *values, size_t count) {
  fr_open_op *op = g->open;
  MlirValue *next = FR_NEW(&g->arena, MlirValue, count);
  if (op->stage == IN_SCAN ? count < op->carries : count != op->carries)
    fr_call_fail(g, FR_CODE_ARGUMENT, "the loop has %zu carries, but its body gives %zu values",
                 op->carries, count);
  fr_check_list(g, values, count);
  for (size_t i = 0; !g->error && i < op->carries; i++) {
    next[i] = convert_beside(g, fr_read_term(g, values[i]), fr_term_for(op->operands[i]));
    fr_shape after = fr_shape_or_scalar(next[i]), before = fr_shape_of(op->operands[i]);
    fr_inference inf = fr_checker(g);
    if (!g->error)
      fr_adopt(g, &inf, fr_require_carry(&inf, i, &after, &before));
  }
  return next;
}

static fr_status yield_and_leave(fr_graph *g, fr_values values) {
  FR_TRY(fr_call_end(g));
  fr_build_yield(&g->builder, values);
  leave_region(g);
  return FR_OK;
}

fr_status fr_graph_begin_scan(fr_graph *g, const fr_value *initial, size_t carries,
                              const fr_value *sequences, const int64_t *axes, size_t count,
                              bool reverse, fr_value *arguments) {
  fr_call_begin(g, "scan");
  if (!count)
    fr_call_fail(g, FR_CODE_ARGUMENT, "needs at least one sequence");
  if (g->error || !fr_check_list(g, initial, carries) || !fr_check_list(g, sequences, count))
    return fr_call_end(g);
  fr_open_op *op = new_op(g, IN_SCAN, carries + count);
  op->carries = carries;
  op->reverse = reverse;
  op->in_axes = FR_NEW(&g->arena, int64_t, count);
  fr_size *lengths = FR_NEW(&g->arena, fr_size, count);
  for (size_t i = 0; i < count; i++) {
    op->operands[carries + i] = fr_read_tensor(g, sequences[i]);
    fr_shape shape = fr_shape_or_scalar(op->operands[carries + i]);
    op->in_axes[i] = (int64_t)fr_read_axis(g, axes ? axes[i] : 0, shape.rank);
    lengths[i] = shape.sizes[op->in_axes[i]];
  }
  for (size_t i = 0; i < carries; i++) {
    fr_term term = fr_read_term(g, initial[i]);
    op->operands[i] = fr_convert(g, term, fr_default_dtype(&term),
                                 fr_shape_or_scalar(op->operands[carries]).device);
  }
  fr_inference inf = fr_checker(g);
  if (!g->error)
    fr_adopt(g, &inf, fr_require_one_length(&inf, lengths, count));
  return enter_region(g, op, 0, arguments);
}

fr_status fr_graph_end_scan(fr_graph *g, const fr_value *values, size_t count, const int64_t *axes,
                            fr_value *results) {
  fr_open_op *op = resume(g, "scan", IN_SCAN);
  if (!op)
    return fr_call_end(g);
  MlirValue *yielded = read_carries(g, values, count);
  int64_t *out_axes = FR_NEW(&g->arena, int64_t, count);
  fr_shape first = fr_shape_of(op->operands[op->carries]);
  for (size_t i = op->carries; !g->error && i < count; i++) {
    fr_term term = fr_read_term(g, values[i]);
    yielded[i] = fr_convert(g, term, fr_default_dtype(&term), first.device);
    check_outer_sizes(g, yielded[i], i);
    fr_shape step = fr_shape_or_scalar(yielded[i]);
    size_t axis = fr_read_axis(g, axes ? axes[i - op->carries] : 0, step.rank + 1);
    out_axes[i - op->carries] = (int64_t)axis;
    if (!fr_check_rank(g, step.rank + 1))
      break;
    fr_shape stacked = fr_with_axis(step, axis, first.sizes[op->in_axes[0]]);
    const char *problem = fr_shape_problem(g->context, &stacked);
    if (problem)
      fr_call_fail(g, FR_CODE_SHAPE, "%s", problem);
  }
  FR_TRY(yield_and_leave(g, (fr_values){yielded, count}));
  fr_scan_spec spec = {
      {op->operands, op->count}, op->carries, op->in_axes, out_axes, op->reverse, op->blocks[0]};
  return close_op(g, fr_build_scan(&g->builder, &spec), results);
}

fr_status fr_graph_begin_while(fr_graph *g, const fr_value *initial, size_t count,
                               fr_value *arguments) {
  if (!fr_call_begin(g, "while") || !fr_check_list(g, initial, count))
    return fr_call_end(g);
  fr_open_op *op = new_op(g, IN_CONDITION, count);
  op->carries = count;
  fr_term *terms = FR_NEW(&g->arena, fr_term, count);
  for (size_t i = 0; i < count; i++)
    terms[i] = fr_read_term(g, initial[i]);
  fr_device_ref device = fr_common_device(terms, count);
  for (size_t i = 0; i < count; i++)
    op->operands[i] = fr_convert(g, terms[i], fr_default_dtype(&terms[i]), device);
  return enter_region(g, op, 0, arguments);
}

static MlirValue read_predicate(fr_graph *g, fr_value handle) {
  MlirValue predicate = fr_read_tensor(g, handle);
  fr_shape shape = fr_shape_or_scalar(predicate);
  fr_inference inf = fr_checker(g);
  if (!g->error)
    fr_adopt(g, &inf, fr_require_predicate(&inf, &shape));
  return predicate;
}

fr_status fr_graph_begin_while_body(fr_graph *g, fr_value predicate, fr_value *arguments) {
  fr_open_op *op = resume(g, "while", IN_CONDITION);
  if (!op)
    return fr_call_end(g);
  FR_TRY(yield_and_leave(g, FR_VALUES(read_predicate(g, predicate))));
  op->stage = IN_WHILE_BODY;
  return enter_region(g, op, 1, arguments);
}

fr_status fr_graph_end_while(fr_graph *g, const fr_value *values, size_t count, fr_value *results) {
  fr_open_op *op = resume(g, "while", IN_WHILE_BODY);
  if (!op)
    return fr_call_end(g);
  FR_TRY(yield_and_leave(g, (fr_values){read_carries(g, values, count), count}));
  fr_values initial = {op->operands, op->count};
  return close_op(g, fr_build_while(&g->builder, initial, op->blocks[0], op->blocks[1]), results);
}

fr_status fr_graph_begin_cond(fr_graph *g, fr_value predicate) {
  fr_call_begin(g, "cond");
  fr_open_op *op = new_op(g, IN_THEN, 1);
  op->operands[0] = read_predicate(g, predicate);
  return enter_region(g, op, 0, NULL);
}

fr_status fr_graph_begin_otherwise(fr_graph *g, const fr_value *values, size_t count) {
  fr_open_op *op = resume(g, "cond", IN_THEN);
  if (!op || !fr_check_list(g, values, count))
    return fr_call_end(g);
  op->then = FR_NEW(&g->arena, fr_term, count);
  op->then_count = count;
  for (size_t i = 0; i < count; i++) {
    op->then[i] = fr_read_term(g, values[i]);
    check_outer_sizes(g, op->then[i].value, i);
  }
  FR_TRY(fr_call_end(g));
  leave_region(g);
  op->stage = IN_OTHERWISE;
  return enter_region(g, op, 1, NULL);
}

fr_status fr_graph_end_cond(fr_graph *g, const fr_value *values, size_t count, fr_value *results) {
  fr_open_op *op = resume(g, "cond", IN_OTHERWISE);
  if (!op || !fr_check_list(g, values, count))
    return fr_call_end(g);
  if (count != op->then_count)
    fr_call_fail(g, FR_CODE_ARGUMENT, "one branch gives %zu values, but the other %zu",
                 op->then_count, count);
  MlirValue *then = FR_NEW(&g->arena, MlirValue, count);
  MlirValue *otherwise = FR_NEW(&g->arena, MlirValue, count);
  for (size_t i = 0; !g->error && i < count; i++) {
    fr_term term = fr_read_term(g, values[i]);
    g->builder.block = op->blocks[0];
    then[i] = convert_beside(g, op->then[i], term);
    g->builder.block = op->blocks[1];
    otherwise[i] = convert_beside(g, term, op->then[i]);
    fr_shape first = fr_shape_or_scalar(then[i]), second = fr_shape_or_scalar(otherwise[i]);
    fr_inference inf = fr_checker(g);
    if (!g->error)
      fr_adopt(g, &inf, fr_require_branch(&inf, i, &second, &first));
  }
  FR_TRY(yield_and_leave(g, (fr_values){otherwise, count}));
  fr_builder first = fr_builder_at_end(op->blocks[0], g->builder.loc);
  fr_build_yield(&first, (fr_values){then, count});
  return close_op(g, fr_build_cond(&g->builder, op->operands[0], op->blocks[0], op->blocks[1]),
                  results);
}

size_t fr_graph_carry_count(const fr_graph *g) { return g->open ? g->open->carries : 0; }

void fr_graph_cancel(fr_graph *g) {
  fr_open_op *op = g->open;
  if (!op)
    return;
  leave_region(g);
  fr_facts_release_names(&g->facts, op->start);
  for (size_t i = 0; i < FR_COUNT(op->blocks) && op->blocks[i].ptr; i++)
    mlirBlockDestroy(op->blocks[i]);
  g->open = op->outer;
}
