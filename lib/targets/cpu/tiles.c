// Tiles are functions that all the products of a module share, because they are the slowest code
// to compile. Their offsets are plain 64-bit numbers, whatever widths their callers use.
#include "lib/targets/cpu/tile_loops.h"

#include <inttypes.h>
#include <string.h>

typedef struct callee {
  const fr_product *product;
  const fr_tile_kind *kind;
  // As bits by the values' numbers: those that are left out, and those that are compiled in as 1.
  unsigned absent, ones;
} callee;

unsigned fr_tile_unroll(const fr_product *product, int64_t depth) {
  enum { SUMS_THAT_HIDE_THE_LOOP = 16, SHORTEST_UNROLLED = 32 };
  bool is_small = product->tile_rows * product->vectors < SUMS_THAT_HIDE_THE_LOOP;
  return is_small && depth >= SHORTEST_UNROLLED ? 4 : 1;
}

unsigned fr_tile_heights(const fr_product *product, int64_t rows) {
  unsigned most = product->tile_rows;
  return rows < 0 ? (2U << most) - 2 : (1U << rows % most & ~1U) | (unsigned)(rows >= most) << most;
}

static size_t pick_arguments(const callee *c, const MlirValue *in, MlirValue *arguments) {
  size_t count = 0;
  for (size_t i = 0; i < FR_TILE_VALUE_COUNT; i++)
    if (!((c->absent | c->ones) >> i & 1))
      arguments[count++] = in[i];
  return count;
}

static void call_for_rows(fr_builder *b, const callee *c, const MlirValue *in,
                          unsigned possible_rows);

// Multiplies if there is one possibility; otherwise picks the function for the rows it is given.
static void define_function(fr_builder b, const char *name, const callee *c, fr_values arguments,
                            unsigned possible_rows) {
  MlirType types[FR_TILE_VALUE_COUNT];
  for (size_t i = 0; i < arguments.count; i++)
    types[i] = fr_type(arguments.items[i]);
  MlirType type = mlirFunctionTypeGet(b.context, (intptr_t)arguments.count, types, 0, NULL);
  MlirOperation function = fr_create(
      &b, "func.func",
      (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b.context, name)},
                                     {"sym_visibility", fr_string_attr(b.context, "private")},
                                     {"function_type", mlirTypeAttrGet(type)}),
                   .regions = 1});
  b = fr_builder_in_new_block(&b, function, 0, (fr_types){types, arguments.count});
  MlirValue in[FR_TILE_VALUE_COUNT] = {0};
  for (size_t i = 0, next = 0; i < FR_TILE_VALUE_COUNT; i++)
    if (!(c->absent >> i & 1))
      in[i] = c->ones >> i & 1 ? fr_const_int(&b, mlirIntegerTypeGet(b.context, 64), 1)
                               : fr_argument(b.block, next++);

  bool is_one = !(possible_rows & (possible_rows - 1));
  for (unsigned rows = c->product->tile_rows; rows > 0; rows--) {
    if (!(possible_rows >> rows & 1))
      continue;
    if (is_one) {
      fr_emit_tile(&b, c->product, c->kind, in, rows);
      continue;
    }
    MlirValue wanted = fr_const_int(&b, fr_type(in[FR_TILE_ROWS]), rows);
    fr_branch branch = fr_if(&b, fr_cmpi(&b, FR_EQ, in[FR_TILE_ROWS], wanted));
    call_for_rows(&branch.then, c, in, 1U << rows);
    fr_yield(&branch.then, FR_NO_VALUES);
  }
  fr_create(&b, "func.return", (fr_op_spec){0});
}

// It says all that the function depends on.
static const char *name_of(MlirContext context, const callee *c, MlirValue panels,
                           unsigned possible_rows) {
  const fr_product *product = c->product;
  const fr_tile_kind *kind = c->kind;
  const char *name = fr_format(context, "cpu.tile.%s.%" PRId64, fr_dtype_name(product->dtype),
                               product->panel_width);
  if ((int64_t)product->vectors * product->lanes < product->panel_width)
    name = fr_format(context, "%s.first%u", name, product->vectors * product->lanes);
  if (kind->widening)
    name = fr_format(context, "%s.%s.%s.group%" PRId64, name, kind->widening,
                     fr_dtype_name(fr_layout_of(fr_type(panels)).dtype), kind->group_depth);
  name = fr_format(context, "%s%s.by%u%s.fetch%u.form%x.%x.rows", name,
                   kind->is_in_pairs ? ".pairs" : "", kind->unroll,
                   kind->is_ragged ? ".ragged" : "", kind->fetchers, c->absent, c->ones);
  for (unsigned rows = 1; rows <= product->tile_rows; rows++)
    if (possible_rows >> rows & 1)
      name = fr_format(context, "%s%u", name, rows);
  return name;
}

static void call_for_rows(fr_builder *b, const callee *c, const MlirValue *in,
                          unsigned possible_rows) {
  const char *name = name_of(b->context, c, in[FR_TILE_PANELS], possible_rows);
  MlirValue picked[FR_TILE_VALUE_COUNT];
  fr_values arguments = {picked, pick_arguments(c, in, picked)};

  // These functions come first in the module.
  MlirBlock module =
      fr_body(fr_enclosing(mlirBlockGetParentOperation(b->block), "builtin.module"), 0);
  MlirOperation op = mlirBlockGetFirstOperation(module);
  while (fr_op_is(op, "func.func") && !fr_is_host_function(op) && fr_symbol_name(op) != name)
    op = mlirOperationGetNextInBlock(op);
  if (!fr_op_is(op, "func.func") || fr_symbol_name(op) != name) {
    fr_builder top = fr_builder_before(mlirBlockGetFirstOperation(module));
    top.loc = b->loc;
    define_function(top, name, c, arguments, possible_rows);
  }
  fr_create(b, "kernel.call",
            (fr_op_spec){
                .operands = arguments,
                .attrs = FR_ATTRS({"callee", mlirFlatSymbolRefAttrGet(b->context, fr_str(name))})});
}

// The functions serve buffers of every size and width.
static MlirValue any_buffer(fr_builder *b, MlirValue buffer) {
  fr_buffer_layout layout = fr_layout_of(fr_type(buffer));
  MlirValue count = fr_const_index(b, 1);
  for (size_t d = 0; d < layout.rank; d++)
    count = fr_index_mul(b, count, fr_kernel_dim(b, buffer, d));
  MlirType type = fr_with_width(fr_flat_buffer_type(b->context, layout.dtype, FR_DYNAMIC),
                                mlirIntegerTypeGet(b->context, 64));
  return fr_emit(b, "kernel.view", type, FR_VALUES(buffer, count));
}

void fr_call_tile(fr_builder *b, const fr_product *product, const fr_tile_call *call) {
  const unsigned worth_compiling_in =
      1U << FR_TILE_LHS_ROW_STRIDE | 1U << FR_TILE_LHS_COLUMN_STRIDE | 1U << FR_TILE_PANEL_COUNT;
  MlirValue in[FR_TILE_VALUE_COUNT] = {
      call->lhs.buffer,    call->lhs.offset,    call->lhs.stride,    call->lhs_column_stride,
      call->panels.buffer, call->panels.offset, call->panels.stride, call->sums.buffer,
      call->sums.offset,   call->sums.stride,   call->rows,          call->panel_count,
      call->depth,         call->continues,     call->upcoming,      call->scales.buffer,
      call->scales.offset, call->scales.stride, call->first_depth};
  memcpy(in + FR_TILE_LATER_ROWS, call->later_rows, sizeof call->later_rows);
  fr_tile_kind kind = call->kind;
  kind.is_ragged &= kind.unroll > 1 || kind.is_in_pairs;
  callee c = {product, &kind, 0, 0};
  for (size_t i = 0; i < FR_TILE_VALUE_COUNT; i++) {
    int64_t constant;
    if (!in[i].ptr)
      c.absent |= 1U << i;
    else if (worth_compiling_in >> i & 1 && fr_match_int(in[i], &constant) && constant == 1)
      c.ones |= 1U << i;
    else if (i != FR_TILE_CONTINUES)
      in[i] = fr_is_buffer(fr_type(in[i])) ? any_buffer(b, in[i]) : fr_as_i64(b, in[i]);
  }
  call_for_rows(b, &c, in, call->possible_rows);
}
