// Loops and branches: their rows and their rules.
//
// What a region requires of the sizes that it yields is checked inside it, and only if it runs.
// So an op's own rule refutes such requirements, but leaves none open.
#include "dialects/graph/control.h"
#include "dialects/graph/ops.h"

#include <inttypes.h>

bool fr_require_one_length(fr_inference *inf, const fr_size *lengths, size_t count) {
  for (size_t i = 1; i < count; i++) {
    fr_size first = lengths[0];
    if (!fr_require_equal(inf, &first, lengths[i],
                          "the first sequence has length {0}, but sequence %zu has length {1}", i))
      return false;
  }
  return true;
}

bool fr_require_predicate(fr_inference *inf, const fr_shape *predicate) {
  return (predicate->dtype == FR_BOOL && !predicate->rank) ||
         fr_reject(inf, predicate->rank ? FR_CODE_SHAPE : FR_CODE_DTYPE,
                   "the predicate must be a bool of rank 0, not %s",
                   fr_shape_text(inf->context, predicate));
}

// How messages tell two values apart that must have one type.
typedef struct pairing {
  const char *noun, *first, *second;
} pairing;

static bool require_pair(fr_inference *inf, pairing words, size_t index, const fr_shape *first,
                         const fr_shape *second) {
  MlirContext context = inf->context;
  if (first->dtype != second->dtype || first->rank != second->rank)
    return fr_reject(inf, first->rank != second->rank ? FR_CODE_SHAPE : FR_CODE_DTYPE,
                     "%s %zu is %s %s, but %s %s", words.noun, index, fr_shape_text(context, first),
                     words.first, fr_shape_text(context, second), words.second);
  if (!fr_same_device(first->device, second->device))
    return fr_reject(inf, FR_CODE_DEVICE, "%s %zu is on %s %s, but on %s %s", words.noun, index,
                     fr_device_text(context, first->device), words.first,
                     fr_device_text(context, second->device), words.second);
  for (size_t axis = 0; axis < first->rank; axis++) {
    fr_size size = first->sizes[axis];
    if (!fr_require_equal(inf, &size, second->sizes[axis],
                          "axis %zu of %s %zu has size {0} %s, but {1} %s", axis, words.noun, index,
                          words.first, words.second))
      return false;
  }
  return true;
}

bool fr_require_carry(fr_inference *inf, size_t index, const fr_shape *next,
                      const fr_shape *first) {
  return require_pair(inf, (pairing){"carry", "before a step", "after it"}, index, first, next);
}

bool fr_require_branch(fr_inference *inf, size_t index, const fr_shape *otherwise,
                       const fr_shape *then) {
  return require_pair(inf, (pairing){"result", "in one branch", "in the other"}, index, then,
                      otherwise);
}

// A declared size stands, as it does on a result.
static fr_shape completed(fr_shape declared, const fr_shape *inferred) {
  for (size_t axis = 0; declared.rank == inferred->rank && axis < declared.rank; axis++)
    if (!fr_size_is_known(declared.sizes[axis]))
      declared.sizes[axis] = inferred->sizes[axis];
  return declared;
}

static bool infer_arguments(fr_inference *inf, MlirOperation op, size_t region, bool retype) {
  MlirBlock block = fr_body(op, region);
  for (size_t i = 0; i < fr_argument_count(block); i++) {
    fr_shape given = fr_shape_of(fr_operand(op, i));
    if (i >= fr_carry_count(op))
      given = fr_without_axis(given, fr_sliced_axis(op, i));
    fr_shape argument = completed(fr_shape_of(fr_argument(block, i)), &given);
    if (!require_pair(inf, (pairing){"argument", "as it is given", "as it is declared"}, i, &given,
                      &argument))
      return false;
    if (retype)
      mlirValueSetType(fr_argument(block, i), fr_shape_type(inf->context, &argument));
  }
  return true;
}

bool fr_bind_region_arguments(fr_inference *inf, MlirOperation op, size_t index) {
  return infer_arguments(inf, op, index, true);
}

static fr_shape yielded(MlirOperation op, size_t region, size_t index) {
  return fr_shape_of(fr_operand(fr_yield_of(op, region), index));
}

static fr_shape branch_result(MlirOperation cond, size_t index) {
  fr_shape then = yielded(cond, 0, index);
  return completed(fr_shape_of(fr_result(cond, index)), &then);
}

bool fr_require_yield(fr_inference *inf, MlirOperation op, size_t index) {
  bool is_cond = fr_op_is(op, "graph.cond");
  if (!is_cond && index != fr_step_region(op)) {
    fr_shape predicate = yielded(op, index, 0);
    return fr_require_predicate(inf, &predicate);
  }
  for (size_t i = 0; i < (is_cond ? fr_result_count(op) : fr_carry_count(op)); i++) {
    fr_shape value = yielded(op, index, i);
    fr_shape wanted =
        is_cond ? branch_result(op, i) : fr_shape_of(fr_argument(fr_body(op, index), i));
    bool valid = !is_cond ? fr_require_carry(inf, i, &value, &wanted)
                 : index
                     ? fr_require_branch(inf, i, &value, &wanted)
                     : require_pair(inf, (pairing){"result", "in a branch", "as it is declared"}, i,
                                    &value, &wanted);
    if (!valid)
      return false;
  }
  return true;
}

static bool check_region(fr_inference *inf, size_t index, size_t arguments, size_t yields) {
  MlirBlock block = fr_body(inf->op, index);
  MlirOperation yield = mlirBlockGetTerminator(block);
  if (mlirBlockGetNextInRegion(block).ptr || !fr_op_is(yield, "graph.yield"))
    return fr_reject(inf, FR_CODE_ARGUMENT,
                     "region %zu must be one block that ends with graph.yield", index);
  if (fr_argument_count(block) != arguments || fr_operand_count(yield) != yields)
    return fr_reject(inf, FR_CODE_ARGUMENT,
                     "region %zu must take %zu values and yield %zu, not take %zu and yield %zu",
                     index, arguments, yields, fr_argument_count(block), fr_operand_count(yield));
  for (size_t i = 0; i < arguments; i++) {
    const char *problem = fr_type_problem(fr_type(fr_argument(block, i)));
    if (problem)
      return fr_reject(inf, FR_CODE_SHAPE, "%s", problem);
  }
  for (size_t i = 0; i < yields; i++) {
    fr_shape value = yielded(inf->op, index, i);
    inf->exact &= fr_shape_is_known(&value);
  }
  fr_inference inside = {.context = inf->context};
  return (infer_arguments(&inside, inf->op, index, false) &&
          fr_require_yield(&inside, inf->op, index)) ||
         fr_reject(inf, inside.code, "%s", inside.problem);
}

static bool check_result_count(fr_inference *inf, size_t count) {
  return inf->out_count == count ||
         fr_reject(inf, FR_CODE_ARGUMENT, "needs %zu results, but has %zu", count, inf->out_count);
}

static void infer_carries(fr_inference *inf, size_t count) {
  MlirBlock step = fr_body(inf->op, fr_step_region(inf->op));
  for (size_t i = 0; i < count; i++)
    inf->out[i] = completed(fr_shape_of(fr_argument(step, i)), &inf->in[i]);
}

static bool check_axis(fr_inference *inf, const char *attribute, size_t index, size_t rank) {
  int64_t axis = fr_graph_int_at(inf->op, attribute, index);
  return (size_t)axis < rank ||
         fr_reject(inf, FR_CODE_SHAPE, "axis %" PRId64 " of '%s' is out of range for rank %zu",
                   axis, attribute, rank);
}

static bool infer_length(fr_inference *inf, size_t carries) {
  fr_arena arena = {0};
  fr_size *lengths = FR_NEW(&arena, fr_size, inf->in_count - carries);
  bool valid = true;
  for (size_t i = carries; valid && i < inf->in_count; i++) {
    valid = check_axis(inf, "in_axes", i - carries, inf->in[i].rank);
    lengths[i - carries] = inf->in[i].sizes[valid ? fr_sliced_axis(inf->op, i) : 0];
  }
  valid = valid && fr_require_one_length(inf, lengths, inf->in_count - carries);
  fr_arena_release(&arena);
  return valid;
}

static bool infer_scan(fr_inference *inf) {
  MlirOperation op = inf->op;
  size_t sequences = fr_graph_int_count(op, "in_axes");
  if (!sequences || sequences > inf->in_count)
    return fr_reject(inf, FR_CODE_ARGUMENT, "'in_axes' needs 1 to %zu entries, but has %zu",
                     inf->in_count, sequences);
  size_t carries = fr_carry_count(op), count = carries + fr_graph_int_count(op, "out_axes");
  if (!check_result_count(inf, count) || !infer_length(inf, carries) ||
      !check_region(inf, 0, inf->in_count, count))
    return false;
  infer_carries(inf, carries);
  for (size_t i = carries; i < count; i++) {
    fr_shape step = yielded(op, 0, i);
    if (step.rank == FR_MAX_RANK)
      return fr_reject(inf, FR_CODE_SHAPE, "result %zu has more than %d axes", i, FR_MAX_RANK);
    if (!check_axis(inf, "out_axes", i - carries, step.rank + 1))
      return false;
    inf->out[i] = fr_with_axis(step, fr_stacked_axis(op, i), fr_scan_length(op));
  }
  return true;
}

static bool infer_while(fr_inference *inf) {
  size_t count = inf->in_count;
  if (!check_result_count(inf, count) || !check_region(inf, 0, count, 1) ||
      !check_region(inf, 1, count, count))
    return false;
  infer_carries(inf, count);
  return true;
}

static bool infer_cond(fr_inference *inf) {
  if (!fr_require_predicate(inf, inf->in) || !check_region(inf, 0, 0, inf->out_count) ||
      !check_region(inf, 1, 0, inf->out_count))
    return false;
  for (size_t i = 0; i < inf->out_count; i++)
    inf->out[i] = branch_result(inf->op, i);
  return true;
}

static bool infer_yield(fr_inference *inf) {
  return fr_is_control(mlirOperationGetParentOperation(inf->op)) ||
         fr_reject(inf, FR_CODE_ARGUMENT, "must end a region of graph.scan, while or cond");
}

static const fr_op_def ops[] = {
    {.name = "scan",
     .summary = "Runs its body on each slice of some sequences, with carries; stacks the rest.",
     .operands = "initial_and_sequences...",
     .results = "final_and_stacked...",
     .regions = "body",
     .attributes = "in_axes: ints, out_axes: ints, reverse?: unit",
     .traits = FR_RECURSIVE,
     FR_GRAPH_RULE(infer_scan, .changes_device = true)},
    {.name = "while",
     .summary = "Replaces its carries by what its body makes of them, while a condition holds.",
     .operands = "initial...",
     .results = "final...",
     .regions = "condition, body",
     .traits = FR_RECURSIVE,
     FR_GRAPH_RULE(infer_while, .changes_device = true)},
    {.name = "cond",
     .summary = "Runs one of two regions.",
     .operands = "predicate",
     .results = "results...",
     .regions = "then, otherwise",
     .traits = FR_RECURSIVE,
     FR_GRAPH_RULE(infer_cond, .changes_device = true)},
    {.name = "yield",
     .summary = "Ends a region, with its values.",
     .operands = "values...",
     .traits = FR_PURE | FR_TERMINATOR,
     FR_GRAPH_RULE(infer_yield, .changes_device = true)},
};

const fr_op_table fr_control_ops = FR_OP_TABLE(ops);
