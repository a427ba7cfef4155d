// A kernel.blocks becomes a gpu.func, and a call that has the runtime launch it.
#include "lib/targets/llvm/to_llvm.h"

#include <ctype.h>
#include <mlir-c/Dialect/LLVM.h>
#include <stdlib.h>
#include <string.h>

enum {
  MOST_PARAMETERS = 500, // drivers take 4096 bytes; the rest go through memory
  WIDEST_ACCESS = 16,
  DYNAMIC_ALIGNMENT = 1024,
};

typedef struct outliner {
  fr_lowering *l;
  MlirOperation blocks;
  fr_builder launcher, entry;
  fr_map inside;
  fr_value_list passed; // on the host: pointers and scalars of 4 or 8 bytes
  MlirValue overflow;   // in the kernel: where those past MOST_PARAMETERS are
  MlirValue dynamic;    // and where its dynamic shared memory starts
  int64_t dynamic_bytes;
  size_t map_count; // of the first parameters
} outliner;

static MlirType pointer_in(const fr_builder *b, unsigned space) {
  return mlirLLVMPointerTypeGet(b->context, space);
}

// Buffers are generic pointers wherever they are; LLVM finds their address spaces again.
static MlirValue as_generic(fr_builder *b, MlirValue pointer) {
  return fr_emit(b, "llvm.addrspacecast", fr_llvm_pointer(b), FR_VALUES(pointer));
}

static MlirValue add_parameter(outliner *o, MlirType type) {
  return mlirBlockAddArgument(o->entry.block, type, o->entry.loc);
}

static bool is_tensor_map(MlirValue value) {
  return fr_definer(value).ptr && fr_get_attr(fr_definer(value), FR_ATTR_TENSOR_MAP).ptr;
}

static MlirValue pass_slot(outliner *o, MlirValue value) {
  fr_builder *b = &o->entry;
  bool is_pointer = mlirTypeEqual(fr_type(value), fr_llvm_pointer(b));
  MlirType type = is_pointer ? pointer_in(b, FR_GLOBAL_SPACE) : fr_type(value);
  int64_t past = (int64_t)o->passed.count - MOST_PARAMETERS;
  FR_PUSH(o->l->arena, o->passed, value);
  if (past == 0)
    o->overflow = as_generic(b, add_parameter(o, pointer_in(b, FR_GLOBAL_SPACE)));
  MlirValue inside =
      past < 0 ? add_parameter(o, type) : fr_llvm_load_slot(b, type, o->overflow, past);
  return is_pointer ? as_generic(b, inside) : inside;
}

static MlirValue pass_scalar(outliner *o, MlirValue value) {
  MlirType type = fr_type(value);
  MlirContext context = o->entry.context;
  if (mlirTypeIsAF16(type) || mlirTypeIsABF16(type)) {
    MlirValue bits =
        fr_emit(&o->launcher, "arith.bitcast", mlirIntegerTypeGet(context, 16), FR_VALUES(value));
    return fr_emit(&o->entry, "arith.bitcast", type, FR_VALUES(pass_scalar(o, bits)));
  }
  if (!mlirTypeIsAInteger(type) || mlirIntegerTypeGetWidth(type) >= 32)
    return pass_slot(o, value);
  MlirValue word =
      fr_emit(&o->launcher, "arith.extui", mlirIntegerTypeGet(context, 32), FR_VALUES(value));
  return fr_emit(&o->entry, "arith.trunci", type, FR_VALUES(pass_slot(o, word)));
}

static MlirValue pass_lanes(outliner *o, MlirValue vector) {
  MlirType type = fr_type(vector);
  size_t count = (size_t)mlirShapedTypeGetDimSize(type, 0);
  MlirValue *lanes = FR_NEW(o->l->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) {
    MlirValue place = fr_const_i64(&o->launcher, (int64_t)i);
    lanes[i] = pass_scalar(o, fr_emit(&o->launcher, "llvm.extractelement", fr_element_type(type),
                                      FR_VALUES(vector, place)));
  }
  return fr_emit(&o->entry, "vector.from_elements", type, (fr_values){lanes, count});
}

// A buffer is a struct, and an index list an array.
static MlirValue pass_fields(outliner *o, MlirValue aggregate) {
  MlirType type = fr_type(aggregate);
  bool is_struct = mlirTypeIsALLVMStructType(type);
  size_t count = is_struct ? (size_t)mlirLLVMStructTypeGetNumElementTypes(type)
                           : strtoul(strchr(fr_type_text(type), '<') + 1, NULL, 10);
  MlirValue fields[FR_MAX_RANK + 1];
  for (size_t i = 0; i < count; i++) {
    MlirType field = is_struct ? mlirLLVMStructTypeGetElementType(type, (intptr_t)i)
                               : mlirLLVMArrayTypeGetElementType(type);
    fields[i] = pass_scalar(o, fr_llvm_field(&o->launcher, aggregate, (int64_t)i, field));
  }
  return fr_llvm_aggregate(&o->entry, type, (fr_values){fields, count});
}

// `value` as the threads see it. Constants are copied, so that LLVM can fold them.
static MlirValue capture(outliner *o, MlirValue value) {
  MlirValue known = {fr_map_get(&o->inside, value.ptr)};
  if (known.ptr)
    return known;
  MlirOperation op = fr_definer(value);
  if (fr_op_is(op, "vector.broadcast"))
    capture(o, fr_operand(op, 0));
  if (fr_op_is(op, "arith.constant") || fr_op_is(op, "vector.broadcast"))
    return fr_result(fr_clone_mapped(&o->entry, o->l->arena, &o->inside, op), 0);
  MlirType type = fr_type(value);
  if (mlirTypeIsAVector(type))
    known = pass_lanes(o, value);
  else if (fr_dtype_of_type(type) || mlirTypeEqual(type, fr_llvm_pointer(&o->entry)))
    known = pass_scalar(o, value);
  else
    known = pass_fields(o, value);
  fr_map_put(o->l->arena, &o->inside, value.ptr, known.ptr);
  return known;
}

// Only the fields that the threads use become parameters, and each of them once.
static void take_fields_on_host(outliner *o) {
  fr_map taken = {0};
  fr_op_list ops = fr_collect_ops(o->l->arena, o->blocks, "llvm.extractvalue");
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (fr_is_defined_inside(fr_operand(op, 0), o->blocks))
      continue;
    const char *key = fr_format(o->entry.context, "%p %p", fr_operand(op, 0).ptr,
                                fr_get_attr(op, "position").ptr);
    MlirValue earlier = {fr_map_get(&taken, key)};
    if (earlier.ptr) {
      mlirValueReplaceAllUsesOfWith(fr_result(op, 0), earlier);
      mlirOperationDestroy(op);
    } else {
      mlirOperationMoveBefore(op, o->blocks);
      fr_map_put(o->l->arena, &taken, key, fr_result(op, 0).ptr);
    }
  }
}

static MlirType byte_array(const fr_builder *b, int64_t bytes) {
  return mlirLLVMArrayTypeGet(mlirIntegerTypeGet(b->context, 8), (unsigned)(bytes ? bytes : 1));
}

static MlirValue declare_shared(outliner *o, MlirType type, int64_t alignment,
                                MlirLLVMLinkage linkage) {
  fr_builder *b = &o->entry, module = fr_builder_before(mlirBlockGetParentOperation(b->block));
  const char *name = fr_format(b->context, "shared_%zu", o->l->symbol_count++);
  MlirAttribute space = mlirIntegerAttrGet(mlirIntegerTypeGet(b->context, 32), FR_SHARED_SPACE);
  fr_create(
      &module, "llvm.mlir.global",
      (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b->context, name)},
                                     {"global_type", mlirTypeAttrGet(type)}, {"addr_space", space},
                                     {"alignment", fr_int_attr(b->context, alignment)},
                                     {"linkage", mlirLLVMLinkageAttrGet(b->context, linkage)}),
                   .regions = 1});
  MlirAttribute symbol = mlirFlatSymbolRefAttrGet(b->context, fr_str(name));
  return as_generic(b, fr_emit_with(b, "llvm.mlir.addressof", pointer_in(b, FR_SHARED_SPACE),
                                    FR_NO_VALUES, FR_ATTRS({"global_name", symbol})));
}

static MlirValue emit_shared(outliner *o, int64_t bytes) {
  return declare_shared(o, byte_array(&o->entry, bytes), WIDEST_ACCESS, MlirLLVMLinkageInternal);
}

static MlirValue emit_dynamic(outliner *o, int64_t bytes) {
  fr_builder *b = &o->entry;
  MlirType byte = mlirIntegerTypeGet(b->context, 8);
  if (!o->dynamic.ptr)
    o->dynamic = declare_shared(o, mlirLLVMArrayTypeGet(byte, 0), DYNAMIC_ALIGNMENT,
                                MlirLLVMLinkageExternal);
  int64_t start = (o->dynamic_bytes + DYNAMIC_ALIGNMENT - 1) & -DYNAMIC_ALIGNMENT;
  o->dynamic_bytes = start + bytes;
  return fr_llvm_offset(b, o->dynamic, byte, fr_const_i64(b, start));
}

static MlirValue emit_private(outliner *o, int64_t bytes) {
  fr_builder *b = &o->entry;
  return fr_emit_with(b, "llvm.alloca", fr_llvm_pointer(b), FR_VALUES(fr_const_i64(b, 1)),
                      FR_ATTRS({"elem_type", mlirTypeAttrGet(byte_array(b, bytes))},
                               {"alignment", fr_int_attr(b->context, WIDEST_ACCESS)}));
}

// They come first, as they cannot go through memory. Threads use their addresses, with no copy.
static void pass_tensor_maps(outliner *o) {
  fr_builder *b = &o->entry;
  fr_op_list users = fr_collect_ops(o->l->arena, o->blocks, "llvm.inline_asm");
  for (size_t i = 0; i < users.count; i++)
    for (size_t j = 0; j < fr_operand_count(users.items[i]); j++) {
      MlirValue map = fr_operand(users.items[i], j);
      if (!is_tensor_map(map) || fr_map_get(&o->inside, map.ptr))
        continue;
      FR_PUSH(o->l->arena, o->passed, map);
      fr_map_put(o->l->arena, &o->inside, map.ptr, add_parameter(o, fr_llvm_pointer(b)).ptr);
    }
  o->map_count = o->passed.count;
}

// Says whether the kernel can fail.
static bool rewire_body(outliner *o) {
  fr_op_list ops = fr_collect_ops(o->l->arena, o->blocks, NULL);
  for (size_t i = 0; i < ops.count; i++)
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++)
      if (!fr_is_defined_inside(fr_operand(ops.items[i], j), o->blocks))
        mlirOperationSetOperand(ops.items[i], (intptr_t)j, capture(o, fr_operand(ops.items[i], j)));

  MlirValue record = {0};
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    MlirValue address = {0};
    if (!fr_op_is(op, "llvm.mlir.zero"))
      continue;
    if (fr_get_attr(op, FR_ATTR_SHARED_BYTES).ptr)
      address = emit_shared(o, fr_get_int(op, FR_ATTR_SHARED_BYTES));
    else if (fr_get_attr(op, FR_ATTR_DYNAMIC_BYTES).ptr)
      address = emit_dynamic(o, fr_get_int(op, FR_ATTR_DYNAMIC_BYTES));
    else if (fr_get_attr(op, FR_ATTR_SCRATCH_BYTES).ptr)
      address = emit_private(o, fr_get_int(op, FR_ATTR_SCRATCH_BYTES));
    else if (fr_get_attr(op, FR_ATTR_FAILURE_RECORD).ptr)
      address = record =
          record.ptr
              ? record
              : as_generic(&o->entry, add_parameter(o, pointer_in(&o->entry, FR_GLOBAL_SPACE)));
    if (address.ptr) {
      fr_builder b = fr_builder_before(op);
      fr_replace(&b, op, FR_VALUES(address));
    }
  }
  return record.ptr;
}

static void move_body(outliner *o) {
  fr_builder *b = &o->entry;
  MlirBlock body = fr_body(o->blocks, 0);
  for (size_t i = 0; i < FR_BLOCKS_RANK; i++) {
    MlirValue counter = fr_argument(body, i);
    if (fr_is_unused(counter))
      continue;
    const char *axis = fr_format(b->context, "#gpu<dim %c>", "xyz"[i % FR_THREAD_X]);
    MlirValue id = fr_emit_with(
        b, i < FR_THREAD_X ? "gpu.block_id" : "gpu.thread_id", mlirIndexTypeGet(b->context),
        FR_NO_VALUES, FR_ATTRS({"dimension", mlirAttributeParseGet(b->context, fr_str(axis))}));
    mlirValueReplaceAllUsesOfWith(counter,
                                  fr_emit(b, "arith.index_cast", fr_type(counter), FR_VALUES(id)));
  }
  FR_FOR_EACH_OP(op, body) {
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(b->block, op);
  }
  fr_create(b, "gpu.return", (fr_op_spec){0});
}

// Assemblers reserve some words and take few characters; users' names may be anything.
static const char *kernel_name(const outliner *o) {
  enum { LONGEST = 64 };
  const char *given = strchr(fr_symbol_name(fr_enclosing(o->blocks, "llvm.func")), '.') + 1;
  char name[LONGEST + 1] = {0};
  for (size_t i = 0; i < LONGEST && given[i]; i++) {
    unsigned char c = (unsigned char)given[i];
    name[i] = (char)(c < 128 && (i ? isalnum(c) : isalpha(c)) ? c : i ? '_' : 'k');
  }
  return fr_format(o->entry.context, "%s_%zu", *name ? name : "k", o->l->gpu_kernels.count);
}

static void finish_function(const outliner *o, const char *name) {
  MlirContext context = o->entry.context;
  MlirOperation function = mlirBlockGetParentOperation(o->entry.block);
  size_t count = fr_argument_count(o->entry.block);
  MlirType *types = FR_NEW(o->l->arena, MlirType, count);
  for (size_t i = 0; i < count; i++)
    types[i] = fr_type(fr_argument(o->entry.block, i));
  fr_set_attr(function, "sym_name", fr_string_attr(context, name));
  fr_set_attr(function, "function_type",
              mlirTypeAttrGet(mlirFunctionTypeGet(context, (intptr_t)count, types, 0, NULL)));
  if (o->map_count)
    fr_set_attr(function, FR_ATTR_TENSOR_MAPS, fr_int_attr(context, (int64_t)o->map_count));
  fr_set_attr(function, "gpu.kernel", mlirUnitAttrGet(context));
  enum { MOST_THREADS = 1024 };
  int32_t sizes[3];
  int64_t size, threads = 1;
  for (size_t i = 0; i < FR_COUNT(sizes); i++) {
    // A block that cannot be is for the launch to refuse.
    if (!fr_match_int(fr_operand(o->blocks, FR_THREAD_X + i), &size) || size < 1 ||
        size > MOST_THREADS / threads)
      return;
    threads *= sizes[i] = (int32_t)size;
  }
  fr_set_attr(function, "known_block_size", mlirDenseI32ArrayGet(context, 3, sizes));
}

static MlirValue fill_slots(fr_builder *b, const MlirValue *values, size_t count) {
  MlirValue array = fr_llvm_alloca(b, fr_i64(b), (int64_t)count + 1);
  for (size_t i = 0; i < count; i++) {
    MlirValue slot = fr_llvm_offset(b, array, fr_i64(b), fr_const_i64(b, (int64_t)i));
    fr_create(b, "llvm.store", (fr_op_spec){.operands = FR_VALUES(values[i], slot)});
  }
  return array;
}

static void pass_overflow(outliner *o, MlirValue device, MlirValue site) {
  fr_builder *b = &o->launcher;
  size_t count = o->passed.count - MOST_PARAMETERS;
  MlirValue on_host = fill_slots(b, o->passed.items + MOST_PARAMETERS, count);
  MlirValue bytes = fr_const_i64(b, (int64_t)(count * sizeof(int64_t)));
  MlirValue copy = fr_result(fr_call_runtime(b, offsetof(fr_abi_call, gpu_allocate),
                                             FR_VALUES(device, bytes, site), fr_llvm_pointer(b)),
                             0);
  MlirValue host = fr_const_i64(b, FR_ABI_HOST);
  fr_call_runtime(b, offsetof(fr_abi_call, transfer),
                  FR_VALUES(copy, device, on_host, host, bytes, site), (MlirType){0});
  o->passed.items[MOST_PARAMETERS] = copy;
  o->passed.count = MOST_PARAMETERS + 1;
}

static void describe_kernel(const outliner *o, const char *name, MlirValue site, bool can_fail) {
  MlirContext context = o->entry.context;
  int64_t *sizes = FR_NEW(o->l->arena, int64_t, o->passed.count);
  for (size_t i = 0; i < o->passed.count; i++) {
    fr_dtype dtype = fr_dtype_of_type(fr_type(o->passed.items[i]));
    sizes[i] = i < o->map_count ? FR_ABI_TENSOR_MAP_BYTES
                                : (int64_t)(dtype ? fr_dtype_size(dtype) : sizeof(int64_t));
  }
  MlirAttribute parameters = mlirDenseI64ArrayGet(context, (intptr_t)o->passed.count, sizes);
  FR_PUSH(o->l->arena, o->l->gpu_kernels,
          fr_dictionary_attr(context,
                             FR_ATTRS({"name", fr_string_attr(context, name)},
                                      {"site", fr_get_attr(fr_definer(site), "value")},
                                      {"parameters", parameters},
                                      {"device", fr_int_attr(context, fr_device_of(o->blocks))},
                                      {"can_fail", mlirBoolAttrGet(context, can_fail)})));
}

static void emit_launch(outliner *o, const char *name, bool can_fail) {
  fr_builder *b = &o->launcher;
  MlirValue geometry[FR_ABI_GEOMETRY_SIZE], zero = fr_const_i64(b, 0);
  for (size_t i = 0; i < FR_BLOCKS_RANK; i++) {
    MlirValue extent = fr_operand(o->blocks, i);
    geometry[i] = fr_index_max(b, fr_resize(b, extent, fr_type(extent), fr_i64(b)), zero);
  }
  geometry[FR_ABI_SHARED_BYTES] = fr_const_i64(b, o->dynamic_bytes);
  MlirValue device = fr_const_i64(b, fr_device_of(o->blocks));
  MlirValue site = fr_site(o->l, b, FR_CODE_ARGUMENT, "");
  if (o->overflow.ptr)
    pass_overflow(o, device, site);
  MlirValue number = fr_const_i64(b, (int64_t)o->l->gpu_kernels.count);
  MlirValue sizes = fill_slots(b, geometry, FR_COUNT(geometry));
  MlirValue parameters = fill_slots(b, o->passed.items, o->passed.count);
  fr_call_runtime(b, offsetof(fr_abi_call, gpu_launch),
                  FR_VALUES(device, number, sizes, parameters, site), (MlirType){0});
  describe_kernel(o, name, site, can_fail);
}

void fr_outline_blocks(fr_lowering *l, MlirOperation blocks) {
  outliner o = {.l = l, .blocks = blocks, .launcher = fr_builder_before(blocks)};
  fr_builder b = fr_builder_at_end(fr_body(l->module, 0), o.launcher.loc);
  if (!l->gpu_module.ptr) {
    MlirOperation module = fr_create(
        &b, "gpu.module",
        (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b.context, "kernels")}),
                     .regions = 1});
    l->gpu_module = fr_builder_in_new_block(&b, module, 0, FR_NO_TYPES).block;
  }
  b.block = l->gpu_module;
  o.entry = fr_builder_in_new_block(&b, fr_create(&b, "gpu.func", (fr_op_spec){.regions = 1}), 0,
                                    FR_NO_TYPES);
  pass_tensor_maps(&o);
  take_fields_on_host(&o);
  bool can_fail = rewire_body(&o);
  move_body(&o);
  const char *name = kernel_name(&o);
  finish_function(&o, name);
  emit_launch(&o, name, can_fail);
  mlirOperationDestroy(blocks);
}

void fr_record_failure(fr_builder *b, const MlirValue *site_and_values) {
  MlirValue record = fr_emit_with(b, "llvm.mlir.zero", fr_llvm_pointer(b), FR_NO_VALUES,
                                  FR_ATTRS({FR_ATTR_FAILURE_RECORD, mlirUnitAttrGet(b->context)}));
  MlirValue none = fr_const_i64(b, 0),
            site = fr_index_add(b, site_and_values[0], fr_const_i64(b, 1));
  enum { MONOTONIC = 2 };
  MlirAttribute ordering = fr_int_attr(b->context, MONOTONIC);
  MlirType fields[] = {fr_i64(b), mlirIntegerTypeGet(b->context, 1)};
  MlirValue swapped =
      fr_emit_with(b, "llvm.cmpxchg", mlirLLVMStructTypeLiteralGet(b->context, 2, fields, false),
                   FR_VALUES(record, none, site),
                   FR_ATTRS({"success_ordering", ordering}, {"failure_ordering", ordering}));
  fr_builder first = fr_if(b, fr_llvm_field(b, swapped, 1, fields[1])).then;
  for (int64_t i = 1; i <= FR_ABI_FAILURE_VALUES; i++) {
    MlirValue slot = fr_llvm_offset(&first, record, fr_i64(b), fr_const_i64(&first, i));
    fr_create(&first, "llvm.store", (fr_op_spec){.operands = FR_VALUES(site_and_values[i], slot)});
  }
  fr_yield(&first, FR_NO_VALUES);
}
