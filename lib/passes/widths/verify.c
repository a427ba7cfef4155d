// verify-index-widths: refuse IR whose widths are open, inconsistent or unproven.
//
// It analyses the IR afresh, and takes nothing from the pass that chose the widths.
#include "lib/passes/kernel/normalize.h"
#include "lib/passes/passes.h"
#include "lib/passes/widths/widths.h"

MlirType fr_claimed_width(MlirOperation op) {
  MlirType none = {0};
  if (fr_op_is(op, "scf.for"))
    return fr_get_attr(op, FR_ATTR_EXACT).ptr ? fr_type(fr_operand(op, 0)) : none;
  MlirType type = fr_result_count(op) == 1 ? fr_type(fr_result(op, 0)) : none;
  MlirType width = type.ptr ? fr_width_of(type) : none;
  if (!width.ptr)
    return none;
  if (fr_op_is(op, "kernel.rebind"))
    return fr_is_narrowing(fr_type(fr_operand(op, 0)), type) ? width : none;
  if (!fr_may_narrow_implicitly(op))
    return fr_width_bits(width) < 64 && fr_is_index_arithmetic(op) ? width : none;
  bool narrows = fr_is_buffer(type) && fr_width_bits(width) < 64;
  for (size_t i = 0; !fr_is_buffer(type) && i < fr_operand_count(op); i++)
    narrows |= fr_is_narrowing(fr_type(fr_operand(op, i)), type);
  return narrows ? width : none;
}

static fr_range claimed_range(fr_analysis *a, MlirOperation op) {
  return fr_op_is(op, "scf.for") ? fr_facts_at(a, op)->increment
                                 : fr_defined_range(a, fr_result(op, 0));
}

fr_op_list fr_find_unproven(fr_analysis *a) {
  fr_op_list unproven = {0};
  for (size_t f = 0; f < a->calls.callees.count; f++) {
    const fr_callee *function = a->calls.callees.items[f];
    fr_op_list ops = fr_collect_ops(a->arena, function->op, NULL);
    for (size_t i = 0; i < ops.count; i++) {
      MlirOperation op = ops.items[i];
      MlirType width = fr_claimed_width(op);
      if (!width.ptr)
        continue;
      fr_analyse(a, function);
      if (fr_op_is(op, "kernel.rebind") ? !fr_operand_fits(a, function, op, 0, width)
                                        : !fr_fits_width(a, function, claimed_range(a, op), width))
        FR_PUSH(a->arena, unproven, op);
    }
  }
  return unproven;
}

const char *fr_exact_text(MlirContext context, fr_exact number) {
  if (number > (fr_exact)UINT64_MAX || number < INT64_MIN)
    return number < 0 ? "less than -2^63" : "more than 2^64";
  return fr_format(context, "%s%llu", number < 0 ? "-" : "",
                   (unsigned long long)(number < 0 ? -number : number));
}

static void report_unproven(fr_analysis *a, MlirOperation op) {
  fr_range range = claimed_range(a, op);
  MlirType width = fr_claimed_width(op);
  const char *what = fr_op_is(op, "scf.for")                   ? "the counter's last increment"
                     : fr_is_buffer(fr_type(fr_result(op, 0))) ? "the buffer's element count"
                                                               : "the value";
  fr_op_error(
      op, "unjustified narrowing to %s: %s may reach %s, and no guard bounds it",
      fr_type_text(width), what,
      fr_exact_text(a->context, range.most > fr_width_most(width) ? range.most : range.least));
}

static bool verify_is_bound(MlirOperation op, MlirValue value) {
  MlirType type = fr_type(value);
  if (!fr_is_unbound(type))
    return true;
  if (fr_is_buffer(type) || fr_is_index_list(type))
    return fr_op_error(op, "%s has no width; run --rebind-index-widths", fr_type_text(type));
  return fr_op_error(
      op,
      "arithmetic is left in index, whose width depends on the target; run --rebind-index-widths");
}

static bool verify_all_bound(MlirOperation op) {
  // `index` may come from the hardware, and go to an op that takes nothing else.
  if (fr_is_hardware_id(op) ||
      (fr_op_is(op, "kernel.rebind") && !fr_is_buffer(fr_type(fr_result(op, 0)))))
    return true;
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (!verify_is_bound(op, fr_result(op, i)))
      return false;
  for (size_t i = 0; fr_is_retypable(op) && i < fr_operand_count(op); i++) {
    // Other values are reported where they are made.
    MlirOperation source = fr_producer(op, i);
    if ((fr_is_hardware_id(source) || fr_op_is(source, "kernel.rebind")) &&
        !verify_is_bound(op, fr_operand(op, i)))
      return false;
  }
  for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(op); r++)
    for (MlirBlock block = fr_body(op, r); block.ptr; block = mlirBlockGetNextInRegion(block))
      for (size_t i = 0; i < fr_argument_count(block); i++)
        if (!verify_is_bound(op, fr_argument(block, i)))
          return false;
  return true;
}

static bool verify_agrees(MlirOperation call, const char *what, size_t index, MlirType given,
                          MlirType declared) {
  return mlirTypeEqual(given, declared) ||
         fr_op_error(call, "%s %zu is %s, but @%s declares %s", what, index, fr_type_text(given),
                     fr_callee_name(call), fr_type_text(declared));
}

static bool verify_op(const fr_call_graph *graph, MlirOperation op) {
  if (fr_op_is(op, "builtin.unrealized_conversion_cast"))
    return fr_op_error(op, "says nothing of how to convert; a width changes through kernel.rebind");
  const fr_callee *callee = fr_callee_of(graph, op);
  for (size_t i = 0; callee && i < fr_operand_count(op); i++)
    if (!verify_agrees(op, "argument", i, fr_type(fr_operand(op, i)),
                       fr_expected_type(graph, op, i)))
      return false;
  for (size_t i = 0; callee && i < fr_result_count(op); i++)
    if (!verify_agrees(op, "result", i, fr_type(fr_result(op, i)), fr_declared_result(callee, i)))
      return false;
  fr_access access;
  if (fr_match_access(op, &access) &&
      (!access.offset.ptr || fr_is_index_list(fr_type(access.offset))))
    return fr_op_error(op,
                       "the arithmetic of its offset has no width yet; run --rebind-index-widths");
  return verify_all_bound(op);
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_analysis analysis = fr_begin_analysis(&arena, module);
  fr_op_list ops = fr_collect_ops(&arena, module, NULL);
  bool verified = true;
  for (size_t i = 0; i < ops.count; i++)
    verified &= verify_op(&analysis.calls, ops.items[i]);
  fr_op_list unproven = fr_find_unproven(&analysis);
  for (size_t i = 0; i < unproven.count; i++)
    report_unproven(&analysis, unproven.items[i]);
  fr_arena_release(&arena);
  return verified && !unproven.count;
}

const fr_pass_def fr_verify_index_widths = {
    .flag = "verify-index-widths",
    .summary = "Refuse IR whose index widths are open, inconsistent or unproven",
    .depends = "kernel",
    .run = run,
};
