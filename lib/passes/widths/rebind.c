// rebind-index-widths: give every index, index list and buffer layout one width.
//
// In:  kernel IR, scheduled or not, whose widths are open, chosen, or a mix.
// Out: what --verify-index-widths accepts. Host functions are 64-bit. A kernel is narrow where
//      that is proven and pays; where that depends on its arguments, it has two variants behind a
//      kernel.fits. Widths that were written stay.
#include "dialects/kernel/language.h"
#include "lib/passes/passes.h"
#include "lib/passes/widths/widths.h"

#include <string.h>

typedef enum policy { POLICY_AUTO, POLICY_WIDE, POLICY_NARROW } policy;

typedef struct kernel_plan {
  MlirOperation op;
  const char *narrow_name; // of the kernel or its variant; NULL if it stays wide
  const char *reason, *offsets, *guard;
} kernel_plan;

typedef struct rebinder {
  fr_arena *arena;
  MlirOperation module;
  policy policy;
  unsigned bits;
  bool always_pays;
  FR_ARRAY(kernel_plan) plans;
  fr_map guards; // those emitted, by their block, bounds and operands
} rebinder;

// Null if this launch needs none. The launches of a model's layers share theirs.
static MlirValue guard_for(rebinder *r, const fr_guard_plan *guard, bool *is_new) {
  *is_new = false;
  if (!guard->bounds.count)
    return (MlirValue){0};
  MlirContext context = mlirOperationGetContext(r->module);
  FR_ARRAY(const void *) words = {0};
  FR_PUSH(r->arena, words, mlirOperationGetBlock(guard->user).ptr);
  FR_PUSH(r->arena, words,
          fr_kernel_sizes_attr(context, guard->bounds.items, guard->bounds.count).ptr);
  for (size_t i = 0; i < guard->operands.count; i++)
    FR_PUSH(r->arena, words, guard->operands.items[i].ptr);
  const void *key = mlirStringAttrGet(context, mlirStringRefCreate((const char *)words.items,
                                                                   words.count * sizeof(void *)))
                        .ptr;
  MlirValue fits = {fr_map_get(&r->guards, key)};
  if (fits.ptr)
    return fits;
  fr_builder b = fr_builder_once_defined(guard->user,
                                         (fr_values){guard->operands.items, guard->operands.count});
  fits = fr_emit_guard(&b, guard, r->bits);
  fr_map_put(r->arena, &r->guards, key, fits.ptr);
  *is_new = true;
  return fits;
}

static MlirAttribute reference_to(MlirOperation kernel) {
  return mlirFlatSymbolRefAttrGet(mlirOperationGetContext(kernel), fr_str(fr_symbol_name(kernel)));
}

static void choose_at_run_time(MlirOperation launch, MlirValue fits, MlirOperation variant) {
  fr_builder b = fr_builder_before(launch);
  fr_branch branch = fr_if_else(&b, fits, FR_NO_TYPES);
  MlirOperation narrow = mlirOperationClone(launch);
  fr_set_attr(narrow, "callee", reference_to(variant));
  mlirBlockAppendOwnedOperation(branch.then.block, narrow);
  mlirOperationRemoveFromParent(launch);
  mlirBlockAppendOwnedOperation(branch.otherwise.block, launch);
  fr_yield(&branch.then, FR_NO_VALUES);
  fr_yield(&branch.otherwise, FR_NO_VALUES);
}

static MlirOperation add_variant(const rebinder *r, MlirOperation kernel) {
  MlirContext context = mlirOperationGetContext(kernel);
  MlirSymbolTable symbols = mlirSymbolTableCreate(r->module);
  MlirOperation variant = mlirOperationClone(kernel);
  fr_set_attr(
      variant, "sym_name",
      fr_string_attr(context, fr_format(context, "%s_i%u", fr_symbol_name(kernel), r->bits)));
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(kernel), kernel, variant);
  mlirSymbolTableInsert(symbols, variant);
  mlirSymbolTableDestroy(symbols);
  return variant;
}

static void refuse_unless(const rebinder *r, MlirValue fits, const kernel_plan *plan) {
  fr_builder b = fr_builder_after(fr_definer(fits));
  const char *message = fr_format(
      b.context,
      "the sizes are too large for the %u-bit indices that were asked for: kernel %s needs %s",
      r->bits, fr_symbol_name(plan->op), plan->guard);
  fr_kernel_check(&b, fits, "shape", fr_escape_braces(b.context, message), FR_NO_VALUES);
}

static bool refuse(const rebinder *r, MlirOperation op, const kernel_plan *plan) {
  return fr_error_at(mlirOperationGetLocation(op),
                     "@%s does not fit the %u-bit indices that were asked for: %s",
                     fr_symbol_name(plan->op), r->bits, plan->offsets);
}

static bool guard_launches(rebinder *r, const fr_analysis *a, const fr_callee *kernel,
                           const fr_needs *needs, kernel_plan *plan) {
  size_t count = kernel->sites.count, guarded = 0, too_large = 0;
  fr_guard_plan *guards = FR_NEW(r->arena, fr_guard_plan, count);
  for (size_t s = 0; s < count; s++) {
    guards[s] = (fr_guard_plan){.arena = r->arena, .user = kernel->sites.items[s]};
    bool can_fit = true;
    for (size_t i = 0; i < needs->guard.bounds.count; i++)
      can_fit &= fr_require_bound(
          &guards[s], fr_bound_at_launch(a, &guards[s], needs->guard.bounds.items[i]), r->bits);
    if (!can_fit && r->policy == POLICY_NARROW)
      return refuse(r, guards[s].user, plan);
    guards[s].user = can_fit ? guards[s].user : (MlirOperation){0};
    too_large += !can_fit;
    guarded += can_fit && guards[s].bounds.count;
  }
  if (too_large == count) {
    plan->narrow_name = NULL;
    return true;
  }
  if (!guarded && !too_large)
    return true;

  plan->guard = fr_explain_guard(a, kernel, needs, r->bits);
  MlirOperation variant = r->policy == POLICY_NARROW ? kernel->op : add_variant(r, kernel->op);
  plan->narrow_name = fr_symbol_name(variant);
  for (size_t s = 0; s < count; s++) {
    bool is_new;
    MlirValue fits = guards[s].user.ptr ? guard_for(r, &guards[s], &is_new) : (MlirValue){0};
    if (!fits.ptr && guards[s].user.ptr)
      fr_set_attr(guards[s].user, "callee", reference_to(variant));
    else if (fits.ptr && r->policy != POLICY_NARROW)
      choose_at_run_time(guards[s].user, fits, variant);
    else if (fits.ptr && is_new)
      refuse_unless(r, fits, plan);
  }
  return true;
}

static bool has_open_widths(fr_arena *arena, MlirOperation function) {
  fr_op_list ops = fr_collect_ops(arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++)
      if (fr_is_unbound(fr_type(fr_operand(ops.items[i], j))))
        return true;
  }
  return false;
}

// Addresses on a CPU are 64-bit at no cost. Only vectors of offsets gain: twice the lanes fit.
static bool has_vector_offsets(fr_arena *arena, MlirOperation function) {
  fr_op_list ops = fr_collect_ops(arena, function, NULL);
  fr_access access;
  for (size_t i = 0; i < ops.count; i++)
    if (fr_match_access(ops.items[i], &access) && mlirTypeIsAVector(fr_type(access.offset)))
      return true;
  return false;
}

static bool plan_function(rebinder *r, fr_analysis *a, const fr_callee *function) {
  kernel_plan plan = {.op = function->op};
  if (!has_open_widths(r->arena, function->op))
    return true;
  if (r->policy == POLICY_WIDE)
    plan.reason = "as was asked";
  else if (r->policy == POLICY_AUTO && !r->always_pays &&
           !has_vector_offsets(r->arena, function->op))
    plan.reason = "which cost a CPU nothing where it gathers no vectors";
  else
    plan.narrow_name = fr_symbol_name(function->op);

  fr_needs needs = fr_find_needs(a, function, plan.narrow_name ? r->bits : 0);
  plan.offsets = fr_explain_offset(a, function, &needs);
  if (needs.is_too_large && r->policy == POLICY_NARROW)
    return refuse(r, function->op, &plan);
  if (needs.is_too_large)
    plan.narrow_name = NULL;
  else if (needs.guard.bounds.count && !guard_launches(r, a, function, &needs, &plan))
    return false;
  FR_PUSH(r->arena, r->plans, plan);
  return true;
}

static const char *describe_choice(const rebinder *r, const kernel_plan *plan, fr_choice choice) {
  if (!choice.narrow_count)
    return fr_arena_format(r->arena, "64 bits, %s",
                           plan->reason ? plan->reason : "because no fewer will do");
  const char *text =
      !plan->guard ? fr_arena_format(r->arena, "%u bits, proven", r->bits)
      : r->policy == POLICY_NARROW
          ? fr_arena_format(r->arena, "%u bits, checked on entry: %s", r->bits, plan->guard)
          : fr_arena_format(r->arena, "%u bits if %s, else 64", r->bits, plan->guard);
  return choice.wide_count ? fr_arena_format(r->arena, "%s (%zu values need 64 regardless)", text,
                                             choice.wide_count)
                           : text;
}

static void report(rebinder *r, const kernel_plan *plan, fr_choice choice, bool remark,
                   fr_characters *all) {
  MlirLocation loc = mlirOperationGetLocation(plan->op);
  const char *line = fr_arena_format(r->arena, "%s: %s; %s", fr_symbol_name(plan->op),
                                     describe_choice(r, plan, choice), plan->offsets);
  if (remark)
    fr_remark_at(loc, "%s", line);
  fr_source_line at = fr_source_line_of(loc);
  line = at.file ? fr_arena_format(r->arena, "%s:%u: %s\n", at.file, at.line, line)
                 : fr_arena_format(r->arena, "%s\n", line);
  fr_append_text(r->arena, all, line);
}

static bool rebind(rebinder *r, bool explain) {
  fr_check_narrowings(r->arena, r->module);
  fr_analysis analysis = fr_begin_analysis(r->arena, r->module);
  // Every function is analysed before any launch moves.
  for (size_t i = 0; i < analysis.calls.callees.count; i++)
    fr_analyse(&analysis, analysis.calls.callees.items[i]);
  for (size_t i = 0; i < analysis.calls.callees.count; i++) {
    const fr_callee *function = analysis.calls.callees.items[i];
    if (fr_body(function->op, 0).ptr && !fr_is_host_function(function->op) &&
        !plan_function(r, &analysis, function))
      return false;
  }

  // The choice rests on the guards as they now stand in the IR, as the verifier's verdict will.
  analysis = fr_begin_analysis(r->arena, r->module);
  fr_map narrow = {0};
  fr_characters all = {0};
  for (size_t i = 0; i < r->plans.count; i++) {
    const kernel_plan *plan = &r->plans.items[i];
    fr_choice choice = {0};
    if (plan->narrow_name)
      choice = fr_choose_widths(&analysis, fr_map_get(&analysis.calls.by_name, plan->narrow_name),
                                r->bits, &narrow);
    if (choice.wide_count && r->policy == POLICY_NARROW)
      return refuse(r, choice.first_wide, plan);
    report(r, plan, choice, explain, &all);
  }
  fr_apply_widths(r->arena, r->module, &narrow, r->bits);
  if (all.count)
    fr_set_attr(r->module, FR_ATTR_WIDTH_REPORT,
                mlirStringAttrGet(analysis.context, mlirStringRefCreate(all.items, all.count)));
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  const char *policy = fr_option_string(options, "policy");
  int64_t bits = fr_option_int(options, "narrow-bits");
  MlirLocation loc = mlirOperationGetLocation(module);
  if (strcmp(policy, "auto") != 0 && strcmp(policy, "64") != 0 && strcmp(policy, "32") != 0)
    return fr_error_at(loc, "the policy is auto, 64 or 32, not '%s'", policy);
  if (bits != 8 && bits != 16 && bits != 32)
    return fr_error_at(loc, "narrow-bits is 8, 16 or 32, not %lld", (long long)bits);

  fr_arena arena = {0};
  rebinder r = {.arena = &arena,
                .module = module,
                .policy = policy[0] == 'a'   ? POLICY_AUTO
                          : policy[0] == '6' ? POLICY_WIDE
                                             : POLICY_NARROW,
                .bits = (unsigned)bits,
                .always_pays = bits < 32 || fr_is_gpu_target(fr_option_string(options, "target"))};
  bool rebound = rebind(&r, fr_option_bool(options, "explain"));
  fr_arena_release(&arena);
  return rebound;
}

const fr_pass_def fr_rebind_index_widths = {
    .flag = "rebind-index-widths",
    .summary = "Give every index, index list and buffer layout one width",
    .depends = "kernel, arith, scf, vector",
    .options = (const fr_option_def[]){{"target", "cpu, a CPU's name, or a GPU's such as sm_90a",
                                        FR_OPTION_STRING, "cpu"},
                                       FR_WIDTH_OPTIONS,
                                       {0}},
    .run = run,
};
