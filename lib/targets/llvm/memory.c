// Buffers, loads and stores in the LLVM dialect.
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

static MlirValue address_of(fr_builder *b, MlirValue buffer) {
  return fr_llvm_field(b, buffer, 0, fr_llvm_pointer(b));
}

static bool convert_view(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  return replace_with_buffer(b, op, address_of(b, operands.items[0]), operands, 1);
}

MlirValue fr_llvm_element(fr_builder *b, MlirOperation op, fr_values operands, size_t buffer) {
  fr_dtype dtype = fr_layout_of(fr_type(fr_operand(op, buffer))).dtype;
  MlirValue offset = operands.items[buffer + 1];
  MlirType original = fr_type(fr_operand(op, buffer + 1));
  if (fr_width_is_unsigned(fr_width_of(original)))
    offset = fr_resize(b, offset, original, fr_type_like(fr_type(offset), fr_i64(b)));
  MlirValue base = address_of(b, operands.items[buffer]);
  return fr_llvm_offset(b, base, mlirIntegerTypeGet(b->context, 8 * (unsigned)fr_dtype_size(dtype)),
                        offset);
}

// Only the element's own alignment is assumed, unless the access says more. The masked intrinsics
// take it as an i32.
static MlirAttribute alignment_of(const fr_builder *b, MlirOperation op, const fr_access *access,
                                  unsigned bits) {
  int64_t size = (int64_t)fr_dtype_size(fr_layout_of(fr_type(access->buffer)).dtype);
  MlirType type = fr_type(access->stored.ptr ? access->stored : fr_result(op, 0));
  if (fr_get_attr(op, FR_KERNEL_ALIGNED).ptr && mlirTypeIsAVector(type)) {
    size *= mlirShapedTypeGetDimSize(type, 0);
    size = size % FR_ABI_GPU_OPERAND_ALIGNMENT ? size & -size : FR_ABI_GPU_OPERAND_ALIGNMENT;
  }
  return mlirIntegerAttrGet(mlirIntegerTypeGet(b->context, bits), size);
}

static MlirValue lane_mask(fr_builder *b, const fr_access *access, fr_values operands,
                           MlirType type) {
  return access->mask.ptr
             ? operands.items[operands.count - 1]
             : fr_const_int(b, fr_type_like(type, mlirIntegerTypeGet(b->context, 1)), 1);
}

// The mask as one i1 if the access is all or nothing, so that it stays one instruction; else null.
static MlirValue whole_mask(MlirOperation op, const fr_access *access, fr_values operands) {
  if (!access->mask.ptr || mlirTypeIsAVector(fr_type(access->offset)))
    return (MlirValue){0};
  MlirValue mask = operands.items[operands.count - 1];
  if (!mlirTypeIsAVector(fr_type(mask)))
    return mask;
  MlirOperation spread = fr_definer(mask);
  // A CPU takes hundreds of cycles over a masked access that points at no page.
  bool gains = fr_get_attr(op, FR_KERNEL_ALIGNED).ptr || fr_enclosing(op, "kernel.grid").ptr;
  bool is_whole = gains && fr_op_is(spread, "vector.broadcast") &&
                  !mlirTypeIsAVector(fr_type(fr_operand(spread, 0)));
  return is_whole ? fr_operand(spread, 0) : (MlirValue){0};
}

static bool is_bool(MlirType type) { return fr_dtype_of_type(fr_element_type(type)) == FR_BOOL; }

static MlirValue emit_load(fr_builder *b, MlirOperation op, const fr_access *access,
                           fr_values operands, MlirValue address, MlirType type) {
  bool is_gather = mlirTypeIsAVector(fr_type(address));
  fr_attrs aligned = FR_ATTRS({"alignment", alignment_of(b, op, access, 64)});
  if (!access->mask.ptr && !is_gather)
    return fr_emit_with(b, "llvm.load", type, FR_VALUES(address), aligned);
  MlirValue mask = whole_mask(op, access, operands);
  MlirValue zero = fr_emit(b, "llvm.mlir.zero", type, FR_NO_VALUES);
  if (!mask.ptr)
    return fr_emit_with(b, is_gather ? "llvm.intr.masked.gather" : "llvm.intr.masked.load", type,
                        FR_VALUES(address, lane_mask(b, access, operands, type), zero),
                        FR_ATTRS({"alignment", alignment_of(b, op, access, 32)}));
  fr_branch branch = fr_if_else(b, mask, FR_TYPES(type));
  fr_yield(&branch.then,
           FR_VALUES(fr_emit_with(&branch.then, "llvm.load", type, FR_VALUES(address), aligned)));
  fr_yield(&branch.otherwise, FR_VALUES(zero));
  return fr_result(branch.op, 0);
}

static bool convert_load(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  fr_access access;
  if (!fr_match_access(op, &access) || !access.offset.ptr)
    return false;
  MlirType type = fr_type(fr_result(op, 0));
  MlirType stored = is_bool(type) ? fr_type_like(type, mlirIntegerTypeGet(b->context, 8)) : type;
  MlirValue value = emit_load(b, op, &access, operands,
                              fr_llvm_element(b, op, operands, access.first_index - 1), stored);
  if (is_bool(type))
    value = fr_cmpi(b, FR_NE, value, fr_const_int(b, stored, 0));
  fr_replace(b, op, FR_VALUES(value));
  return true;
}

// Only an aligned store can bypass the caches, and a caller's output may have any alignment.
static void store_streaming(fr_builder *b, MlirValue value, MlirValue address, int64_t size) {
  int64_t bytes = size * mlirShapedTypeGetDimSize(fr_type(value), 0), lowest = bytes & -bytes;
  int64_t alignment = lowest < FR_ABI_ALIGNMENT ? lowest : FR_ABI_ALIGNMENT;
  MlirValue number = fr_emit(b, "llvm.ptrtoint", fr_i64(b), FR_VALUES(address));
  MlirValue rest = fr_binary(b, "arith.andi", number, fr_const_i64(b, alignment - 1));
  fr_branch branch = fr_if_else(b, fr_cmpi(b, FR_EQ, rest, fr_const_i64(b, 0)), FR_NO_TYPES);
  fr_create(&branch.then, "llvm.store",
            (fr_op_spec){.operands = FR_VALUES(value, address),
                         .attrs = FR_ATTRS({"alignment", fr_int_attr(b->context, alignment)},
                                           {"nontemporal", mlirUnitAttrGet(b->context)})});
  fr_yield(&branch.then, FR_NO_VALUES);
  // Were it not volatile, LLVM would merge the two stores into a plain one.
  fr_create(&branch.otherwise, "llvm.store",
            (fr_op_spec){.operands = FR_VALUES(value, address),
                         .attrs = FR_ATTRS({"alignment", fr_int_attr(b->context, size)},
                                           {"volatile_", mlirUnitAttrGet(b->context)})});
  fr_yield(&branch.otherwise, FR_NO_VALUES);
}

static bool convert_store(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  (void)converter;
  fr_access access;
  if (!fr_match_access(op, &access) || !access.offset.ptr)
    return false;
  MlirValue value = operands.items[0],
            address = fr_llvm_element(b, op, operands, access.first_index - 1);
  MlirType type = fr_type(value);
  if (is_bool(type))
    value = fr_emit(b, "arith.extui", fr_type_like(type, mlirIntegerTypeGet(b->context, 8)),
                    FR_VALUES(value));
  bool is_scatter = mlirTypeIsAVector(fr_type(address));
  MlirValue whole = whole_mask(op, &access, operands);
  if (is_scatter || (access.mask.ptr && !whole.ptr)) {
    MlirValue mask = lane_mask(b, &access, operands, type);
    fr_create(b, is_scatter ? "llvm.intr.masked.scatter" : "llvm.intr.masked.store",
              (fr_op_spec){.operands = FR_VALUES(value, address, mask),
                           .attrs = FR_ATTRS({"alignment", alignment_of(b, op, &access, 32)})});
  } else if (fr_get_attr(op, FR_ATTR_STREAMING).ptr && mlirTypeIsAVector(type) && !whole.ptr &&
             fr_enclosing(op, "kernel.grid").ptr) {
    store_streaming(b, value, address,
                    (int64_t)fr_dtype_size(fr_layout_of(fr_type(access.buffer)).dtype));
  } else {
    fr_builder at = whole.ptr ? fr_if(b, whole).then : *b;
    fr_create(&at, "llvm.store",
              (fr_op_spec){.operands = FR_VALUES(value, address),
                           .attrs = FR_ATTRS({"alignment", alignment_of(b, op, &access, 64)})});
    if (whole.ptr)
      fr_yield(&at, FR_NO_VALUES);
  }
  fr_erase(b, op);
  return true;
}

static bool convert_prefetch(fr_builder *b, MlirOperation op, fr_values operands,
                             fr_converter *converter) {
  (void)converter;
  fr_access access;
  if (!fr_match_access(op, &access))
    return false;
  if (fr_enclosing(op, "kernel.blocks").ptr) {
    fr_erase(b, op);
    return true;
  }
  MlirType i32 = mlirIntegerTypeGet(b->context, 32);
  int64_t locality = fr_get_attr(op, "distant").ptr ? 2 : 3;
  fr_create(
      b, "llvm.intr.prefetch",
      (fr_op_spec){.operands = FR_VALUES(fr_llvm_element(b, op, operands, access.first_index - 1)),
                   .attrs = FR_ATTRS({"rw", mlirIntegerAttrGet(i32, 0)},
                                     {"hint", mlirIntegerAttrGet(i32, locality)},
                                     {"cache", mlirIntegerAttrGet(i32, 1)})});
  fr_erase(b, op);
  return true;
}

static MlirValue operand_as_i64(fr_builder *b, MlirOperation op, fr_values operands, size_t index) {
  return fr_resize(b, operands.items[index], fr_type(fr_operand(op, index)), fr_i64(b));
}

static bool convert_transfer(fr_builder *b, MlirOperation op, fr_values operands,
                             fr_converter *converter) {
  int64_t size = (int64_t)fr_dtype_size(fr_layout_of(fr_type(fr_operand(op, 0))).dtype);
  MlirValue arguments[6];
  for (size_t end = FR_TRANSFER_TO; end <= FR_TRANSFER_FROM; end += FR_TRANSFER_FROM) {
    MlirValue base = address_of(b, operands.items[end]);
    arguments[end] = fr_llvm_offset(b, base, mlirIntegerTypeGet(b->context, 8 * (unsigned)size),
                                    operand_as_i64(b, op, operands, end + 1));
    MlirAttribute device = fr_get_attr(op, end == FR_TRANSFER_TO ? "to_device" : "from_device");
    arguments[end + 1] = fr_const_i64(b, fr_device_of_attr(device));
  }
  arguments[FR_TRANSFER_COUNT] =
      fr_index_scale(b, operand_as_i64(b, op, operands, FR_TRANSFER_COUNT), size);
  arguments[FR_TRANSFER_COUNT + 1] = fr_site(fr_converter_data(converter), b, FR_CODE_DEVICE, "");
  fr_call_runtime(b, offsetof(fr_abi_call, transfer), (fr_values){arguments, FR_COUNT(arguments)},
                  (MlirType){0});
  fr_erase(b, op);
  return true;
}

static const fr_conversion_rule rules[] = {
    {"kernel.shared", convert_scratch}, {"kernel.transfer", convert_transfer},
    {"kernel.alloc", convert_alloc},    {"kernel.scratch", convert_scratch},
    {"kernel.output", convert_output},  {"kernel.weight", convert_weight},
    {"kernel.state", convert_state},    {"kernel.constant", convert_constant},
    {"kernel.view", convert_view},      {"kernel.load", convert_load},
    {"kernel.store", convert_store},    {"kernel.prefetch", convert_prefetch},
};

const fr_conversion_rules fr_memory_to_llvm = FR_RULES(rules);
