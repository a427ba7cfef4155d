// The ops that give buffers, in the LLVM dialect.
#include "lib/targets/llvm/to_llvm.h"

#include <mlir-c/Dialect/LLVM.h>

static fr_buffer_layout result_layout(MlirOperation op) {
  return fr_layout_of(fr_type(fr_result(op, 0)));
}

// The op's operands from `first` on are the dynamic sizes.
static bool replace_with_buffer(fr_builder *b, MlirOperation op, MlirValue address,
                                fr_values operands, size_t first) {
  MlirType type = fr_type(fr_result(op, 0)), width = fr_llvm_type(fr_width_of(type), NULL);
  MlirValue fields[FR_MAX_RANK + 1] = {address};
  for (size_t i = first; i < operands.count; i++)
    fields[1 + i - first] = fr_resize(b, operands.items[i], fr_type(fr_operand(op, i)), width);
  MlirValue buffer = fr_llvm_aggregate(b, fr_llvm_type(type, NULL),
                                       (fr_values){fields, 1 + operands.count - first});
  fr_replace(b, op, FR_VALUES(buffer));
  return true;
}

static void all_sizes(fr_builder *b, MlirOperation op, fr_values operands, MlirValue *sizes) {
  fr_buffer_layout layout = result_layout(op);
  for (size_t d = 0, next = 0; d < layout.rank; d++) {
    bool is_dynamic = layout.sizes[d] == FR_DYNAMIC;
    sizes[d] = is_dynamic
                   ? fr_resize(b, operands.items[next], fr_type(fr_operand(op, next)), fr_i64(b))
                   : fr_const_i64(b, layout.sizes[d]);
    next += is_dynamic;
  }
}

// Saturates, so that the runtime refuses what would have wrapped around.
static MlirValue byte_count(fr_builder *b, MlirOperation op, fr_values operands) {
  fr_buffer_layout layout = result_layout(op);
  int64_t count = fr_static_count(&layout), size = (int64_t)fr_dtype_size(layout.dtype);
  if (count != FR_DYNAMIC)
    return fr_const_i64(b, count * size);
  MlirValue sizes[FR_MAX_RANK], bytes = fr_const_i64(b, size), most = fr_const_i64(b, INT64_MAX);
  all_sizes(b, op, operands, sizes);
  for (size_t d = 0; d < layout.rank; d++) {
    MlirValue overflowed, product = fr_llvm_multiply(b, bytes, sizes[d], &overflowed);
    bytes = fr_select(b, overflowed, most, product);
  }
  return fr_binary(b, "arith.minui", bytes, most);
}

static MlirValue call_allocate(fr_builder *b, MlirOperation op, MlirValue bytes,
                               fr_converter *converter) {
  MlirValue site = fr_site(fr_converter_data(converter), b, FR_CODE_MEMORY, "");
  MlirOperation call =
      fr_device_of(op) == FR_ON_HOST
          ? fr_call_runtime(b, offsetof(fr_abi_call, allocate), FR_VALUES(bytes, site),
                            fr_llvm_pointer(b))
          : fr_call_runtime(b, offsetof(fr_abi_call, gpu_allocate),
                            FR_VALUES(fr_const_i64(b, fr_device_of(op)), bytes, site),
                            fr_llvm_pointer(b));
  return fr_result(call, 0);
}

static void store_to(fr_builder *b, MlirValue slot, MlirValue value) {
  fr_create(b, "llvm.store", (fr_op_spec){.operands = FR_VALUES(value, slot)});
}

// The op keeps its memory from one run to the next. Growing at least twofold bounds all that it
// ever takes by four times the most that it needs.
static MlirValue reuse_or_allocate(fr_builder *b, MlirOperation op, MlirValue bytes,
                                   fr_converter *converter) {
  MlirValue address = fr_llvm_alloca(b, fr_llvm_pointer(b), 1);
  MlirValue capacity = fr_llvm_alloca(b, fr_i64(b), 1);
  fr_builder entry = fr_builder_after(fr_definer(capacity));
  entry.rewriter = b->rewriter;
  store_to(&entry, capacity, fr_const_i64(&entry, -1));

  MlirValue held = fr_llvm_load_slot(b, fr_i64(b), capacity, 0);
  fr_builder grow = fr_if(b, fr_cmpi(b, FR_SGT, bytes, held)).then;
  MlirValue wanted =
      fr_binary(&grow, "arith.maxsi", bytes, fr_binary(&grow, "arith.addi", held, held));
  store_to(&grow, capacity, wanted);
  store_to(&grow, address, call_allocate(&grow, op, wanted, converter));
  fr_yield(&grow, FR_NO_VALUES);
  return fr_llvm_load_slot(b, fr_llvm_pointer(b), address, 0);
}

static bool convert_alloc(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  MlirValue bytes = byte_count(b, op, operands);
  MlirValue address = fr_get_attr(op, "transient").ptr ? reuse_or_allocate(b, op, bytes, converter)
                                                       : call_allocate(b, op, bytes, converter);
  return replace_with_buffer(b, op, address, operands, 0);
}

static bool convert_scratch(fr_builder *b, MlirOperation op, fr_values operands,
                            fr_converter *converter) {
  // The runtime's memory would pile up if a loop launched the kernel.
  enum { MOST_ON_STACK = 4096 };
  fr_buffer_layout layout = result_layout(op);
  int64_t size = fr_static_count(&layout) * (int64_t)fr_dtype_size(layout.dtype);
  if (!fr_enclosing(op, "kernel.grid").ptr && !fr_enclosing(op, "kernel.blocks").ptr)
    return size > MOST_ON_STACK
               ? convert_alloc(b, op, operands, converter)
               : replace_with_buffer(b, op, fr_llvm_alloca(b, fr_i64(b), size / 8 + 1), operands,
                                     0);
  MlirAttribute bytes = fr_int_attr(b->context, size);
  const char *kind = fr_get_attr(op, "dynamic").ptr  ? FR_ATTR_DYNAMIC_BYTES
                     : fr_op_is(op, "kernel.shared") ? FR_ATTR_SHARED_BYTES
                                                     : FR_ATTR_SCRATCH_BYTES;
  MlirValue stand_in =
      fr_emit_with(b, "llvm.mlir.zero", fr_llvm_pointer(b), FR_NO_VALUES, FR_ATTRS({kind, bytes}));
  return replace_with_buffer(b, op, stand_in, operands, 0);
}

static bool convert_output(fr_builder *b, MlirOperation op, fr_values operands,
                           fr_converter *converter) {
  (void)converter;
  size_t rank = result_layout(op).rank;
  MlirValue sizes[FR_MAX_RANK], array = fr_llvm_alloca(b, fr_i64(b), (int64_t)rank + 1);
  all_sizes(b, op, operands, sizes);
  for (size_t d = 0; d < rank; d++) {
    MlirValue slot = fr_llvm_offset(b, array, fr_i64(b), fr_const_i64(b, (int64_t)d));
    store_to(b, slot, sizes[d]);
  }
  MlirValue index = fr_const_i64(b, fr_get_int(op, "index"));
  MlirOperation call = fr_call_runtime(b, offsetof(fr_abi_call, output), FR_VALUES(index, array),
                                       fr_llvm_pointer(b));
  return replace_with_buffer(b, op, fr_result(call, 0), operands, 0);
}

static bool replace_with_slot(fr_builder *b, MlirOperation op, size_t table, size_t index) {
  MlirValue address =
      fr_llvm_load_slot(b, fr_llvm_pointer(b), fr_context_member(b, table), (int64_t)index);
  return replace_with_buffer(b, op, address, FR_NO_VALUES, 0);
}

static bool convert_weight(fr_builder *b, MlirOperation op, fr_values operands,
                           fr_converter *converter) {
  (void)operands;
  fr_lowering *l = fr_converter_data(converter);
  fr_buffer_layout layout = result_layout(op);
  MlirAttribute name = fr_get_attr(op, "name");
  MlirAttribute weight = fr_describe_buffer(b->context, name, &layout, mlirAttributeGetNull(),
                                            false, fr_get_attr(op, FR_KERNEL_DEVICE));
  size_t number = fr_intern(l->arena, &l->weights, &l->weight_numbers, name.ptr, weight);
  if (!mlirAttributeEqual(l->weights.items[number], weight))
    return fr_op_error(op, "%s has another dtype, device or other sizes elsewhere",
                       fr_attr_text(name));
  return replace_with_slot(b, op, offsetof(fr_abi_call, weights), number);
}

static bool convert_state(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  (void)operands;
  fr_lowering *l = fr_converter_data(converter);
  fr_buffer_layout layout = result_layout(op);
  int64_t bytes = fr_static_count(&layout) * (int64_t)fr_dtype_size(layout.dtype);
  MlirAttribute size = fr_int_attr(b->context, bytes);
  size_t number =
      fr_intern(l->arena, &l->state, &l->state_numbers, fr_get_attr(op, "index").ptr, size);
  if (number == l->state_devices.count)
    FR_PUSH(l->arena, l->state_devices, fr_int_attr(b->context, fr_device_of(op)));
  if (mlirIntegerAttrGetValueInt(l->state.items[number]) < bytes)
    l->state.items[number] = size;
  return replace_with_slot(b, op, offsetof(fr_abi_call, state), number);
}

static MlirAttribute bytes_of(fr_lowering *l, MlirAttribute dense, const fr_buffer_layout *layout) {
  size_t count = (size_t)fr_static_count(layout), size = fr_dtype_size(layout->dtype);
  char *bytes = FR_NEW(l->arena, char, count *size);
  const char *raw = mlirDenseElementsAttrGetRawData(dense);
  bool is_splat = mlirDenseElementsAttrIsSplat(dense);
  for (size_t i = 0; i < count * size; i++)
    bytes[i] = layout->dtype == FR_BOOL
                   ? (char)mlirDenseElementsAttrGetBoolValue(dense, (intptr_t)i)
                   : raw[is_splat ? i % size : i];
  return mlirStringAttrGet(mlirAttributeGetContext(dense),
                           mlirStringRefCreate(bytes, count * size));
}

static bool convert_constant(fr_builder *b, MlirOperation op, fr_values operands,
                             fr_converter *converter) {
  fr_lowering *l = fr_converter_data(converter);
  fr_buffer_layout layout = result_layout(op);
  MlirAttribute bytes = bytes_of(l, fr_get_attr(op, "value"), &layout);
  MlirType type = mlirLLVMArrayTypeGet(mlirIntegerTypeGet(b->context, 8),
                                       (unsigned)mlirStringAttrGetValue(bytes).length);
  const char *name = fr_format(b->context, "constant.%zu", l->symbol_count++);
  fr_builder module = *b;
  module.block = fr_body(l->module, 0);
  module.before = mlirBlockGetFirstOperation(module.block);
  fr_create(&module, "llvm.mlir.global",
            (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b->context, name)},
                                           {"global_type", mlirTypeAttrGet(type)}, {"value", bytes},
                                           {"constant", mlirUnitAttrGet(b->context)},
                                           {"alignment", fr_int_attr(b->context, FR_ABI_ALIGNMENT)},
                                           {"linkage", mlirLLVMLinkageAttrGet(
                                                           b->context, MlirLLVMLinkagePrivate)}),
                         .regions = 1});
  return replace_with_buffer(b, op, fr_llvm_address_of(b, name), operands, 0);
}

MlirValue fr_buffer_address(fr_builder *b, MlirValue buffer) {
  return fr_llvm_field(b, buffer, 0, fr_llvm_pointer(b));
}

static bool convert_view(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  return replace_with_buffer(b, op, fr_buffer_address(b, operands.items[0]), operands, 1);
}

static const fr_conversion_rule rules[] = {
    {"kernel.alloc", convert_alloc},       {"kernel.scratch", convert_scratch},
    {"kernel.shared", convert_scratch},    {"kernel.output", convert_output},
    {"kernel.weight", convert_weight},     {"kernel.state", convert_state},
    {"kernel.constant", convert_constant}, {"kernel.view", convert_view},
};

const fr_conversion_rules fr_buffers_to_llvm = FR_RULES(rules);
