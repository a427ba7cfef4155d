// Finding the periodic stretches of a sequence, in O(n log n).
//
// Each op becomes a token, a hash of what must be equal from step to step. Tokens only propose:
// match.c compares the ops themselves, so a collision costs time and nothing else.
#include "lib/passes/reroll/reroll.h"

#include <stdlib.h>
#include <string.h>

// The first and last steps of a run have tokens of their own.
enum { MIN_REPETITIONS = FR_MIN_STEPS - 3, MIN_REPETITIONS_BY_NAME = 3 };

static uint64_t mix(uint64_t hash, uint64_t part) {
  hash = (hash ^ part) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 29;
}

static uint64_t mix_pointer(uint64_t hash, const void *part) { return mix(hash, (uintptr_t)part); }

typedef struct tokenizer {
  const fr_sequence *sequence;
  fr_map last_slices; // of each value that is sliced
  fr_input_slots slots;
} tokenizer;

static uint64_t mix_header(uint64_t hash, MlirOperation op) {
  hash = mix_pointer(hash, fr_op_def_of(op));
  for (size_t i = 0; i < fr_result_count(op); i++)
    hash = mix_pointer(hash, fr_type(fr_result(op, i)).ptr);
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute attr = mlirOperationGetAttribute(op, i);
    if (strcmp(mlirIdentifierStr(attr.name).data, "starts") != 0)
      hash = mix_pointer(hash, attr.attribute.ptr);
  }
  return hash;
}

// The way from the last slice of the same value. It tells an outer loop from its inner one.
static uint64_t mix_offsets(tokenizer *t, uint64_t hash, MlirOperation slice) {
  const void *source = fr_operand(slice, 0).ptr;
  MlirOperation last = {fr_map_get(&t->last_slices, source)};
  fr_map_put(t->sequence->arena, &t->last_slices, source, slice.ptr);
  if (!last.ptr)
    return hash;
  MlirAttribute to = fr_get_attr(slice, "starts"), from = fr_get_attr(last, "starts");
  for (size_t axis = 0; axis < fr_sizes_count(to); axis++)
    hash =
        mix(hash, (uint64_t)fr_size_sub(fr_sizes_at(to, axis), fr_sizes_at(from, axis)).constant);
  return hash;
}

static uint64_t mix_input(tokenizer *t, uint64_t hash, MlirValue value) {
  MlirOperation op = fr_definer(value);
  for (; fr_is_passing_view(t->sequence, op); value = fr_operand(op, 0), op = fr_definer(value)) {
    hash = mix_header(hash, op);
    if (fr_op_is(op, "graph.slice"))
      hash = mix_offsets(t, hash, op);
  }
  if (fr_position_of(t->sequence, op) >= 0)
    return mix_pointer(hash, fr_op_def_of(op));
  return mix_pointer(hash, fr_is_scalar_constant(value) ? fr_type(value).ptr : value.ptr);
}

// The uses tell the steps whose values are kept from those whose values are not.
static uint64_t count_uses(const fr_sequence *sequence, MlirValue value) {
  uint64_t count = 0;
  FR_FOR_EACH_USE(use, value) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    count += fr_is_passing_view(sequence, user) ? count_uses(sequence, fr_result(user, 0)) : 1;
  }
  return count;
}

static uint64_t token_of(tokenizer *t, MlirOperation op) {
  uint64_t hash = mix_header(0, op);
  fr_list_inputs(t->sequence->arena, op, &t->slots);
  for (size_t i = 0; i < t->slots.count; i++)
    hash = mix_input(t, hash, fr_slot_value(t->slots.items[i]));
  for (size_t i = 0; i < fr_result_count(op); i++)
    hash = mix(hash, count_uses(t->sequence, fr_result(op, i)));
  return hash;
}

typedef struct token_text {
  int64_t length;
  uint64_t *tokens;
  uint64_t *prefixes, *powers; // of a polynomial hash
} token_text;

static token_text read_tokens(const fr_sequence *sequence, bool by_name) {
  static const uint64_t base = UINT64_C(0xff51afd7ed558ccd);
  size_t length = sequence->ops.count;
  token_text text = {(int64_t)length, FR_NEW(sequence->arena, uint64_t, length),
                     FR_NEW(sequence->arena, uint64_t, length + 1),
                     FR_NEW(sequence->arena, uint64_t, length + 1)};
  tokenizer t = {.sequence = sequence};
  text.powers[0] = 1;
  for (size_t i = 0; i < length; i++) {
    MlirOperation op = sequence->ops.items[i];
    text.tokens[i] = by_name ? mix_pointer(0, fr_op_def_of(op)) : token_of(&t, op);
    text.prefixes[i + 1] = text.prefixes[i] * base + text.tokens[i];
    text.powers[i + 1] = text.powers[i] * base;
  }
  return text;
}

static uint64_t hash_at(const token_text *text, int64_t start, int64_t length) {
  return text->prefixes[start + length] - text->prefixes[start] * text->powers[length];
}

// The longest stretch with this period around the two repetitions from `start`.
static fr_repeat widen(const token_text *text, int64_t start, int64_t period) {
  const uint64_t *tokens = text->tokens;
  int64_t end = start + 2 * period;
  while (start > 0 && tokens[start - 1] == tokens[start - 1 + period])
    start--;
  while (end < text->length && tokens[end] == tokens[end - period])
    end++;
  return (fr_repeat){start, end, period};
}

static int longest_first(const void *first, const void *second) {
  const fr_repeat *x = first, *y = second;
  int64_t order = (y->end - y->start) - (x->end - x->start);
  order = order ? order : x->start - y->start;
  return (order > 0) - (order < 0);
}

fr_repeats fr_find_repeats(const fr_sequence *sequence, bool by_name) {
  token_text text = read_tokens(sequence, by_name);
  int64_t least = by_name ? MIN_REPETITIONS_BY_NAME : MIN_REPETITIONS;
  // For each position, the furthest end of a repeat that has it.
  int64_t *reach = FR_NEW(sequence->arena, int64_t, sequence->ops.count);
  fr_repeats found = {0};
  // Three repetitions hold two that start at a multiple of the period.
  for (int64_t period = 1; period * least <= text.length; period++)
    for (int64_t at = 0; at + 2 * period <= text.length; at += period) {
      // Inside a known repeat, this could only be a multiple of its period.
      if (reach[at] >= at + 2 * period ||
          hash_at(&text, at, period) != hash_at(&text, at + period, period))
        continue;
      fr_repeat repeat = widen(&text, at, period);
      for (int64_t i = repeat.start; i < repeat.end; i++)
        reach[i] = reach[i] > repeat.end ? reach[i] : repeat.end;
      if (repeat.end - repeat.start >= least * period)
        FR_PUSH(sequence->arena, found, repeat);
    }
  if (found.count)
    qsort(found.items, found.count, sizeof *found.items, longest_first);
  return found;
}
