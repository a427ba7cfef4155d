// Guards: making a kernel.fits for a kernel's bounds, and proving with those that are there.
#include "lib/ir/size_terms.h"
#include "lib/passes/widths/ranges.h"

static int64_t limit_of(unsigned bits) { return (int64_t)((UINT64_C(1) << (bits - 1)) - 1); }

MlirValue fr_known_part(MlirValue whole, size_t part) {
  whole = fr_without_rebinds(whole);
  if (fr_op_is(fr_definer(whole), "kernel.pack"))
    return fr_operand(fr_definer(whole), part);
  if (fr_is_buffer(fr_type(whole)))
    return fr_layout_of(fr_type(whole)).sizes[part] == FR_DYNAMIC ? fr_known_dim(whole, part)
                                                                  : (MlirValue){0};
  return fr_is_index_list(fr_type(whole)) ? (MlirValue){0} : whole;
}

static bool is_part_of(MlirValue scalar, MlirValue whole, size_t part) {
  MlirOperation op = fr_definer(fr_without_rebinds(scalar));
  return (fr_op_is(op, "kernel.dim") || fr_op_is(op, "kernel.extract")) &&
         fr_without_rebinds(fr_operand(op, 0)).ptr == whole.ptr && fr_part_taken(op) == part;
}

fr_builder fr_builder_once_defined(MlirOperation user, fr_values values) {
  fr_builder b = fr_builder_before(user);
  MlirOperation last = {0};
  for (size_t i = 0; i < values.count; i++) {
    MlirOperation op = fr_definer(values.items[i]);
    if (op.ptr && mlirOperationGetBlock(op).ptr == b.block.ptr &&
        (!last.ptr || mlirOperationIsBeforeInBlock(last, op)))
      last = op;
  }
  b.before = last.ptr ? mlirOperationGetNextInBlock(last) : mlirBlockGetFirstOperation(b.block);
  return b;
}

// A guard without a user is one that exists already, and gains no operands.
static fr_size symbol_for(fr_guard_plan *guard, MlirValue whole, size_t part) {
  whole = fr_without_rebinds(whole);
  MlirContext context = mlirValueGetContext(whole);
  MlirValue scalar = fr_known_part(whole, part);
  int64_t constant =
      fr_is_buffer(fr_type(whole)) ? fr_layout_of(fr_type(whole)).sizes[part] : FR_DYNAMIC;
  if (constant != FR_DYNAMIC || (scalar.ptr && fr_match_index(scalar, &constant)))
    return fr_size_mul(fr_size_of(constant), fr_size_of(constant < 0 ? -1 : 1));

  scalar = scalar.ptr ? fr_without_rebinds(scalar) : scalar;
  for (size_t i = 0; i < guard->operands.count; i++)
    if (scalar.ptr ? fr_without_rebinds(guard->operands.items[i]).ptr == scalar.ptr
                   : is_part_of(guard->operands.items[i], whole, part))
      return fr_guard_symbol(context, i);
  if (!guard->user.ptr)
    return FR_SIZE_UNKNOWN;
  if (!scalar.ptr) {
    fr_builder b = fr_builder_once_defined(guard->user, FR_VALUES(whole));
    scalar = fr_is_buffer(fr_type(whole)) ? fr_kernel_dim(&b, whole, part)
                                          : fr_extract_index(&b, whole, part);
  }
  FR_PUSH(guard->arena, guard->operands, scalar);
  return fr_guard_symbol(context, guard->operands.count - 1);
}

fr_size fr_magnitude_for(fr_guard_plan *guard, MlirValue value) {
  MlirType type = fr_type(value);
  if (!fr_is_buffer(type) && !fr_is_index_list(type))
    return mlirTypeIsAVector(type) ? FR_SIZE_UNKNOWN : symbol_for(guard, value, 0);
  // As fr_overall_range has it.
  fr_size one = fr_size_of(1), overall = fr_part_count(type) ? symbol_for(guard, value, 0) : one;
  for (size_t i = 1; i < fr_part_count(type); i++) {
    fr_size part = symbol_for(guard, value, i);
    overall = fr_is_buffer(type) ? fr_size_mul(fr_size_max(overall, one), fr_size_max(part, one))
                                 : fr_size_max(overall, part);
  }
  return overall;
}

typedef struct translation {
  const fr_analysis *a;
  fr_guard_plan *guard;
  MlirOperation launch;
} translation;

static fr_size translate_symbol(fr_size symbol, void *data) {
  const translation *t = data;
  const fr_parameter *parameter = fr_map_get(&t->a->parameters, fr_size_symbol_name(symbol));
  return symbol_for(t->guard, fr_operand(t->launch, parameter->number), parameter->part);
}

fr_size fr_bound_at_launch(const fr_analysis *a, fr_guard_plan *guard, fr_size bound) {
  return fr_size_substitute(bound, translate_symbol, &(translation){a, guard, guard->user});
}

static fr_size zero(fr_size symbol, void *data) {
  (void)symbol, (void)data;
  return fr_size_of(0);
}

static bool can_fit(fr_size bound, unsigned bits) {
  fr_size least = fr_size_substitute(bound, zero, NULL);
  return fr_size_is_known(least) && least.constant <= limit_of(bits);
}

bool fr_require_bound(fr_guard_plan *guard, fr_size bound, unsigned bits) {
  if (!can_fit(bound, bits))
    return false;
  if (fr_size_proven_le(bound, fr_size_of(limit_of(bits))))
    return true;
  size_t kept = 0;
  for (size_t i = 0; i < guard->bounds.count; i++)
    if (fr_size_proven_le(bound, guard->bounds.items[i]))
      return true;
  for (size_t i = 0; i < guard->bounds.count; i++)
    if (!fr_size_proven_le(guard->bounds.items[i], bound))
      guard->bounds.items[kept++] = guard->bounds.items[i];
  guard->bounds.count = kept;
  FR_PUSH(guard->arena, guard->bounds, bound);
  return true;
}

MlirValue fr_emit_guard(fr_builder *b, const fr_guard_plan *guard, unsigned bits) {
  return fr_emit_with(b, "kernel.fits", mlirIntegerTypeGet(b->context, 1),
                      (fr_values){guard->operands.items, guard->operands.count},
                      FR_ATTRS({"bits", fr_int_attr(b->context, bits)},
                               {"bounds", fr_kernel_sizes_attr(b->context, guard->bounds.items,
                                                               guard->bounds.count)}));
}

static fr_guard_plan existing(const fr_analysis *a, MlirOperation fits) {
  fr_values operands = fits.ptr ? fr_operands_of(a->arena, fits) : FR_NO_VALUES;
  return (fr_guard_plan){.operands = {(MlirValue *)operands.items, operands.count, operands.count}};
}

// `fits` may be null: a bound may need no guard.
static bool is_implied(fr_size bound, MlirOperation fits, unsigned bits) {
  if (fr_size_proven_le(bound, fr_size_of(limit_of(bits))))
    return true;
  if (!fits.ptr || fr_get_int(fits, "bits") > bits)
    return false;
  MlirAttribute bounds = fr_get_attr(fits, "bounds");
  for (size_t i = 0; i < fr_attr_parameter_count(bounds); i++)
    if (fr_size_proven_le(bound, fr_kernel_size_at(bounds, i)))
      return true;
  return false;
}

static bool holds_at_launch(const fr_analysis *a, MlirOperation launch, fr_size bound,
                            unsigned bits) {
  for (const fr_guards *g = fr_facts_at(a, launch)->guards;; g = g->outer) {
    MlirOperation fits = g ? g->fits : (MlirOperation){0};
    fr_guard_plan guard = existing(a, fits);
    if (is_implied(fr_size_substitute(bound, translate_symbol, &(translation){a, &guard, launch}),
                   fits, bits))
      return true;
    if (!g)
      return false;
  }
}

static bool holds_at_launches(fr_analysis *a, const fr_callee *kernel, fr_size bound,
                              unsigned bits) {
  if (!bound.terms.ptr)
    return fr_size_is_known(bound) && bound.constant <= limit_of(bits);
  MlirAttribute question[] = {fr_size_to_attr(a->context, bound),
                              fr_get_attr(kernel->op, "sym_name"), fr_int_attr(a->context, bits)};
  const void *key = mlirArrayAttrGet(a->context, FR_COUNT(question), question).ptr;
  static const bool answers[] = {false, true};
  const bool *known = fr_map_get(&a->verdicts, key);
  if (known)
    return *known;
  bool holds = true;
  for (size_t s = 0; holds && s < kernel->sites.count; s++)
    holds = holds_at_launch(a, kernel->sites.items[s], bound, bits);
  fr_map_put(a->arena, &a->verdicts, key, &answers[holds]);
  return holds;
}

bool fr_range_fits(fr_analysis *a, const fr_callee *function, fr_range range, unsigned bits) {
  return (range.most <= limit_of(bits) || holds_at_launches(a, function, range.above, bits)) &&
         (range.least >= -limit_of(bits) || holds_at_launches(a, function, range.below, bits));
}

bool fr_fits_width(fr_analysis *a, const fr_callee *function, fr_range range, MlirType width) {
  return fr_width_holds(width, range.least, range.most) ||
         ((range.least >= 0 || !fr_width_is_unsigned(width)) &&
          fr_range_fits(a, function, range, fr_width_bits(width)));
}

bool fr_operand_fits(fr_analysis *a, const fr_callee *function, MlirOperation op, size_t index,
                     MlirType width) {
  fr_range range = fr_operand_range(a, op, index);
  if (fr_fits_width(a, function, range, width))
    return true;
  if (range.least < 0 && fr_width_is_unsigned(width))
    return false;
  for (const fr_guards *g = fr_facts_at(a, op)->guards; g; g = g->outer) {
    fr_guard_plan guard = existing(a, g->fits);
    if (is_implied(fr_magnitude_for(&guard, fr_operand(op, index)), g->fits, fr_width_bits(width)))
      return true;
  }
  return false;
}
