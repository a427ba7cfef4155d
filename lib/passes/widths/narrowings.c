// kernel-check-narrowings: make each narrowing that the user wrote safe.
//
// In:  kernel IR of any widths.
// Out: launches and calls agree with their callees. A narrowing that is not proven follows a
//      kernel.check. Arithmetic keeps its `nsw` only where that is proven.
#include "lib/passes/kernel/normalize.h"
#include "lib/passes/passes.h"
#include "lib/passes/widths/widths.h"

static void rebind_at_calls(fr_arena *arena, MlirOperation module) {
  fr_call_graph graph = fr_find_calls(arena, module);
  for (size_t f = 0; f < graph.callees.count; f++)
    for (size_t s = 0; s < graph.callees.items[f]->sites.count; s++) {
      MlirOperation call = graph.callees.items[f]->sites.items[s];
      fr_builder b = fr_builder_before(call);
      for (size_t i = 0; i < fr_operand_count(call); i++)
        mlirOperationSetOperand(
            call, (intptr_t)i,
            fr_rebind(&b, fr_operand(call, i), fr_expected_type(&graph, call, i)));
      for (size_t i = 0; i < fr_result_count(call); i++)
        fr_rebind_result(fr_result(call, i), fr_declared_result(graph.callees.items[f], i),
                         fr_type(fr_result(call, i)));
    }
}

static MlirValue all_lanes(fr_builder *b, MlirValue condition) {
  if (!mlirTypeIsAVector(fr_type(condition)))
    return condition;
  return fr_emit_with(
      b, "vector.reduction", fr_element_type(fr_type(condition)), FR_VALUES(condition),
      FR_ATTRS({"kind", mlirAttributeParseGet(b->context, fr_str("#vector.kind<and>"))}));
}

static void check_magnitude(fr_arena *arena, MlirOperation rebind, MlirValue value, unsigned bits,
                            const char *message, fr_values shown) {
  fr_builder b = fr_builder_before(rebind);
  fr_guard_plan guard = {.arena = arena, .user = rebind};
  fr_size magnitude = fr_magnitude_for(&guard, value);
  FR_PUSH(arena, guard.bounds, magnitude);
  fr_kernel_check(&b, fr_emit_guard(&b, &guard, bits), "index", message, shown);
}

static void check_index(fr_arena *arena, MlirOperation rebind, MlirValue index, MlirType width) {
  fr_builder b = fr_builder_before(rebind);
  MlirType wide = fr_type_like(fr_type(index), mlirIntegerTypeGet(b.context, 64));
  bool is_scalar = !mlirTypeIsAVector(wide),
       is_unsigned = fr_width_is_unsigned(fr_width_of(fr_type(index)));
  const char *message = fr_format(b.context, "kernel.rebind: %s does not fit %s",
                                  !is_scalar    ? "a lane"
                                  : is_unsigned ? "{0u}"
                                                : "{0}",
                                  fr_type_text(width));
  fr_values shown = {&index, is_scalar};
  // arith has no ops on ui64.
  if (is_scalar && fr_is_narrowing(fr_type(index), wide))
    check_magnitude(arena, rebind, index, 64, message, shown);
  MlirValue number = fr_rebind(&b, index, wide);
  int64_t most = fr_width_bits(width) == 64 ? INT64_MAX : (int64_t)fr_width_most(width);
  MlirValue is_above =
      fr_cmpi(&b, FR_SGE, number, fr_const_int(&b, wide, (int64_t)fr_width_least(width)));
  MlirValue is_below = fr_cmpi(&b, FR_SLE, number, fr_const_int(&b, wide, most));
  fr_kernel_check(&b, all_lanes(&b, fr_binary(&b, "arith.andi", is_above, is_below)), "index",
                  message, shown);
}

static void check_rebind(fr_arena *arena, MlirOperation rebind) {
  fr_builder b = fr_builder_before(rebind);
  MlirValue source = fr_operand(rebind, 0);
  MlirType type = fr_type(source), width = fr_width_of(fr_type(fr_result(rebind, 0)));
  if (fr_is_buffer(type))
    check_magnitude(arena, rebind, source, fr_width_bits(width),
                    fr_format(b.context,
                              "kernel.rebind: the buffer's sizes and strides do not fit %s",
                              fr_type_text(width)),
                    FR_NO_VALUES);
  else if (!fr_is_index_list(type))
    check_index(arena, rebind, source, width);
  for (size_t i = 0; fr_is_index_list(type) && i < fr_part_count(type); i++)
    check_index(arena, rebind, fr_extract_index(&b, source, i), width);
}

static void withdraw_claim(MlirOperation op) {
  if (fr_op_is(op, "scf.for"))
    mlirOperationRemoveDiscardableAttributeByName(op, fr_str(FR_ATTR_EXACT));
  else
    fr_set_attr(
        op, "overflowFlags",
        mlirAttributeParseGet(mlirOperationGetContext(op), fr_str("#arith.overflow<none>")));
}

void fr_check_narrowings(fr_arena *arena, MlirOperation module) {
  fr_make_offsets_explicit(arena, module);
  rebind_at_calls(arena, module);
  // Arithmetic that turns out to wrap has a wider range, which may undo other proofs.
  fr_op_list unproven;
  for (bool withdrew = true; withdrew;) {
    fr_analysis analysis = fr_begin_analysis(arena, module);
    unproven = fr_find_unproven(&analysis);
    withdrew = false;
    for (size_t i = 0; i < unproven.count; i++)
      if (fr_may_overflow(unproven.items[i]) || fr_op_is(unproven.items[i], "scf.for")) {
        withdraw_claim(unproven.items[i]);
        withdrew = true;
      }
  }
  for (size_t i = 0; i < unproven.count; i++)
    if (fr_op_is(unproven.items[i], "kernel.rebind"))
      check_rebind(arena, unproven.items[i]);
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_check_narrowings(&arena, module);
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_check_kernel_narrowings = {
    .flag = "kernel-check-narrowings",
    .summary = "Put a run-time check before each narrowing that is not proven",
    .depends = "kernel, arith, vector",
    .run = run,
};
