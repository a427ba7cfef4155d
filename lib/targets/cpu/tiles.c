// The innermost loop of a matrix product, which keeps a tile of sums in registers.
//
// It is a function that all the products of a module share, because it is the slowest code to
// compile. Its offsets are plain 64-bit numbers, whatever widths its callers use.
#include "lib/targets/cpu/matmul.h"

#include <inttypes.h>

enum {
  LHS,
  LHS_OFFSET,
  LHS_ROW_STRIDE,
  LHS_COLUMN_STRIDE,
  PANEL,
  PANEL_OFFSET,
  SUMS,
  SUMS_OFFSET,
  SUMS_ROW_STRIDE,
  DEPTH,
  CONTINUES,
  UPCOMING,
  ROWS,
  SCALES, // this and the rest are left out without scales
  SCALES_OFFSET,
  FIRST_DEPTH,
  PARAMETER_COUNT,
};

enum { MOST_SUMS = 32, CACHE_LINE = 64, PREFETCH_BYTES = 1024 };

// What the functions differ in, besides their rows.
typedef struct tile_kind {
  const fr_product *product;
  fr_dtype stored;
  const char *widening;
  bool is_in_pairs;
  int64_t group_depth;
  size_t parameter_count;
} tile_kind;

// offset + count * stride
static MlirValue advance(fr_builder *b, MlirValue offset, MlirValue stride, int64_t count) {
  return fr_index_add(b, offset, fr_index_scale(b, stride, count));
}

static MlirValue plus(fr_builder *b, MlirValue offset, int64_t count) {
  return fr_index_add(b, offset, fr_const_int(b, fr_type(offset), count));
}

static MlirValue sum_offset(fr_builder *b, const fr_product *product, const MlirValue *in,
                            unsigned i) {
  MlirValue row = advance(b, in[SUMS_OFFSET], in[SUMS_ROW_STRIDE], i / product->vectors);
  return plus(b, row, (int64_t)(i % product->vectors) * product->lanes);
}

static void prefetch(fr_builder *b, MlirValue buffer, MlirValue offset, bool is_distant) {
  MlirAttribute distant = is_distant ? mlirUnitAttrGet(b->context) : mlirAttributeGetNull();
  fr_create(
      b, "kernel.prefetch",
      (fr_op_spec){.operands = FR_VALUES(buffer, offset), .attrs = FR_ATTRS({"distant", distant})});
}

static void load_panel_row(fr_builder *b, const tile_kind *kind, const MlirValue *in,
                           MlirValue offset, MlirValue *columns) {
  unsigned lanes = kind->product->lanes;
  MlirType stored = fr_lanes_type(fr_storage_type(b->context, kind->stored), lanes);
  MlirType vector = fr_lanes_type(fr_storage_type(b->context, kind->product->dtype), lanes);
  for (unsigned v = 0; v < kind->product->vectors; v++) {
    columns[v] =
        fr_load_lanes(b, stored, in[PANEL], plus(b, offset, (int64_t)v * lanes), (MlirValue){0});
    if (kind->widening)
      columns[v] = fr_emit(b, kind->widening, vector, FR_VALUES(columns[v]));
  }
}

static void scale_panel_row(fr_builder *b, const tile_kind *kind, const MlirValue *in, MlirValue k,
                            MlirValue *columns) {
  MlirValue group = fr_binary(b, "arith.divui", fr_index_add(b, in[FIRST_DEPTH], k),
                              fr_const_int(b, fr_type(k), kind->group_depth));
  MlirValue row = advance(b, in[SCALES_OFFSET], group, kind->product->panel_width);
  for (unsigned v = 0; v < kind->product->vectors; v++) {
    MlirValue offset = plus(b, row, (int64_t)v * kind->product->lanes);
    MlirValue scales = fr_kernel_load(b, fr_type(columns[v]), in[SCALES], offset, (MlirValue){0});
    columns[v] = fr_binary(b, "arith.mulf", columns[v], scales);
  }
}

static void prefetch_after(fr_builder *b, const tile_kind *kind, const MlirValue *in, unsigned rows,
                           MlirValue k) {
  int64_t size = (int64_t)fr_dtype_size(kind->stored), line = CACHE_LINE / size;
  int64_t width = kind->product->panel_width;
  MlirValue panel_row = advance(b, in[PANEL_OFFSET], k, width);
  for (int64_t at = 0; at < width; at += line)
    prefetch(b, in[PANEL], plus(b, panel_row, at + PREFETCH_BYTES / size), false);
  if (rows == kind->product->tile_rows)
    prefetch(b, in[PANEL], advance(b, in[UPCOMING], k, line < width ? line : width), true);
}

static void emit_step(fr_builder *b, const tile_kind *kind, const MlirValue *in, unsigned rows,
                      MlirValue k, MlirValue *sums) {
  const fr_product *product = kind->product;
  MlirType vector = fr_type(sums[0]), element = fr_element_type(vector);
  MlirValue none = {0}, columns[MOST_SUMS];
  load_panel_row(b, kind, in, advance(b, in[PANEL_OFFSET], k, product->panel_width), columns);
  if (kind->group_depth)
    scale_panel_row(b, kind, in, k, columns);
  prefetch_after(b, kind, in, rows, k);

  MlirValue lhs_column = fr_index_add(b, in[LHS_OFFSET], fr_index_mul(b, k, in[LHS_COLUMN_STRIDE]));
  for (unsigned r = 0; r < rows; r++) {
    MlirValue offset = advance(b, lhs_column, in[LHS_ROW_STRIDE], r);
    MlirValue x = fr_load_lanes(b, kind->is_in_pairs ? mlirBF16TypeGet(b->context) : element,
                                in[LHS], offset, none);
    if (kind->is_in_pairs)
      x = fr_emit(b, "arith.extf", element, FR_VALUES(x));
    x = fr_splat(b, x, product->lanes);
    for (unsigned v = 0; v < product->vectors; v++) {
      MlirValue *sum = &sums[r * product->vectors + v];
      *sum = fr_emit(b, "math.fma", vector, FR_VALUES(x, columns[v], *sum));
    }
  }
}

static MlirValue as_bf16(fr_builder *b, MlirValue bits) {
  MlirType type = fr_type_like(fr_type(bits), mlirBF16TypeGet(b->context));
  return fr_emit(b, "arith.bitcast", type, FR_VALUES(bits));
}

static MlirValue add_dot_of_pairs(fr_builder *b, MlirValue sum, MlirValue x, MlirValue y) {
  const int32_t segments[] = {3, 0};
  return fr_emit_with(
      b, "llvm.call_intrinsic", fr_type(sum), FR_VALUES(sum, x, y),
      FR_ATTRS({"intrin", fr_string_attr(b->context, "llvm.x86.avx512bf16.dpbf16ps.512")},
               {"operandSegmentSizes", mlirDenseI32ArrayGet(b->context, 2, segments)},
               {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)}));
}

// Terms k and k + 1. The left factor's column stride is 1.
static void emit_pair(fr_builder *b, const tile_kind *kind, const MlirValue *in, unsigned rows,
                      MlirValue k, MlirValue *sums) {
  const fr_product *product = kind->product;
  MlirType i16 = mlirIntegerTypeGet(b->context, 16);
  unsigned width = (unsigned)product->panel_width, count = 2 * product->lanes;
  MlirValue none = {0}, terms[2], columns[MOST_SUMS];
  for (int i = 0; i < 2; i++) {
    MlirValue offset = advance(b, in[PANEL_OFFSET], plus(b, k, i), width);
    terms[i] = fr_kernel_load(b, fr_lanes_type(i16, width), in[PANEL], offset, none);
    prefetch_after(b, kind, in, rows, plus(b, k, i));
  }
  int64_t picks[MOST_SUMS];
  for (unsigned v = 0; v < product->vectors; v++) {
    for (unsigned i = 0; i < count; i++)
      picks[i] = i % 2 * width + v * product->lanes + i / 2;
    columns[v] = as_bf16(b, fr_shuffle_lanes(b, terms[0], terms[1], picks, count));
  }
  for (unsigned i = 0; i < count; i++)
    picks[i] = i % 2;
  for (unsigned r = 0; r < rows; r++) {
    MlirValue offset = advance(b, fr_index_add(b, in[LHS_OFFSET], k), in[LHS_ROW_STRIDE], r);
    MlirValue pair = fr_kernel_load(b, fr_lanes_type(i16, 2), in[LHS], offset, none);
    MlirValue x = as_bf16(b, fr_shuffle_lanes(b, pair, pair, picks, count));
    for (unsigned v = 0; v < product->vectors; v++) {
      MlirValue *sum = &sums[r * product->vectors + v];
      *sum = add_dot_of_pairs(b, *sum, x, columns[v]);
    }
  }
}

// Adds the terms of `span`, which takes one or two at a time, to `sums`.
static void emit_terms(fr_builder *b, const tile_kind *kind, const MlirValue *in, unsigned rows,
                       fr_span span, MlirValue *sums) {
  unsigned count = rows * kind->product->vectors;
  MlirValue step = fr_const_int(b, fr_type(span.end), span.lanes);
  fr_loop loop = fr_for(b, span.begin, span.end, step, (fr_values){sums, count});
  for (unsigned i = 0; i < count; i++)
    sums[i] = fr_loop_carried(&loop, i);
  (span.lanes == 2 ? emit_pair : emit_step)(&loop.body, kind, in, rows, loop.index, sums);
  fr_yield(&loop.body, (fr_values){sums, count});
  for (unsigned i = 0; i < count; i++)
    sums[i] = fr_result(loop.op, i);
}

static void emit_tile(fr_builder *b, const tile_kind *kind, const MlirValue *in, unsigned rows) {
  const fr_product *product = kind->product;
  MlirType i64 = fr_type(in[DEPTH]), types[MOST_SUMS];
  MlirType vector = fr_lanes_type(fr_storage_type(b->context, product->dtype), product->lanes);
  MlirValue sums[MOST_SUMS] = {0}, zeros[MOST_SUMS], none = {0};
  unsigned count = rows * product->vectors;
  MlirValue zero = fr_const_float(b, vector, 0);
  for (unsigned i = 0; i < count; i++) {
    types[i] = vector;
    zeros[i] = zero;
  }
  fr_branch start = fr_if_else(b, in[CONTINUES], (fr_types){types, count});
  for (unsigned i = 0; i < count; i++)
    sums[i] = fr_kernel_load(&start.then, vector, in[SUMS], sum_offset(&start.then, product, in, i),
                             none);
  fr_yield(&start.then, (fr_values){sums, count});
  fr_yield(&start.otherwise, (fr_values){zeros, count});
  for (unsigned i = 0; i < count; i++)
    sums[i] = fr_result(start.op, i);

  MlirValue first = fr_const_int(b, i64, 0);
  if (kind->is_in_pairs) {
    MlirValue even = fr_binary(b, "arith.andi", in[DEPTH], fr_const_int(b, i64, -2));
    emit_terms(b, kind, in, rows, (fr_span){first, even, 2, false}, sums);
    first = even;
  }
  emit_terms(b, kind, in, rows, (fr_span){first, in[DEPTH], 1, false}, sums);
  for (unsigned i = 0; i < count; i++)
    fr_kernel_store(b, sums[i], in[SUMS], sum_offset(b, product, in, i), none);
}

static void call_for_rows(fr_builder *b, const tile_kind *kind, const MlirValue *in,
                          unsigned possible_rows);

// Multiplies if there is one possibility; otherwise picks the function for the rows it is given.
static void define_function(fr_builder b, const char *name, const tile_kind *kind,
                            const MlirValue *arguments, unsigned possible_rows) {
  MlirType types[PARAMETER_COUNT];
  for (size_t i = 0; i < kind->parameter_count; i++)
    types[i] = fr_type(arguments[i]);
  MlirType type = mlirFunctionTypeGet(b.context, (intptr_t)kind->parameter_count, types, 0, NULL);
  MlirOperation function = fr_create(
      &b, "func.func",
      (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b.context, name)},
                                     {"sym_visibility", fr_string_attr(b.context, "private")},
                                     {"function_type", mlirTypeAttrGet(type)}),
                   .regions = 1});
  b = fr_builder_in_new_block(&b, function, 0, (fr_types){types, kind->parameter_count});
  MlirValue in[PARAMETER_COUNT] = {0};
  for (size_t i = 0; i < kind->parameter_count; i++)
    in[i] = fr_argument(b.block, i);

  bool is_one = !(possible_rows & (possible_rows - 1));
  for (unsigned rows = kind->product->tile_rows; rows > 0; rows--) {
    if (!(possible_rows >> rows & 1))
      continue;
    if (is_one) {
      emit_tile(&b, kind, in, rows);
      continue;
    }
    MlirValue wanted = fr_const_int(&b, fr_type(in[ROWS]), rows);
    fr_branch branch = fr_if(&b, fr_cmpi(&b, FR_EQ, in[ROWS], wanted));
    call_for_rows(&branch.then, kind, in, 1U << rows);
    fr_yield(&branch.then, FR_NO_VALUES);
  }
  fr_create(&b, "func.return", (fr_op_spec){0});
}

static void call_for_rows(fr_builder *b, const tile_kind *kind, const MlirValue *in,
                          unsigned possible_rows) {
  const fr_product *product = kind->product;
  const char *name = fr_format(b->context, "cpu.tile.%s.%" PRId64, fr_dtype_name(product->dtype),
                               product->panel_width);
  if ((int64_t)product->vectors * product->lanes < product->panel_width)
    name = fr_format(b->context, "%s.first%u", name, product->vectors * product->lanes);
  if (kind->widening)
    name = fr_format(b->context, "%s.%s.%s.group%" PRId64, name, kind->widening,
                     fr_dtype_name(kind->stored), kind->group_depth);
  name = fr_format(b->context, "%s%s.rows", name, kind->is_in_pairs ? ".pairs" : "");
  for (unsigned rows = 1; rows <= product->tile_rows; rows++)
    if (possible_rows >> rows & 1)
      name = fr_format(b->context, "%s%u", name, rows);

  // These functions come first in the module.
  MlirBlock module =
      fr_body(fr_enclosing(mlirBlockGetParentOperation(b->block), "builtin.module"), 0);
  MlirOperation op = mlirBlockGetFirstOperation(module);
  while (fr_op_is(op, "func.func") && !fr_is_host_function(op) && fr_symbol_name(op) != name)
    op = mlirOperationGetNextInBlock(op);
  if (!fr_op_is(op, "func.func") || fr_symbol_name(op) != name) {
    fr_builder top = fr_builder_before(mlirBlockGetFirstOperation(module));
    top.loc = b->loc;
    define_function(top, name, kind, in, possible_rows);
  }
  fr_create(b, "kernel.call",
            (fr_op_spec){
                .operands = {in, kind->parameter_count},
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
  MlirValue in[PARAMETER_COUNT] = {call->lhs.buffer,
                                   call->lhs.offset,
                                   call->lhs.row_stride,
                                   call->lhs.column_stride,
                                   call->panel.buffer,
                                   call->panel.offset,
                                   call->sums.buffer,
                                   call->sums.offset,
                                   call->sums.row_stride,
                                   call->depth,
                                   call->continues,
                                   call->upcoming,
                                   call->rows,
                                   call->scales.buffer,
                                   call->scales.offset,
                                   call->first_depth};
  tile_kind kind = {product,           fr_layout_of(fr_type(call->panel.buffer)).dtype,
                    call->widening,    call->is_in_pairs,
                    call->group_depth, call->group_depth ? PARAMETER_COUNT : SCALES};
  for (size_t i = 0; i < kind.parameter_count; i++)
    if (i != CONTINUES)
      in[i] = fr_is_buffer(fr_type(in[i])) ? any_buffer(b, in[i]) : fr_as_i64(b, in[i]);
  call_for_rows(b, &kind, in, call->possible_rows);
}
