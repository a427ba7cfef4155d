// fold.c: folds, canonical forms, common subexpressions and dead code, in one sweep each way.
//
// In:  graph functions after --graph-bind-sizes, whose checks outlive the ops that needed them.
// Out: the same values; no fold or canonical form applies, no two ops are equal, none is unused.
//
// The rules are those that --canonicalize applies. But that and --cse would also rewrite the
// functions without tensors, and would have to alternate, since each makes work for the other.
// Here an op is looked at once its operands are final, and merged with its equal at once.
#include "lib/passes/graph/fold.h"
#include "dialects/graph/constants.h"
#include "dialects/graph/control.h"
#include "lib/passes/graph/passes.h"

typedef struct kept_op {
  MlirOperation op;
  const struct kept_op *same_hash;
} kept_op;

typedef struct folder {
  const struct folder *outer; // that of the block around this one
  fr_arena arena;
  fr_map by_hash;
  FR_ARRAY(MlirAttribute) constants;
} folder;

static uintptr_t mix(uintptr_t hash, const void *part) {
  hash = (hash ^ (uintptr_t)part) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 32;
}

// The order of the operands is left out, for the sake of commutative ops.
static const void *hash_of(MlirOperation op) {
  uintptr_t hash = mix(mix(0, fr_op_def_of(op)), fr_type(fr_result(op, 0)).ptr);
  for (size_t i = 0; i < fr_operand_count(op); i++)
    hash += mix(0, fr_operand(op, i).ptr);
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++)
    hash = mix(hash, mlirOperationGetAttribute(op, i).attribute.ptr);
  return (const void *)(hash | 1);
}

static bool same_operands(MlirOperation x, MlirOperation y, bool reversed) {
  for (size_t i = 0, count = fr_operand_count(x); i < count; i++)
    if (!mlirValueEqual(fr_operand(x, i), fr_operand(y, reversed ? count - 1 - i : i)))
      return false;
  return true;
}

static bool same_op(MlirOperation x, MlirOperation y) {
  const fr_op_def *def = fr_op_def_of(x);
  if (def != fr_op_def_of(y) || fr_operand_count(x) != fr_operand_count(y) ||
      !mlirTypeEqual(fr_type(fr_result(x, 0)), fr_type(fr_result(y, 0))) ||
      mlirOperationGetNumAttributes(x) != mlirOperationGetNumAttributes(y))
    return false;
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(x); i++)
    if (!mlirAttributeEqual(mlirOperationGetAttribute(x, i).attribute,
                            mlirOperationGetAttribute(y, i).attribute))
      return false;
  return same_operands(x, y, false) || (def->traits & FR_COMMUTATIVE && same_operands(x, y, true));
}

// An earlier op that equals `op`. If there is none, `op` is entered and returned.
static MlirOperation first_equal(folder *state, MlirOperation op) {
  const void *hash = hash_of(op);
  kept_op entry = {op, fr_map_get(&state->by_hash, hash)};
  for (const folder *scope = state; scope; scope = scope->outer)
    for (const kept_op *other = fr_map_get(&scope->by_hash, hash); other; other = other->same_hash)
      if (same_op(op, other->op))
        return other->op;
  fr_map_put(&state->arena, &state->by_hash, hash,
             fr_arena_copy(&state->arena, &entry, sizeof entry));
  return op;
}

static MlirValue folded_value(folder *state, fr_builder *b, MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  if (!def->fold || def->traits & FR_CONSTANT)
    return (MlirValue){0};
  state->constants.count = 0;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    FR_PUSH(&state->arena, state->constants, fr_constant_of(fr_operand(op, i)));
  fr_folded folded = def->fold(op, state->constants.items);
  if (!folded.constant.ptr)
    return folded.value;
  return fr_result(fr_graph_materialize(b, folded.constant, fr_type(fr_result(op, 0))), 0);
}

static void fold_block(const folder *outer, MlirBlock block);

// Says whether `op` was replaced, by existing values or by new ops in its place.
static bool simplify(folder *state, MlirOperation op) {
  const fr_op_def *def = fr_graph_op_of(op);
  for (intptr_t i = 0; def && i < mlirOperationGetNumRegions(op); i++)
    fold_block(state, fr_body(op, (size_t)i));
  if (fr_is_control(op))
    return fr_fold_control(op);
  if (!def || !fr_has_no_effect(def) || fr_result_count(op) != 1)
    return false;
  fr_builder b = fr_builder_before(op);
  MlirValue replacement = folded_value(state, &b, op);
  if (!replacement.ptr && def->canonicalize && def->canonicalize(&b, op))
    return true;
  if (!replacement.ptr)
    replacement = fr_result(first_equal(state, op), 0);
  if (mlirValueEqual(replacement, fr_result(op, 0)))
    return false;
  fr_replace(&b, op, FR_VALUES(replacement));
  return true;
}

static void fold_block(const folder *outer, MlirBlock block) {
  folder state = {.outer = outer};
  for (MlirOperation last = {0};;) { // the last op that is final
    MlirOperation op =
        last.ptr ? mlirOperationGetNextInBlock(last) : mlirBlockGetFirstOperation(block);
    if (!op.ptr)
      break;
    if (!simplify(&state, op))
      last = op;
  }
  fr_arena_release(&state.arena);
}

void fr_fold_function(MlirOperation function) {
  fold_block(NULL, fr_body(function, 0));
  fr_remove_unused(fr_body(function, 0));
}

static bool fold_module(MlirOperation module, const fr_options *options) {
  (void)options;
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (fr_is_graph_function(function) && fr_body(function, 0).ptr)
      fr_fold_function(function);
  }
  return true;
}

const fr_pass_def fr_graph_fold = {
    .flag = "graph-fold",
    .summary = "Fold, canonicalize, merge equal ops and remove unused ones, in graphs.",
    .depends = "graph",
    .run = fold_module,
};
