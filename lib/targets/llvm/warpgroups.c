// The ops of sm_90a's tensor cores and tensor memory accelerator, as PTX. A mask is a predicate and
// not a branch, so that warps stay converged for the instructions that need it.
#include "dialects/kernel/language.h"
#include "dialects/kernel/layouts.h"
#include "lib/targets/llvm/matrices.h"

#include <inttypes.h>

enum { FRAGMENT_SUMS = 4, FRAGMENT_COLUMNS = 8, SLICE_DEPTH = 16, ROW_BYTES = 128, UNIT = 16 };

// `constraints` is LLVM's list for the results and the operands. Memory may be read and written.
static MlirOperation emit_ptx(fr_builder *b, const char *text, const char *constraints,
                              fr_values operands, MlirType result) {
  const char *all = fr_format(b->context, "%s%s~{memory}", constraints, *constraints ? "," : "");
  return fr_create(
      b, "llvm.inline_asm",
      (fr_op_spec){.operands = operands,
                   .results = {&result, result.ptr != NULL},
                   .attrs = FR_ATTRS({"asm_string", fr_string_attr(b->context, text)},
                                     {"constraints", fr_string_attr(b->context, all)},
                                     {"has_side_effects", mlirUnitAttrGet(b->context)})});
}

static bool replace_with_ptx(fr_builder *b, MlirOperation op, const char *text,
                             const char *constraints, fr_values operands) {
  emit_ptx(b, text, constraints, operands, (MlirType){0});
  fr_erase(b, op);
  return true;
}

static MlirType i32(const fr_builder *b) { return mlirIntegerTypeGet(b->context, 32); }

static MlirValue resized(fr_builder *b, MlirOperation op, fr_values operands, size_t index,
                         MlirType type) {
  return fr_resize(b, operands.items[index], fr_type(fr_operand(op, index)), type);
}

static MlirValue shared_address(fr_builder *b, MlirOperation op, fr_values operands,
                                size_t buffer) {
  MlirValue start = fr_buffer_address(b, operands.items[buffer]);
  start = fr_emit(b, "llvm.ptrtoint", i32(b), FR_VALUES(fr_in_space(b, start, FR_SHARED_SPACE)));
  int64_t size = (int64_t)fr_dtype_size(fr_layout_of(fr_type(fr_operand(op, buffer))).dtype);
  MlirValue offset = fr_index_scale(b, resized(b, op, operands, buffer + 1, i32(b)), size);
  return fr_index_add(b, start, offset);
}

static void store_field(fr_builder *b, MlirValue map, size_t offset, size_t index,
                        MlirValue value) {
  MlirValue slot = fr_const_i64(b, (int64_t)(offset / sizeof(int64_t) + index));
  slot = fr_llvm_offset(b, map, fr_i64(b), slot);
  fr_create(b, "llvm.store", (fr_op_spec){.operands = FR_VALUES(value, slot)});
}

// The runtime encodes this description when it is handed to a launch.
static bool convert_map(fr_builder *b, MlirOperation op, fr_values operands,
                        fr_converter *converter) {
  (void)converter;
  MlirValue map = fr_llvm_alloca(b, fr_i64(b), sizeof(fr_abi_tensor_map) / sizeof(int64_t));
  fr_set_attr(fr_definer(map), FR_ATTR_TENSOR_MAP, mlirUnitAttrGet(b->context));
  size_t rank = fr_map_rank(op);
  int64_t size = (int64_t)fr_dtype_size(fr_layout_of(fr_type(fr_operand(op, 0))).dtype);
  store_field(b, map, offsetof(fr_abi_tensor_map, address), 0, fr_llvm_element(b, op, operands, 0));
  store_field(b, map, offsetof(fr_abi_tensor_map, rank), 0, fr_const_i64(b, (int64_t)rank));
  store_field(b, map, offsetof(fr_abi_tensor_map, swizzle_bytes), 0, fr_const_i64(b, ROW_BYTES));
  for (size_t i = 0; i < rank; i++) {
    int64_t box = !i ? FR_BOX_COLUMNS : i == 1 ? fr_get_int(op, "rows") : 1;
    store_field(b, map, offsetof(fr_abi_tensor_map, box), i, fr_const_i64(b, box));
    store_field(b, map, offsetof(fr_abi_tensor_map, sizes), i,
                resized(b, op, operands, 2 + i, fr_i64(b)));
    MlirValue stride = i ? resized(b, op, operands, 1 + rank + i, fr_i64(b)) : fr_const_i64(b, 1);
    store_field(b, map, offsetof(fr_abi_tensor_map, strides), i, fr_index_scale(b, stride, size));
  }
  fr_replace(b, op, FR_VALUES(map));
  return true;
}

static bool convert_init(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  MlirValue phases = shared_address(b, op, operands, 1);
  // Copies reach the mbarrier through another proxy than this store.
  return replace_with_ptx(b, op,
                          "@$0 mbarrier.init.shared::cta.b64 [$1], 1;\n"
                          "\t@$0 fence.proxy.async.shared::cta;",
                          "b,r", FR_VALUES(operands.items[0], phases));
}

static bool convert_expect(fr_builder *b, MlirOperation op, fr_values operands,
                           fr_converter *converter) {
  (void)converter;
  MlirValue phases = shared_address(b, op, operands, 1);
  const char *text =
      fr_format(b->context, "@$0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [$1], %" PRId64 ";",
                fr_get_int(op, "bytes"));
  return replace_with_ptx(b, op, text, "b,r", FR_VALUES(operands.items[0], phases));
}

// Before PTX 8.6 the destination must be called shared::cluster, which includes a block's own.
static bool convert_copy_box(fr_builder *b, MlirOperation op, fr_values operands,
                             fr_converter *converter) {
  (void)converter;
  enum { FIXED = 4 };
  size_t rank = operands.count - FR_BOX_MAP - 1;
  MlirValue arguments[FIXED + FR_MOST_MAP_RANK] = {operands.items[0], operands.items[FR_BOX_MAP]};
  arguments[2] = shared_address(b, op, operands, FR_BOX_TO);
  arguments[3] = shared_address(b, op, operands, 1);
  const char *coordinates = "", *constraints = "b,l,r,r";
  for (size_t i = 0; i < rank; i++) {
    arguments[FIXED + i] = resized(b, op, operands, FR_BOX_MAP + 1 + i, i32(b));
    coordinates = fr_format(b->context, "%s%s$%zu", coordinates, i ? ", " : "", FIXED + i);
    constraints = fr_format(b->context, "%s,r", constraints);
  }
  const char *text = fr_format(b->context,
                               "@$0 cp.async.bulk.tensor.%zud.shared::cluster.global.mbarrier::"
                               "complete_tx::bytes [$2], [$1, {%s}], [$3];",
                               rank, coordinates);
  return replace_with_ptx(b, op, text, constraints, (fr_values){arguments, FIXED + rank});
}

static bool convert_await(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  (void)converter;
  MlirValue phases = shared_address(b, op, operands, 0);
  MlirValue parity = resized(b, op, operands, 2, i32(b));
  return replace_with_ptx(
      b, op,
      "{\n\t.reg .pred has_ended;\n"
      "again:\n\tmbarrier.try_wait.parity.shared::cta.b64 has_ended, [$0], $1;\n"
      "\t@!has_ended bra again;\n\t}",
      "r,r", FR_VALUES(phases, parity));
}

// PTX that changes the sums among the last operands in place. They are $0 on, and the integer
// `inputs` follow them.
static bool replace_in_place(fr_builder *b, MlirOperation op, fr_values operands, const char *text,
                             fr_values inputs) {
  fr_arena arena = {0};
  size_t fragments = fr_result_count(op), count = fragments * FRAGMENT_SUMS;
  MlirValue *arguments = FR_NEW(&arena, MlirValue, inputs.count + count);
  const char *constraints = "=f";
  for (size_t i = 1; i < count; i++)
    constraints = fr_arena_format(&arena, "%s,=f", constraints);
  for (size_t i = 0; i < inputs.count; i++) {
    arguments[i] = inputs.items[i];
    bool is_word = mlirTypeEqual(fr_type(arguments[i]), i32(b));
    constraints = fr_arena_format(&arena, "%s,%c", constraints, is_word ? 'r' : 'l');
  }
  for (size_t i = 0; i < count; i++)
    constraints = fr_arena_format(&arena, "%s,%zu", constraints, i);
  for (size_t i = 0; i < fragments; i++)
    fr_unpack_lanes(b, operands.items[operands.count - fragments + i],
                    arguments + inputs.count + i * FRAGMENT_SUMS);
  MlirType type = fr_struct_of(mlirF32TypeGet(b->context), count);
  MlirValue fields = fr_result(
      emit_ptx(b, text, constraints, (fr_values){arguments, inputs.count + count}, type), 0);
  for (size_t i = 0; i < fragments; i++)
    arguments[i] = fr_pack_fields(b, fields, (int64_t)i * FRAGMENT_SUMS, fr_type(fr_result(op, i)));
  fr_replace(b, op, (fr_values){arguments, fragments});
  fr_arena_release(&arena);
  return true;
}

// A matrix descriptor counts in units of 16 bytes: the address in bits 0 to 13, the distance
// between transposed boxes from bit 16, and that between groups of eight rows from bit 32.
static MlirValue describe_matrix(fr_builder *b, MlirValue address, int64_t transposed_rows) {
  enum { ADDRESS_MASK = 0x3fff, SWIZZLE_OF_128_BYTES = 1 };
  int64_t boxes = transposed_rows ? transposed_rows * ROW_BYTES / UNIT : 1;
  int64_t fixed = (int64_t)SWIZZLE_OF_128_BYTES << 62 | (int64_t)8 * ROW_BYTES / UNIT << 32;
  MlirValue units = fr_binary(b, "arith.divui", address, fr_const_i32(b, UNIT));
  units = fr_binary(b, "arith.andi", units, fr_const_i32(b, ADDRESS_MASK));
  units = fr_emit(b, "arith.extui", fr_i64(b), FR_VALUES(units));
  return fr_index_add(b, units, fr_const_i64(b, fixed | boxes << 16));
}

// An instruction's text, up to its factors.
static const char *begin_product(fr_arena *arena, MlirOperation op) {
  const char *element = fr_attr_text(fr_get_attr(op, "element")), *sums = "$0";
  for (size_t i = 1; i < fr_result_count(op) * FRAGMENT_SUMS; i++)
    sums = fr_arena_format(arena, "%s,$%zu", sums, i);
  return fr_arena_format(arena, "wgmma.mma_async.sync.aligned.m64n%zuk16.f32.%s.%s {%s}",
                         fr_result_count(op) * FRAGMENT_COLUMNS, element, element, sums);
}

// One piece of PTX, so that nothing which touches the sums can come between the fence and the
// commit. ptxas would then run the products one at a time.
static bool convert_product(fr_builder *b, MlirOperation op, fr_values operands,
                            fr_converter *converter) {
  (void)converter;
  enum { SLICES = FR_BOX_COLUMNS / SLICE_DEPTH };
  const bool transposed[] = {fr_get_attr(op, "transposed_lhs").ptr != NULL,
                             fr_get_attr(op, "transposed_rhs").ptr != NULL};
  MlirValue descriptors[SLICES][2];
  for (size_t side = 0; side < 2; side++) {
    MlirValue first = describe_matrix(b, shared_address(b, op, operands, 2 * side),
                                      transposed[side] ? FR_BOX_COLUMNS : 0);
    int64_t step = SLICE_DEPTH * (transposed[side] ? ROW_BYTES : ROW_BYTES / FR_BOX_COLUMNS) / UNIT;
    for (int64_t k = 0; k < SLICES; k++)
      descriptors[k][side] = fr_index_add(b, first, fr_const_i64(b, k * step));
  }
  fr_arena arena = {0};
  size_t count = fr_result_count(op) * FRAGMENT_SUMS;
  const char *text = "wgmma.fence.sync.aligned;", *head = begin_product(&arena, op);
  for (size_t k = 0; k < SLICES; k++)
    text = fr_arena_format(&arena, "%s\n\t%s, $%zu, $%zu, 1, 1, 1, %d, %d;", text, head,
                           count + 2 * k, count + 2 * k + 1, transposed[0], transposed[1]);
  text = fr_arena_format(&arena, "%s\n\twgmma.commit_group.sync.aligned;", text);
  replace_in_place(b, op, operands, text, (fr_values){descriptors[0], (size_t)2 * SLICES});
  fr_arena_release(&arena);
  return true;
}

static bool convert_held_product(fr_builder *b, MlirOperation op, fr_values operands,
                                 fr_converter *converter) {
  (void)converter;
  enum { WORDS = 4 };
  fr_arena arena = {0};
  size_t slices = operands.count - fr_result_count(op) - 2;
  MlirValue *inputs = FR_NEW(&arena, MlirValue, slices * (WORDS + 1));
  MlirValue first =
      describe_matrix(b, shared_address(b, op, operands, 0), (int64_t)slices * SLICE_DEPTH);
  const char *text = "wgmma.fence.sync.aligned;", *head = begin_product(&arena, op);
  for (size_t k = 0; k < slices; k++) {
    size_t at = k * (WORDS + 1), n = fr_result_count(op) * FRAGMENT_SUMS + at;
    fr_unpack_lanes(b, operands.items[2 + k], inputs + at);
    inputs[at + WORDS] =
        fr_index_add(b, first, fr_const_i64(b, (int64_t)k * SLICE_DEPTH * ROW_BYTES / UNIT));
    text = fr_arena_format(&arena, "%s\n\t%s, {$%zu,$%zu,$%zu,$%zu}, $%zu, 1, 1, 1, 1;", text, head,
                           n, n + 1, n + 2, n + 3, n + WORDS);
  }
  text = fr_arena_format(&arena, "%s\n\twgmma.commit_group.sync.aligned;", text);
  replace_in_place(b, op, operands, text, (fr_values){inputs, slices * (WORDS + 1)});
  fr_arena_release(&arena);
  return true;
}

static bool convert_fence(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  (void)operands, (void)converter;
  return replace_with_ptx(b, op, "fence.proxy.async.shared::cta;", "", FR_NO_VALUES);
}

static bool convert_wait(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  const char *text = fr_format(b->context, "wgmma.wait_group.sync.aligned %" PRId64 ";",
                               fr_get_int(op, "pending"));
  return operands.count ? replace_in_place(b, op, operands, text, FR_NO_VALUES)
                        : replace_with_ptx(b, op, text, "", FR_NO_VALUES);
}

static const fr_conversion_rule rules[] = {
    {"kernel.tensor_map", convert_map},      {"kernel.init_phases", convert_init},
    {"kernel.expect_bytes", convert_expect}, {"kernel.copy_box", convert_copy_box},
    {"kernel.await_phase", convert_await},   {"kernel.warpgroup_mma", convert_product},
    {"kernel.wait_mma", convert_wait},       {"kernel.warpgroup_mma_held", convert_held_product},
    {"kernel.fence_tiles", convert_fence},
};

const fr_conversion_rules fr_warpgroups_to_llvm = FR_RULES(rules);
