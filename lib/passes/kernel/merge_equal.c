// kernel-merge-equal: keep one of each set of equal kernels, so that it is compiled once.
//
// In:  kernels and their launches.
// Out: no two kernels are equal; a parameter that every launch sets to one constant is that
//      constant. Kernels that can fail are equal only if they would name the same source lines.
#include "lib/passes/kernel/launches.h"
#include "lib/passes/passes.h"

typedef struct fingerprint {
  fr_arena *arena;
  FR_ARRAY(uintptr_t) words;
  fr_map numbers;
} fingerprint;

static void add_word(fingerprint *f, const void *word) {
  FR_PUSH(f->arena, f->words, (uintptr_t)word);
}

static void add_definition(fingerprint *f, MlirValue value) {
  add_word(f, fr_type(value).ptr);
  size_t *number = fr_arena_copy(f->arena, &f->words.count, sizeof f->words.count);
  fr_map_put(f->arena, &f->numbers, value.ptr, number);
}

// False if the block has control flow that the words would not tell apart.
static bool add_block(fingerprint *f, MlirBlock block) {
  for (size_t i = 0; i < fr_argument_count(block); i++)
    add_definition(f, fr_argument(block, i));
  FR_FOR_EACH_OP(op, block) {
    add_word(f, fr_op_name(op));
    if (fr_op_is(op, "kernel.check"))
      add_word(f, mlirOperationGetLocation(op).ptr);
    for (size_t i = 0; i < fr_operand_count(op); i++)
      FR_PUSH(f->arena, f->words, *(size_t *)fr_map_get(&f->numbers, fr_operand(op, i).ptr));
    fr_attrs attrs = fr_attrs_of(f->arena, op);
    for (size_t i = 0; i < attrs.count; i++) {
      add_word(f, attrs.items[i].name);
      add_word(f, attrs.items[i].value.ptr);
    }
    for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(op); r++)
      if (fr_body(op, r).ptr && !add_block(f, fr_body(op, r)))
        return false;
    for (size_t i = 0; i < fr_result_count(op); i++)
      add_definition(f, fr_result(op, i));
  }
  add_word(f, NULL);
  return !mlirBlockGetNextInRegion(block).ptr;
}

// Interned, so equal kernels give the same pointer. NULL if there is no telling.
static const void *identity_of(MlirOperation kernel) {
  fr_arena arena = {0};
  fingerprint f = {.arena = &arena};
  const void *identity = NULL;
  if (add_block(&f, fr_body(kernel, 0))) {
    MlirStringRef bytes = {(const char *)f.words.items, f.words.count * sizeof *f.words.items};
    identity = mlirStringAttrGet(mlirOperationGetContext(kernel), bytes).ptr;
  }
  fr_arena_release(&arena);
  return identity;
}

static bool is_same_constant(const fr_callee *kernel, size_t parameter, int64_t *value) {
  for (size_t s = 0; s < kernel->sites.count; s++) {
    int64_t given;
    if (!fr_match_int(fr_operand(kernel->sites.items[s], parameter), &given) ||
        (s && given != *value))
      return false;
    *value = given;
  }
  return kernel->sites.count;
}

static void inline_constants(fr_arena *arena, const fr_callee *kernel) {
  MlirBlock body = fr_body(kernel->op, 0);
  fr_builder b = fr_builder_at_end(body, mlirOperationGetLocation(kernel->op));
  for (size_t i = fr_argument_count(body); i-- > 0;) {
    MlirValue parameter = fr_argument(body, i);
    int64_t value = 0;
    if (!mlirTypeIsAIndex(fr_type(parameter)) || !is_same_constant(kernel, i, &value))
      continue;
    b.before = mlirBlockGetFirstOperation(body);
    mlirValueReplaceAllUsesOfWith(parameter, fr_const_index(&b, value));
    fr_drop_parameter(arena, kernel, i);
  }
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_call_graph graph = fr_find_calls(&arena, module);
  fr_map kept = {0};
  for (size_t i = 0; i < graph.callees.count; i++) {
    fr_callee *kernel = graph.callees.items[i];
    const void *identity = fr_op_is(kernel->op, "kernel.func") ? identity_of(kernel->op) : NULL;
    fr_callee *equal = identity ? fr_map_get(&kept, identity) : NULL;
    if (identity && !equal)
      fr_map_put(&arena, &kept, identity, kernel);
    if (!equal)
      continue;
    MlirAttribute name = mlirFlatSymbolRefAttrGet(mlirOperationGetContext(module),
                                                  fr_str(fr_symbol_name(equal->op)));
    for (size_t s = 0; s < kernel->sites.count; s++) {
      fr_set_attr(kernel->sites.items[s], "callee", name);
      FR_PUSH(&arena, equal->sites, kernel->sites.items[s]);
    }
    mlirOperationDestroy(kernel->op);
    kernel->op.ptr = NULL;
  }
  for (size_t i = 0; i < graph.callees.count; i++)
    if (fr_op_is(graph.callees.items[i]->op, "kernel.func"))
      inline_constants(&arena, graph.callees.items[i]);
  fr_erase_dead_ops(&arena, module);
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_merge_equal_kernels = {
    .flag = "kernel-merge-equal",
    .summary = "Keep one of each set of equal kernels",
    .depends = "kernel, arith",
    .run = run,
};
