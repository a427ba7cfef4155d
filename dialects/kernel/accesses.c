// Loads and stores.
//
// A position is an index for each axis, an index list, or one index that counts elements in
// row-major order. With a vector value, a scalar index starts consecutive elements and a vector
// index gives each lane's own. Where the mask is false, memory is untouched and a load gives 0.
#include "dialects/kernel/ops.h"

typedef struct position {
  fr_use buffer, indices[FR_MAX_RANK], mask;
  MlirType types[FR_MAX_RANK];
  size_t count;
  bool masked;
} position;

// %buffer[%i, %j : i32] if %mask :
static bool parse_position(fr_parser *parser, position *at) {
  MlirContext context = fr_parser_context(parser);
  if (!fr_parse_use(parser, &at->buffer) || !fr_parse(parser, "["))
    return false;
  for (bool more = !fr_accept(parser, "]"); more; at->count++) {
    if (at->count == FR_MAX_RANK)
      return fr_parser_error(parser, "more than %d indices", FR_MAX_RANK);
    at->types[at->count] = mlirIndexTypeGet(context);
    if (!fr_parse_use(parser, &at->indices[at->count]) ||
        (fr_accept(parser, ":") && !fr_parse_type(parser, &at->types[at->count])))
      return false;
    more = fr_accept(parser, ",");
    if (!more && !fr_parse(parser, "]"))
      return false;
  }
  at->masked = fr_accept(parser, "if");
  if (at->masked) {
    fr_parser_add_attribute(parser, "masked", mlirUnitAttrGet(context));
    if (!fr_parse_use(parser, &at->mask))
      return false;
  }
  return fr_parse_other_attributes(parser, false) && fr_parse(parser, ":");
}

static MlirType mask_type(MlirType value) {
  MlirType bit = mlirIntegerTypeGet(mlirTypeGetContext(value), 1);
  return mlirTypeIsAVector(value) ? fr_type_like(value, bit) : bit;
}

static bool resolve_position(fr_parser *parser, const position *at, MlirType buffer,
                             MlirType value) {
  if (!fr_resolve_use(parser, at->buffer, buffer))
    return false;
  for (size_t i = 0; i < at->count; i++)
    if (!fr_resolve_use(parser, at->indices[i], at->types[i]))
      return false;
  return !at->masked || fr_resolve_use(parser, at->mask, mask_type(value));
}

static bool parse_load(fr_parser *parser) {
  position at = {0};
  MlirType buffer, value;
  if (!parse_position(parser, &at) || !fr_parse_type(parser, &buffer) || !fr_parse(parser, "->") ||
      !fr_parse_type(parser, &value))
    return false;
  fr_parser_add_result(parser, value);
  return resolve_position(parser, &at, buffer, value);
}

static bool parse_store(fr_parser *parser) {
  position at = {0};
  fr_use stored;
  MlirType buffer, value;
  return fr_parse_use(parser, &stored) && fr_parse(parser, ",") && parse_position(parser, &at) &&
         fr_parse_type(parser, &value) && fr_parse(parser, ",") && fr_parse_type(parser, &buffer) &&
         fr_resolve_use(parser, stored, value) && resolve_position(parser, &at, buffer, value);
}

static bool parse_prefetch(fr_parser *parser) {
  position at = {0};
  MlirType buffer;
  if (fr_accept(parser, "distant"))
    fr_parser_add_attribute(parser, "distant", mlirUnitAttrGet(fr_parser_context(parser)));
  return parse_position(parser, &at) && fr_parse_type(parser, &buffer) &&
         resolve_position(parser, &at, buffer, buffer);
}

static void print_access(fr_printer *printer, MlirOperation op) {
  fr_access access = {0};
  fr_match_access(op, &access);
  fr_print(printer, "%s", fr_get_attr(op, "distant").ptr ? " distant " : " ");
  if (access.stored.ptr) {
    fr_print_value(printer, access.stored);
    fr_print(printer, ", ");
  }
  fr_print_value(printer, access.buffer);
  fr_print(printer, "[");
  for (size_t i = 0; i < access.index_count; i++) {
    MlirValue index = fr_operand(op, access.first_index + i);
    fr_print(printer, "%s", i ? ", " : "");
    fr_print_value(printer, index);
    if (!mlirTypeIsAIndex(fr_type(index)))
      fr_print(printer, " : %s", fr_type_text(fr_type(index)));
  }
  fr_print(printer, "]");
  if (access.mask.ptr) {
    fr_print(printer, " if ");
    fr_print_value(printer, access.mask);
  }
  fr_print_other_attributes(printer, op, false);
  fr_print(printer, " : ");
  if (access.stored.ptr)
    fr_print(printer, "%s, ", fr_type_text(fr_type(access.stored)));
  fr_print_type(printer, fr_type(access.buffer));
  if (fr_result_count(op))
    fr_print(printer, " -> %s", fr_type_text(fr_type(fr_result(op, 0))));
}

static bool verify_indices(MlirOperation op, const fr_access *access, size_t rank, MlirType value) {
  MlirType first = access->offset.ptr ? fr_type(access->offset) : (MlirType){0};
  if (first.ptr && mlirTypeIsAVector(first))
    return (fr_width_of(first).ptr && mlirTypeEqual(mask_type(first), mask_type(value))) ||
           fr_op_error(op, "a vector of indices needs a value with as many lanes");
  bool is_list = fr_is_index_list(first);
  size_t count = is_list ? fr_index_list_length(first) : access->index_count;
  if (count != rank && (is_list || count != 1))
    return fr_op_error(op, "a buffer of rank %zu is given %zu indices", rank, count);
  return is_list || fr_verify_index_operands(op, access->first_index, count);
}

static bool verify_access(MlirOperation op) {
  fr_access access;
  if (!fr_match_access(op, &access))
    return fr_op_error(op, "is masked but has no mask");
  if (!fr_is_buffer(fr_type(access.buffer)))
    return fr_op_error(op, "needs a buffer, not %s", fr_type_text(fr_type(access.buffer)));

  MlirContext context = mlirOperationGetContext(op);
  fr_buffer_layout layout = fr_layout_of(fr_type(access.buffer));
  MlirType storage = fr_storage_type(context, layout.dtype);
  MlirType bits = mlirIntegerTypeGet(context, 8 * (unsigned)fr_dtype_size(layout.dtype));
  MlirType value = access.stored.ptr     ? fr_type(access.stored)
                   : fr_result_count(op) ? fr_type(fr_result(op, 0))
                                         : storage;
  bool is_lanes = mlirTypeIsAVector(value) && mlirShapedTypeGetRank(value) == 1 &&
                  !mlirVectorTypeIsScalable(value);
  MlirType element = is_lanes ? fr_element_type(value) : value;
  if (!mlirTypeEqual(element, storage) && !mlirTypeEqual(element, bits))
    return fr_op_error(op, "an element of this buffer is %s, not %s", fr_type_text(storage),
                       fr_type_text(element));
  if (access.mask.ptr && fr_op_is(op, "kernel.prefetch"))
    return fr_op_error(op, "takes no mask");
  if (access.mask.ptr && !mlirTypeEqual(fr_type(access.mask), mask_type(value)))
    return fr_op_error(op, "its mask must be %s", fr_type_text(mask_type(value)));
  return verify_indices(op, &access, layout.rank, value);
}

static const fr_op_def ops[] = {
    {.name = "load",
     .summary = "Reads an element, or a vector of them; as an integer, their bits.",
     .operands = "buffer, indices_and_mask...",
     .results = "value",
     .attributes = "masked?: unit",
     .traits = FR_READS,
     .description = "Written `kernel.load %x[%i, %j : i32] if %mask : buffer -> f32`.",
     .parse = parse_load,
     .print = print_access,
     .verify = verify_access},
    {.name = "store",
     .summary = "Writes an element, or a vector of them.",
     .operands = "value, buffer, indices_and_mask...",
     .attributes = "masked?: unit",
     .traits = FR_WRITES,
     .description = "Written `kernel.store %v, %x[%i] if %mask : f32, buffer`.",
     .parse = parse_store,
     .print = print_access,
     .verify = verify_access},
    {.name = "prefetch",
     .summary = "Hints that an element, which may be out of range, will be read soon or later.",
     .operands = "buffer, index",
     .attributes = "distant?: unit",
     .description = "Written `kernel.prefetch distant %x[%i] : buffer`.",
     .parse = parse_prefetch,
     .print = print_access,
     .verify = verify_access},
};

const fr_op_table fr_kernel_access_ops = FR_OP_TABLE(ops);

bool fr_match_access(MlirOperation op, fr_access *out) {
  size_t is_store = fr_op_is(op, "kernel.store");
  if (!is_store && !fr_op_is(op, "kernel.load") && !fr_op_is(op, "kernel.prefetch"))
    return false;
  size_t masked = fr_get_attr(op, "masked").ptr != NULL, count = fr_operand_count(op);
  if (count < is_store + 1 + masked)
    return false;
  *out = (fr_access){.buffer = fr_operand(op, is_store),
                     .first_index = is_store + 1,
                     .index_count = count - is_store - 1 - masked};
  if (is_store)
    out->stored = fr_operand(op, 0);
  if (out->index_count == 1)
    out->offset = fr_operand(op, out->first_index);
  if (masked)
    out->mask = fr_operand(op, count - 1);
  return true;
}

static MlirAttribute masked_attr(fr_builder *b, MlirValue mask) {
  return mask.ptr ? mlirUnitAttrGet(b->context) : mlirAttributeGetNull();
}

MlirValue fr_kernel_load(fr_builder *b, MlirType type, MlirValue buffer, MlirValue offset,
                         MlirValue mask) {
  MlirValue operands[] = {buffer, offset, mask};
  return fr_emit_with(b, "kernel.load", type, (fr_values){operands, mask.ptr ? 3 : 2},
                      FR_ATTRS({"masked", masked_attr(b, mask)}));
}

void fr_kernel_store(fr_builder *b, MlirValue value, MlirValue buffer, MlirValue offset,
                     MlirValue mask) {
  MlirValue operands[] = {value, buffer, offset, mask};
  fr_create(b, "kernel.store",
            (fr_op_spec){.operands = {operands, mask.ptr ? 4 : 3},
                         .attrs = FR_ATTRS({"masked", masked_attr(b, mask)})});
}
