// Pointing the uses of a run's values at its loop. A concat that gathers them step by step takes
// whole stretches of the stacked outputs.
#include "lib/passes/reroll/reroll.h"
#include "lib/passes/reroll/views.h"

typedef struct rewirer {
  fr_builder *b;
  fr_arena *arena;
  const fr_run *run;
  const fr_outputs *outputs;
  MlirOperation scan;
  fr_map replacements;
  fr_map gathered; // concat -> for each operand, its escape or NULL
  fr_op_list concats;
} rewirer;

// The values of `count` steps from that of `escape` on, along a new first axis.
static MlirValue take_steps(rewirer *r, const fr_escape *escape, int64_t direction, int64_t count) {
  size_t axis = (size_t)r->outputs->stacked.items[escape->output].axis;
  MlirValue stack = fr_result(r->scan, r->outputs->carries + (size_t)escape->output);
  bool reversed = fr_scan_is_reversed(r->scan);
  int64_t start = reversed ? r->run->steps - 1 - escape->step : escape->step;
  int64_t step = count > 1 && reversed == (direction > 0) ? -1 : 1;
  return fr_build_move_axis(r->b, fr_build_range(r->b, stack, axis, fr_size_of(start), step, count),
                            axis, 0);
}

static MlirValue replacement_of(rewirer *r, const fr_escape *escape, MlirValue value) {
  if (escape->output < 0 && mlirValueEqual(value, escape->base))
    return fr_result(r->scan,
                     escape->series->first_carry + (size_t)(r->run->steps - 1 - escape->step));
  MlirValue known = {escape->output < 0 ? NULL : fr_map_get(&r->replacements, value.ptr)};
  if (known.ptr)
    return known;
  if (mlirValueEqual(value, escape->base)) {
    // Without the transpose, so that a later run finds a plain slice.
    size_t axis = (size_t)r->outputs->stacked.items[escape->output].axis;
    known = fr_peel_views(take_steps(r, escape, 1, 1), axis != 0);
    known = fr_build_reshape(r->b, known, fr_shape_of(value));
  } else {
    known =
        fr_copy_view(r->b, fr_definer(value), replacement_of(r, escape, fr_peel_views(value, 1)));
  }
  if (escape->output >= 0)
    fr_map_put(r->arena, &r->replacements, value.ptr, known.ptr);
  return known;
}

// Whether a concat reads a stacked value as it is, or reshaped.
static bool is_gathered(const fr_escape *escape) {
  MlirValue value = fr_slot_value(escape->slot);
  if (escape->output < 0 || !fr_op_is(escape->slot.owner, "graph.concat") ||
      mlirShapedTypeGetRank(fr_type(value)) == FR_MAX_RANK)
    return false;
  while (!mlirValueEqual(value, escape->base) && fr_op_is(fr_definer(value), "graph.reshape"))
    value = fr_peel_views(value, 1);
  return mlirValueEqual(value, escape->base);
}

static void note_gathered(rewirer *r, const fr_escape *escape) {
  MlirOperation concat = escape->slot.owner;
  const fr_escape **parts = (const fr_escape **)fr_map_get(&r->gathered, concat.ptr);
  if (!parts) {
    parts = FR_NEW(r->arena, const fr_escape *, fr_operand_count(concat));
    fr_map_put(r->arena, &r->gathered, concat.ptr, (const void *)parts);
    FR_PUSH(r->arena, r->concats, concat);
  }
  parts[escape->slot.index] = escape;
}

// Operands of a concat that come in `groups` of `width`, each from the next step.
typedef struct stretch {
  const fr_escape *const *parts;
  size_t width, groups;
  int64_t direction;
} stretch;

static bool continues(const fr_escape *before, const fr_escape *part, int64_t direction) {
  return before && part && part->output == before->output &&
         part->step == before->step + direction &&
         mlirTypeEqual(fr_type(fr_slot_value(before->slot)), fr_type(fr_slot_value(part->slot)));
}

static stretch stretch_at(const rewirer *r, const fr_escape *const *parts, size_t count) {
  stretch found = {parts, .width = 1};
  size_t widest = 2 * r->outputs->stacked.count;
  while (found.width < count && found.width < widest &&
         !continues(parts[0], parts[found.width], 1) &&
         !continues(parts[0], parts[found.width], -1))
    found.width++;
  found.direction = found.width < count && continues(parts[0], parts[found.width], -1) ? -1 : 1;
  size_t end = found.width;
  while (end < count && continues(parts[end - found.width], parts[end], found.direction))
    end++;
  found.groups = end / found.width;
  return found;
}

static MlirValue join_stretch(rewirer *r, stretch s, size_t axis) {
  fr_size groups = fr_size_of((int64_t)s.groups);
  MlirValue *members = FR_NEW(r->arena, MlirValue, s.width);
  fr_shape part = fr_shape_of(fr_slot_value(s.parts[0]->slot));
  bool is_stack = s.width == 1 && fr_size_is(part.sizes[axis], 1);
  for (size_t i = 0; i < s.width; i++) {
    part = fr_shape_of(fr_slot_value(s.parts[i]->slot));
    MlirValue steps = take_steps(r, s.parts[i], s.direction, groups.constant);
    fr_shape each = is_stack ? fr_without_axis(part, axis) : part;
    members[i] = fr_build_reshape(r->b, steps, fr_with_axis(each, 0, groups));
  }
  if (is_stack)
    return fr_build_move_axis(r->b, members[0], 0, axis);
  MlirValue joined =
      fr_build_value(r->b, "concat", (fr_values){members, s.width},
                     FR_ATTRS({"axis", fr_int_attr(r->b->context, (int64_t)axis + 1)}), NULL);
  part.sizes[axis] = fr_size_mul(groups, fr_shape_of(joined).sizes[axis + 1]);
  return fr_build_reshape(r->b, fr_build_move_axis(r->b, joined, 0, axis), part);
}

static void rewire_concat(rewirer *r, MlirOperation concat) {
  const fr_escape *const *parts = (const fr_escape *const *)fr_map_get(&r->gathered, concat.ptr);
  size_t count = fr_operand_count(concat), axis = (size_t)fr_get_int(concat, "axis");
  fr_value_list operands = {0};
  for (size_t i = 0; i < count;) {
    stretch s = parts[i] ? stretch_at(r, parts + i, count - i) : (stretch){0};
    MlirValue operand = fr_operand(concat, i);
    if (s.groups > 1)
      operand = join_stretch(r, s, axis);
    else if (parts[i])
      operand = replacement_of(r, parts[i], operand);
    FR_PUSH(r->arena, operands, operand);
    i += s.groups > 1 ? s.groups * s.width : 1;
  }
  mlirOperationSetOperands(concat, (intptr_t)operands.count, operands.items);
}

void fr_rewire_uses(fr_builder *b, const fr_run *run, const fr_outputs *outputs,
                    MlirOperation scan) {
  rewirer r = {b, run->sequence->arena, run, outputs, .scan = scan};
  for (size_t i = 0; i < outputs->escapes.count; i++) {
    const fr_escape *escape = &outputs->escapes.items[i];
    if (is_gathered(escape))
      note_gathered(&r, escape);
    else
      mlirOperationSetOperand(escape->slot.owner, (intptr_t)escape->slot.index,
                              replacement_of(&r, escape, fr_slot_value(escape->slot)));
  }
  for (size_t i = 0; i < r.concats.count; i++)
    rewire_concat(&r, r.concats.items[i]);
}
