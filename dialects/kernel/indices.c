// Ops on indices: widths, lists, and the checks that guard them.
#include "dialects/kernel/ops.h"
#include "lib/ir/size_terms.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool verify_rebind(MlirOperation op) {
  MlirType from = fr_type(fr_operand(op, 0)), to = fr_type(fr_result(op, 0));
  const char *obstacle = fr_rebind_obstacle(from, to);
  return !obstacle || fr_op_error(op, "cannot rebind %s to %s: %s", fr_type_text(from),
                                  fr_type_text(to), obstacle);
}

static fr_folded fold_rebind(MlirOperation op, const MlirAttribute *constants) {
  MlirValue source = fr_operand(op, 0);
  MlirType type = fr_type(fr_result(op, 0));
  if (mlirTypeEqual(fr_type(source), type))
    return (fr_folded){.value = source};
  int64_t value;
  if (constants[0].ptr && fr_match_index(source, &value) && fr_width_holds(type, value, value) &&
      (mlirTypeIsAIndex(type) || mlirIntegerTypeIsSignless(type)))
    return (fr_folded){.constant = mlirIntegerAttrGet(type, value)};
  return (fr_folded){0};
}

// A narrowing claims that the value fits, so it may go only if the next one claims as much.
static bool merge_rebinds(fr_builder *b, MlirOperation op) {
  MlirOperation inner = fr_producer(op, 0);
  if (!fr_op_is(inner, "kernel.rebind"))
    return false;
  MlirValue source = fr_operand(inner, 0);
  MlirType middle = fr_type(fr_operand(op, 0)), result = fr_type(fr_result(op, 0));
  if (fr_is_narrowing(fr_type(source), middle) && fr_is_narrowing(result, middle))
    return false;
  fr_replace(b, op, FR_VALUES(fr_rebind(b, source, result)));
  return true;
}

static bool verify_pack(MlirOperation op) {
  MlirType list = fr_type(fr_result(op, 0));
  if (!fr_is_index_list(list) || fr_index_list_length(list) != fr_operand_count(op))
    return fr_op_error(op, "%zu indices do not make %s", fr_operand_count(op), fr_type_text(list));
  return fr_verify_index_operands(op, 0, fr_operand_count(op));
}

static int64_t position_of(MlirOperation extract) {
  return mlirIntegerAttrGetValueInt(fr_get_attr(extract, "position"));
}

static bool verify_extract(MlirOperation op) {
  MlirType list = fr_type(fr_operand(op, 0)), result = fr_type(fr_result(op, 0));
  if (!fr_is_index_list(list) || !fr_is_index_scalar(result))
    return fr_op_error(op, "takes an index list and gives an index");
  return (position_of(op) >= 0 && position_of(op) < (int64_t)fr_index_list_length(list)) ||
         fr_op_error(op, "a list of %zu has no position %" PRId64, fr_index_list_length(list),
                     position_of(op));
}

// Follows one index back through the list's making, keeping each width that it passed through.
static bool extract_at_source(fr_builder *b, MlirOperation op) {
  MlirOperation maker = fr_producer(op, 0);
  MlirValue index;
  if (fr_op_is(maker, "kernel.pack"))
    index = fr_operand(maker, (size_t)position_of(op));
  else if (fr_op_is(maker, "kernel.rebind"))
    index = fr_extract_index(b, fr_operand(maker, 0), (size_t)position_of(op));
  else
    return false;
  b->loc = mlirOperationGetLocation(maker);
  index = fr_rebind(b, index, fr_width_of(fr_type(fr_result(maker, 0))));
  b->loc = mlirOperationGetLocation(op);
  fr_replace(b, op, FR_VALUES(fr_rebind(b, index, fr_type(fr_result(op, 0)))));
  return true;
}

const fr_rule fr_index_list_rules[] = {{"kernel.extract", extract_at_source}};

static bool verify_product(MlirOperation op) {
  MlirType type = fr_type(fr_result(op, 0));
  if (!fr_is_index_scalar(type) || fr_width_bits(type) != 64 ||
      !mlirTypeEqual(type, fr_type(fr_operand(op, 0))) ||
      !mlirTypeEqual(type, fr_type(fr_operand(op, 1))))
    return fr_op_error(op, "its operands and result must all be index, or all i64");
  return fr_verify_on_host(op);
}

static bool is_bit(MlirType type) { return fr_dtype_of_type(type) == FR_BOOL; }

static bool verify_check(MlirOperation op) {
  const char *error = fr_string_of_attr(fr_get_attr(op, "error"));
  if (!is_bit(fr_type(fr_operand(op, 0))))
    return fr_op_error(op, "its condition must be i1");
  if (fr_operand_count(op) > 5)
    return fr_op_error(op, "its message can show 4 values, not %zu", fr_operand_count(op) - 1);
  if (strcmp(error, "shape") != 0 && strcmp(error, "index") != 0)
    return fr_op_error(op, "its error is shape or index, not '%s'", error);
  return fr_verify_index_operands(op, 1, fr_operand_count(op) - 1);
}

static bool drop_passed_check(fr_builder *b, MlirOperation op) {
  int64_t passed;
  if (!fr_match_int(fr_operand(op, 0), &passed) || !passed)
    return false;
  fr_erase(b, op);
  return true;
}

fr_size fr_guard_symbol(MlirContext context, size_t operand) {
  return fr_size_symbol(context, fr_format(context, "v%zu", operand));
}

size_t fr_guard_operand(MlirAttribute symbol) {
  const char *name = fr_string_of_attr(symbol);
  size_t operand = name[0] ? strtoul(name + 1, NULL, 10) : 0;
  fr_size expected = fr_guard_symbol(mlirAttributeGetContext(symbol), operand);
  return fr_size_same(fr_size_of_atom(symbol), expected) ? operand : SIZE_MAX;
}

// Such a bound grows with its symbols, so floating point computes it without overflow.
static bool is_growing(fr_size bound, MlirOperation op) {
  for (size_t t = 0; t < fr_size_term_count(bound); t++)
    for (size_t f = 0; f < fr_size_degree(bound, t); f++) {
      fr_atom atom = fr_size_atom(bound, t, f);
      bool growing = atom.kind == FR_ATOM_SYMBOL
                         ? fr_guard_operand(atom.attr) < fr_operand_count(op)
                         : is_growing(atom.x, op) && is_growing(atom.y, op) &&
                               (atom.kind != FR_ATOM_FLOORDIV || fr_size_is_constant(atom.y));
      if (!growing || fr_size_coefficient(bound, t) < 0)
        return false;
    }
  return bound.constant >= 0;
}

static bool verify_fits(MlirOperation op) {
  MlirAttribute bounds = fr_get_attr(op, "bounds");
  int64_t bits = mlirIntegerAttrGetValueInt(fr_get_attr(op, "bits"));
  if (!fr_is_kernel_sizes(bounds) || !is_bit(fr_type(fr_result(op, 0))) || bits < 2 || bits > 64)
    return fr_op_error(op, "takes #kernel.sizes as its bounds and 2 to 64 bits, and gives i1");
  for (size_t i = 0; i < fr_attr_parameter_count(bounds); i++)
    if (!is_growing(fr_kernel_size_at(bounds, i), op))
      return fr_op_error(op, "bound %zu must grow with the operands, which are named v0, v1...", i);
  return fr_verify_index_operands(op, 0, fr_operand_count(op));
}

static const fr_op_def ops[] = {
    {.name = "rebind",
     .summary = "The same index, index list or buffer in another width. It must fit.",
     .operands = "source",
     .results = "result",
     .traits = FR_MAY_FAIL,
     .verify = verify_rebind,
     .fold = fold_rebind,
     .canonicalize = merge_rebinds},
    {.name = "pack",
     .summary = "Makes an index list.",
     .operands = "indices...",
     .results = "list",
     .traits = FR_MAY_FAIL,
     .verify = verify_pack},
    {.name = "extract",
     .summary = "One index of a list.",
     .operands = "list",
     .results = "index",
     .attributes = "position: int",
     .traits = FR_MAY_FAIL,
     .verify = verify_extract,
     .canonicalize = extract_at_source},
    {.name = "product",
     .summary = "The product of two sizes; an error if its magnitude is past 2^56.",
     .operands = "lhs, rhs",
     .results = "product",
     .traits = FR_MAY_FAIL,
     .verify = verify_product},
    {.name = "check",
     .summary =
         "Fails the call with a message unless its condition holds. What follows may assume it.",
     .operands = "condition, values...",
     .attributes = "error: keyword, message: string",
     .verify = verify_check,
     .canonicalize = drop_passed_check},
    {.name = "fits",
     .summary =
         "Whether every bound fits `bits` signed bits; v0, v1... are the operands' magnitudes.",
     .operands = "values...",
     .results = "fits",
     .attributes = "bits: int, bounds: any",
     .traits = FR_PURE,
     .verify = verify_fits},
};

const fr_op_table fr_kernel_index_ops = FR_OP_TABLE(ops);

size_t fr_part_taken(MlirOperation op) {
  return (size_t)mlirIntegerAttrGetValueInt(
      fr_get_attr(op, fr_op_is(op, "kernel.dim") ? "axis" : "position"));
}

MlirValue fr_extract_index(fr_builder *b, MlirValue list, size_t position) {
  return fr_emit_with(b, "kernel.extract", fr_width_of(fr_type(list)), FR_VALUES(list),
                      FR_ATTRS({"position", fr_int_attr(b->context, (int64_t)position)}));
}

void fr_kernel_check(fr_builder *b, MlirValue condition, const char *error, const char *message,
                     fr_values values) {
  MlirValue operands[5] = {condition};
  for (size_t i = 0; i < values.count; i++)
    operands[i + 1] = values.items[i];
  fr_create(b, "kernel.check",
            (fr_op_spec){.operands = {operands, values.count + 1},
                         .attrs = FR_ATTRS({"error", fr_string_attr(b->context, error)},
                                           {"message", fr_string_attr(b->context, message)})});
}
