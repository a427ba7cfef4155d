// Applying inside a scan what is done to its stacked outputs, where that leaves less to store.
//
// An output may be joined to other pieces first, as that of a peeled step. The ops are then
// applied to those pieces outside, and their results are joined.
#include "lib/passes/fusion/plan.h"
#include "lib/passes/loops/loops.h"

enum { MOST_OPS = 256 }; // how far after the scan consumers are sought

// A tensor whose positions from `start` along `axis` come from the steps of the scan.
typedef struct stacked {
  MlirValue value;
  size_t axis;
  fr_size start;
  size_t number; // 0 for the scan's own results; their consumers count from 1
  MlirValue slice;
} stacked;

typedef struct search {
  fr_arena *arena;
  MlirOperation scan;
  fr_map by_value;
  FR_ARRAY(stacked *) found;
  fr_map dependent;       // the ops that need the scan's results, and the scan
  fr_op_list independent; // the other ops after the scan
} search;

static stacked *find(const search *s, MlirValue value) {
  return fr_map_get(&s->by_value, value.ptr);
}

static void add(search *s, stacked entry) {
  stacked *kept = fr_arena_copy(s->arena, &entry, sizeof entry);
  fr_map_put(s->arena, &s->by_value, entry.value.ptr, kept);
  FR_PUSH(s->arena, s->found, kept);
}

static bool is_dependent(const search *s, MlirValue value) {
  return fr_definer(value).ptr && fr_map_get(&s->dependent, fr_definer(value).ptr);
}

static bool is_joined_along(MlirOperation op, size_t axis) {
  return fr_op_is(op, "graph.concat") && (size_t)fr_get_int(op, "axis") == axis;
}

static bool match_join(const search *s, MlirOperation concat, stacked *out) {
  size_t count = 0;
  fr_size at = fr_size_of(0);
  for (size_t i = 0; i < fr_operand_count(concat); i++) {
    const stacked *piece = find(s, fr_operand(concat, i));
    if (piece && piece->axis != out->axis)
      return false;
    if (piece)
      out->start = fr_size_add(at, piece->start);
    count += piece != NULL;
    at = fr_size_add(at, fr_shape_of(fr_operand(concat, i)).sizes[out->axis]);
  }
  return count == 1 && fr_size_is_known(at);
}

static bool keeps_axis(MlirOperation op, size_t axis) {
  return !fr_op_is(op, "graph.slice") || (fr_size_is(fr_graph_size_at(op, "starts", axis), 0) &&
                                          fr_graph_int_at(op, "steps", axis) == 1 &&
                                          fr_size_same(fr_shape_of(fr_result(op, 0)).sizes[axis],
                                                       fr_shape_of(fr_operand(op, 0)).sizes[axis]));
}

static bool match_stepwise(const search *s, MlirOperation op, stacked *out) {
  if (!fr_is_stepwise(op, out->axis) || !keeps_axis(op, out->axis))
    return false;
  const stacked *first = NULL;
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    const stacked *operand = find(s, fr_operand(op, i));
    first = first ? first : operand;
    if (operand ? operand->axis != fr_operand_axis(op, out->axis, i) ||
                      !fr_size_same(operand->start, first->start)
                : is_dependent(s, fr_operand(op, i)))
      return false;
  }
  out->start = first ? first->start : out->start;
  return first && fr_is_worth_stepping(op, out->axis);
}

static void match(search *s, MlirOperation op, size_t number) {
  stacked entry = {fr_result(op, 0), .number = number};
  for (size_t rank = fr_shape_of(entry.value).rank; entry.axis < rank; entry.axis++)
    if ((is_joined_along(op, entry.axis) ? match_join : match_stepwise)(s, op, &entry)) {
      add(s, entry);
      return;
    }
}

static bool needs_scan(const search *s, MlirOperation op) {
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (is_dependent(s, fr_operand(op, i)))
      return true;
  return false;
}

// Stops at an op that defines a size, which cannot move. What has regions is taken to depend.
static void find_consumers(search *s) {
  fr_map_put(s->arena, &s->dependent, s->scan.ptr, s->scan.ptr);
  for (size_t i = fr_carry_count(s->scan); i < fr_result_count(s->scan); i++)
    add(s, (stacked){fr_result(s->scan, i), .axis = fr_stacked_axis(s->scan, i)});
  MlirOperation op = mlirOperationGetNextInBlock(s->scan);
  for (size_t n = 1; s->found.count && n <= MOST_OPS; n++, op = mlirOperationGetNextInBlock(op)) {
    const fr_op_def *def = fr_graph_op_of(op);
    if (!def || def->traits & FR_TERMINATOR || (!def->traits && !fr_op_is(op, "graph.check")))
      return;
    if (!fr_is_control(op) && !needs_scan(s, op)) {
      FR_PUSH(s->arena, s->independent, op);
      continue;
    }
    fr_map_put(s->arena, &s->dependent, op.ptr, op.ptr);
    if (fr_result_count(op) == 1)
      match(s, op, n);
  }
}

// Whether the tensor must be stored if the consumers up to `last` are fused.
static bool is_stored(const search *s, const stacked *entry, size_t last) {
  FR_FOR_EACH_USE(use, entry->value) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    const stacked *next = fr_result_count(user) == 1 ? find(s, fr_result(user, 0)) : NULL;
    if (!next || next->number > last)
      return true;
  }
  return false;
}

static double bytes_of_a_step(const search *s, size_t last) {
  double bytes = 0;
  for (size_t i = 0; i < s->found.count && s->found.items[i]->number <= last; i++) {
    const stacked *entry = s->found.items[i];
    fr_shape step = fr_without_axis(fr_shape_of(entry->value), entry->axis);
    if (is_stored(s, entry, last))
      bytes += fr_typical_count(&step) * (double)fr_dtype_size(step.dtype);
  }
  return bytes;
}

// The last consumer to fuse; 0 for none. Storing as much still saves a pass over it.
static size_t choose_last(const search *s) {
  size_t best = 0;
  double least = bytes_of_a_step(s, 0);
  for (size_t i = 0; i < s->found.count; i++) {
    const stacked *entry = s->found.items[i];
    MlirOperation op = fr_definer(entry->value);
    double bytes = entry->number ? bytes_of_a_step(s, entry->number) : least;
    bool computes = entry->number && !fr_graph_is_view(op) && !fr_op_is(op, "graph.concat");
    if (bytes < least || (bytes == least && computes)) {
      least = bytes;
      best = entry->number;
    }
  }
  return best;
}

static MlirValue slice_in_body(const search *s, fr_narrower *inside, const stacked *entry) {
  fr_builder *b = &inside->scan->body;
  MlirOperation op = fr_definer(entry->value);
  if (!entry->number) {
    MlirValue y = fr_operand(fr_yield_of(op, 0), (size_t)mlirOpResultGetResultNumber(entry->value));
    fr_shape shape = fr_shape_of(entry->value);
    shape.sizes[entry->axis] = fr_size_of(1);
    return fr_reshaped(b, y, shape);
  }
  size_t count = fr_operand_count(op);
  MlirValue *operands = FR_NEW(s->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) {
    const stacked *known = find(s, fr_operand(op, i));
    if (is_joined_along(op, entry->axis)) {
      if (known)
        return known->slice;
      continue;
    }
    fr_axis_window window = {fr_operand_axis(op, entry->axis, i), entry->start,
                             fr_scan_length(s->scan), 1};
    operands[i] = known                     ? known->slice
                  : window.axis == FR_WHOLE ? fr_operand(op, i)
                                            : fr_narrow(inside, fr_operand(op, i), window);
  }
  return fr_build_part(b, op, entry->axis, fr_size_of(1), (fr_values){operands, count});
}

// Replaces the tensor by the scan's new result, between the parts that come from elsewhere.
static void rejoin(const search *s, const fr_map *fused, const stacked *entry, MlirValue result) {
  fr_narrower n = {s->arena, fused, .outside = fr_builder_before(fr_definer(entry->value))};
  fr_axis_window before = {entry->axis, fr_size_of(0), entry->start, 1};
  fr_axis_window after = fr_whole_axis(entry->value, entry->axis);
  after.start = fr_size_add(entry->start, fr_shape_of(result).sizes[entry->axis]);
  after.count = fr_size_sub(after.count, after.start);
  MlirValue pieces[3];
  size_t count = 0;
  if (!fr_size_is(before.count, 0))
    pieces[count++] = fr_narrow(&n, entry->value, before);
  pieces[count++] = result;
  if (!fr_size_is(after.count, 0))
    pieces[count++] = fr_narrow(&n, entry->value, after);
  MlirAttribute axis = fr_int_attr(n.outside.context, (int64_t)entry->axis);
  mlirValueReplaceAllUsesOfWith(entry->value,
                                fr_emit_with(&n.outside, "graph.concat", fr_type(entry->value),
                                             (fr_values){pieces, count}, FR_ATTRS({"axis", axis})));
}

bool fr_fuse_consumers(fr_arena *arena, MlirOperation scan) {
  search s = {.arena = arena, .scan = scan};
  find_consumers(&s);
  size_t last = choose_last(&s);
  if (!last)
    return false;
  for (size_t i = 0; i < s.independent.count; i++)
    mlirOperationMoveBefore(s.independent.items[i], scan);

  fr_map fused = {0}, nothing = {0};
  fr_growing_scan grown = fr_grow_scan(arena, scan);
  fr_narrower inside = {arena, &nothing, fr_builder_before(scan), .scan = &grown};
  size_t *results = FR_NEW(arena, size_t, s.found.count);
  for (size_t i = 0; i < s.found.count && s.found.items[i]->number <= last; i++) {
    stacked *entry = s.found.items[i];
    entry->slice = slice_in_body(&s, &inside, entry);
    if (!entry->number)
      continue;
    fr_map_put(arena, &fused, fr_definer(entry->value).ptr, entry);
    if (is_stored(&s, entry, last))
      results[i] = fr_add_output(&grown, entry->slice, entry->axis);
  }
  scan = fr_finish_scan(&grown);
  for (size_t i = s.found.count; i-- > 0;)
    if (results[i])
      rejoin(&s, &fused, s.found.items[i], fr_result(scan, results[i]));
  return true;
}
