// What a kernel needs of its arguments for narrow indices to serve, and how to say that.
#include "lib/passes/widths/widths.h"

static void need_bound(fr_needs *needs, fr_size bound, unsigned bits) {
  // What has no bound, or one that can never fit, stays wide in every variant.
  if (fr_size_is_known(bound))
    fr_require_bound(&needs->guard, bound, bits);
}

static void need(fr_needs *needs, fr_range range, unsigned bits) {
  if (!bits)
    return;
  fr_exact limit = ((fr_exact)1 << (bits - 1)) - 1;
  if (range.most > limit)
    need_bound(needs, range.above, bits);
  if (range.least < -limit)
    need_bound(needs, range.below, bits);
}

static void need_value(fr_analysis *a, fr_needs *needs, MlirValue value, unsigned bits) {
  if (fr_is_unbound(fr_type(value)))
    need(needs, fr_defined_range(a, value), bits);
}

// Scratch memory is small whatever the sizes are.
static void note_offset(fr_needs *needs, MlirValue buffer, fr_range bytes) {
  if (!fr_op_is(fr_definer(fr_buffer_source(buffer)), "kernel.scratch") &&
      bytes.most >= needs->largest_offset.most)
    needs->largest_offset = bytes;
}

static void need_op(fr_analysis *a, fr_needs *needs, MlirOperation op, unsigned bits) {
  fr_access access;
  for (size_t i = 0; i < fr_result_count(op); i++)
    need_value(a, needs, fr_result(op, i), bits);
  if (fr_op_is(op, "scf.for") && fr_is_unbound(fr_type(fr_operand(op, 0))))
    need(needs, fr_facts_at(a, op)->increment, bits);
  // A callee may reach all of a buffer.
  for (size_t i = 0; fr_callee_name(op) && i < fr_operand_count(op); i++) {
    MlirValue buffer = fr_operand(op, i);
    if (!fr_is_buffer(fr_type(buffer)))
      continue;
    fr_exact size = (fr_exact)fr_dtype_size(fr_layout_of(fr_type(buffer)).dtype);
    note_offset(needs, buffer,
                fr_range_mul(fr_operand_range(a, op, i), fr_range_between(size, size)));
  }
  if (!fr_match_access(op, &access))
    return;
  fr_range bytes = fr_byte_range(a, op, &access);
  if (fr_is_unbound(fr_type(access.offset)))
    need(needs, bytes, bits);
  note_offset(needs, access.buffer, bytes);
}

fr_needs fr_find_needs(fr_analysis *a, const fr_callee *kernel, unsigned bits) {
  fr_needs needs = {.guard.arena = a->arena};
  fr_analyse(a, kernel);
  MlirBlock body = fr_body(kernel->op, 0);
  for (size_t i = 0; bits && i < fr_argument_count(body); i++) {
    MlirValue parameter = fr_argument(body, i);
    need_value(a, &needs, parameter, bits);
    if (fr_is_buffer(fr_type(parameter)))
      needs.is_too_large |= fr_defined_range(a, parameter).least >= (fr_exact)1 << (bits - 1);
  }
  fr_op_list ops = fr_collect_ops(a->arena, kernel->op, NULL);
  for (size_t i = 0; i < ops.count; i++)
    need_op(a, &needs, ops.items[i], bits);
  return needs;
}

static fr_size size_on_host(MlirValue value, int depth);

static fr_size part_on_host(MlirValue whole, size_t part, int depth) {
  MlirValue scalar = fr_known_part(whole, part);
  if (scalar.ptr)
    return size_on_host(scalar, depth);
  whole = fr_without_rebinds(whole);
  if (!fr_is_buffer(fr_type(whole)))
    return FR_SIZE_UNKNOWN;
  int64_t size = fr_layout_of(fr_type(whole)).sizes[part];
  if (size != FR_DYNAMIC || !fr_op_is(fr_owner_of(whole), "func.func"))
    return fr_size_of(size);
  size_t number = (size_t)mlirBlockArgumentGetArgNumber(whole);
  MlirAttribute sizes = fr_signature_attr(fr_owner_of(whole), "arg_attrs", number, FR_KERNEL_SIZES);
  if (fr_is_kernel_sizes(sizes) && part < fr_attr_parameter_count(sizes))
    return fr_kernel_size_at(sizes, part);
  MlirContext context = mlirValueGetContext(whole);
  return fr_size_symbol(context, fr_format(context, "arg%zu_dim%zu", number, part));
}

// In the symbols that the user declared, where it is made of those.
static fr_size size_on_host(MlirValue value, int depth) {
  static const struct {
    const char *name;
    fr_size (*apply)(fr_size x, fr_size y);
  } ops[] = {{"kernel.product", fr_size_mul},  {"arith.muli", fr_size_mul},
             {"arith.addi", fr_size_add},      {"arith.subi", fr_size_sub},
             {"arith.minsi", fr_size_min},     {"arith.maxsi", fr_size_max},
             {"arith.divsi", fr_size_floordiv}};
  MlirOperation op = fr_definer(value);
  int64_t constant;
  if (fr_match_int(value, &constant))
    return fr_size_of(constant);
  if (!op.ptr || !depth)
    return FR_SIZE_UNKNOWN;
  MlirAttribute name = fr_get_attr(op, FR_KERNEL_NAME);
  if (name.ptr && mlirAttributeIsAString(name))
    return fr_size_symbol(mlirValueGetContext(value), fr_string_of_attr(name));
  if (fr_op_is(op, "kernel.rebind"))
    return size_on_host(fr_operand(op, 0), depth - 1);
  if (fr_op_is(op, "kernel.dim"))
    return part_on_host(fr_operand(op, 0), (size_t)fr_get_int(op, "axis"), depth - 1);
  for (size_t i = 0; i < FR_COUNT(ops); i++)
    if (fr_op_is(op, ops[i].name))
      return ops[i].apply(size_on_host(fr_operand(op, 0), depth - 1),
                          size_on_host(fr_operand(op, 1), depth - 1));
  return FR_SIZE_UNKNOWN;
}

typedef struct launch_site {
  const fr_analysis *a;
  MlirOperation launch;
} launch_site;

static fr_size in_users_symbols(fr_size symbol, void *data) {
  enum { DEPTH = 10 };
  const launch_site *site = data;
  const fr_parameter *parameter = fr_map_get(&site->a->parameters, fr_size_symbol_name(symbol));
  MlirValue operand = fr_operand(site->launch, parameter->number);
  fr_size size = fr_is_index_scalar(fr_type(operand))
                     ? size_on_host(operand, DEPTH)
                     : part_on_host(operand, parameter->part, DEPTH);
  fr_range range =
      fr_facts_at(site->a, site->launch)->operands[parameter->number]->parts[parameter->part];
  if (fr_size_is_known(size))
    return range.least >= 0 ? size : fr_size_max(size, fr_size_mul(size, fr_size_of(-1)));
  return fr_size_symbol(site->a->context,
                        fr_format(site->a->context, "argument%zu", parameter->number));
}

// For the kernel's last launch: where launches differ, as layers do, it tends to reach furthest.
static fr_size as_users_size(const fr_analysis *a, const fr_callee *kernel, fr_size bound) {
  if (!bound.terms.ptr)
    return bound;
  return fr_size_substitute(bound, in_users_symbols,
                            &(launch_site){a, kernel->sites.items[kernel->sites.count - 1]});
}

const char *fr_explain_offset(const fr_analysis *a, const fr_callee *kernel,
                              const fr_needs *needs) {
  fr_range offset = needs->largest_offset;
  fr_size bound = as_users_size(a, kernel, offset.above);
  const char *number = fr_exact_text(a->context, offset.most);
  if (!bound.terms.ptr)
    return offset.most < FR_MAX_SIZE
               ? fr_format(a->context, "byte offsets reach %s at most", number)
               : "byte offsets depend on data";
  const char *text = fr_size_text(a->context, bound);
  return offset.most < FR_MAX_SIZE
             ? fr_format(a->context, "byte offsets stay within %s, which is %s at most", text,
                         number)
             : fr_format(a->context, "byte offsets stay within %s", text);
}

const char *fr_explain_guard(const fr_analysis *a, const fr_callee *kernel, const fr_needs *needs,
                             unsigned bits) {
  fr_guard_plan shown = {.arena = a->arena};
  for (size_t i = 0; i < needs->guard.bounds.count; i++)
    fr_require_bound(&shown, as_users_size(a, kernel, needs->guard.bounds.items[i]), bits);
  const char *text = "";
  for (size_t i = 0; i < shown.bounds.count; i++)
    text = fr_format(a->context, "%s%s%s < 2^%u", text, i ? " and " : "",
                     fr_size_text(a->context, shown.bounds.items[i]), bits - 1);
  return shown.bounds.count ? text : "its arguments are small enough";
}
