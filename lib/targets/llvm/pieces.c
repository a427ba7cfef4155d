// Cutting a long host function into pieces that it calls in turn. LLVM's register allocator, and
// the conversion of scf to branches, take time that is quadratic in a function's length.
//
// A value that crosses from one function to another goes through a slot of the call's frame,
// which also takes the place of the function's allocas.
#include "lib/targets/llvm/to_llvm.h"

#include <mlir-c/Dialect/LLVM.h>

enum { LONGEST_WHOLE = 8000, PIECE_OPS = 400 };
enum { FRAME = 1 }; // among the arguments of a piece

typedef struct cutter {
  fr_arena *arena;
  MlirOperation whole;
  MlirValue frame; // in the whole
  fr_map slots;    // of each value that crosses
  int64_t slot_count;
} cutter;

static int64_t slots_for(MlirType type) {
  if (mlirTypeIsALLVMStructType(type))
    return mlirLLVMStructTypeGetNumElementTypes(type);
  // What else is not a scalar is an index list.
  return mlirTypeIsAInteger(type) || mlirTypeIsAFloat(type) || mlirTypeIsALLVMPointerType(type)
             ? 1
             : FR_MAX_RANK;
}

static MlirOperation function_of(MlirValue value) {
  MlirOperation owner = fr_owner_of(value);
  return fr_op_is(owner, "llvm.func") ? owner : fr_enclosing(owner, "llvm.func");
}

static MlirValue slot_address(fr_builder *b, MlirOperation piece, int64_t slot) {
  MlirValue frame = fr_argument(fr_body(piece, 0), FRAME);
  return fr_llvm_offset(b, frame, fr_i64(b), fr_const_i64(b, slot));
}

static int64_t add_slots(cutter *c, MlirValue value, int64_t count) {
  fr_map_put(c->arena, &c->slots, value.ptr,
             fr_arena_copy(c->arena, &c->slot_count, sizeof c->slot_count));
  c->slot_count += count;
  return c->slot_count - count;
}

static int64_t slot_of(cutter *c, MlirValue value) {
  const int64_t *known = fr_map_get(&c->slots, value.ptr);
  if (known)
    return *known;
  MlirOperation definer = fr_definer(value);
  int64_t count = 1;
  if (fr_op_is(definer, "llvm.alloca")) {
    fr_match_int(fr_operand(definer, 0), &count);
    return add_slots(c, value,
                     count * slots_for(mlirTypeAttrGetValue(fr_get_attr(definer, "elem_type"))));
  }
  int64_t slot = add_slots(c, value, slots_for(fr_type(value)));
  fr_builder b = fr_builder_before(mlirOperationGetNextInBlock(definer));
  MlirValue address = slot_address(&b, function_of(value), slot);
  fr_create(&b, "llvm.store", (fr_op_spec){.operands = FR_VALUES(value, address)});
  return slot;
}

static MlirValue bring_in(cutter *c, MlirOperation piece, MlirOperation user, MlirValue value) {
  fr_builder b = fr_builder_before(user);
  MlirOperation definer = fr_definer(value);
  if (!definer.ptr)
    return fr_call_context(&b);
  if (fr_op_is(definer, "arith.constant") || fr_op_is(definer, "llvm.mlir.poison"))
    return fr_result(fr_clone_mapped(&b, c->arena, &(fr_map){0}, definer), 0);
  MlirValue address = slot_address(&b, piece, slot_of(c, value));
  return fr_op_is(definer, "llvm.alloca")
             ? address
             : fr_emit(&b, "llvm.load", fr_type(value), FR_VALUES(address));
}

static void connect(cutter *c, MlirOperation function) {
  fr_op_list ops = fr_collect_ops(c->arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++)
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++) {
      MlirValue value = fr_operand(ops.items[i], j);
      if (function_of(value).ptr != function.ptr)
        mlirOperationSetOperand(ops.items[i], (intptr_t)j,
                                bring_in(c, function, ops.items[i], value));
    }
}

// Gives the place before the new piece's return.
static MlirOperation start_piece(fr_lowering *l, const cutter *c, fr_builder *caller) {
  const char *name = fr_format(caller->context, "piece.%zu", l->symbol_count++);
  fr_types signature = FR_TYPES(fr_llvm_pointer(caller), fr_llvm_pointer(caller));
  fr_builder b = fr_builder_before(c->whole);
  b = fr_builder_in_new_block(&b, fr_llvm_function(&b, name, signature, false), 0, signature);
  fr_llvm_call(caller, name, FR_VALUES(fr_call_context(caller), c->frame), (MlirType){0});
  return fr_create(&b, "llvm.return", (fr_op_spec){0});
}

void fr_cut_into_pieces(fr_lowering *l, MlirOperation entry) {
  MlirBlock body = fr_body(entry, 0);
  if (mlirBlockGetNextInRegion(body).ptr ||
      fr_collect_ops(l->arena, entry, NULL).count <= LONGEST_WHOLE)
    return;
  cutter c = {.arena = l->arena, .whole = entry};
  fr_builder b = fr_builder_before(mlirBlockGetTerminator(body));
  fr_op_list moved = {0}, allocas = {0}, pieces = {0};
  FR_FOR_EACH_OP(op, body) {
    if (fr_op_is(op, "llvm.alloca"))
      FR_PUSH(l->arena, allocas, op);
    else if (op.ptr != b.before.ptr)
      FR_PUSH(l->arena, moved, op);
  }
  MlirValue bytes = fr_const_i64(&b, 0), site = fr_site(l, &b, FR_CODE_MEMORY, "");
  c.frame = fr_result(fr_call_runtime(&b, offsetof(fr_abi_call, allocate), FR_VALUES(bytes, site),
                                      fr_llvm_pointer(&b)),
                      0);
  MlirOperation end = {0};
  bool has_saved_stack = false;
  for (size_t i = 0, length = PIECE_OPS; i < moved.count; i++) {
    if (length >= PIECE_OPS && !has_saved_stack) {
      end = start_piece(l, &c, &b);
      FR_PUSH(l->arena, pieces, mlirOperationGetParentOperation(end));
      length = 0;
    }
    length += 1 + fr_collect_ops(l->arena, moved.items[i], NULL).count;
    mlirOperationMoveBefore(moved.items[i], end);
    has_saved_stack |= fr_op_is(moved.items[i], "llvm.intr.stacksave");
    has_saved_stack &= !fr_op_is(moved.items[i], "llvm.intr.stackrestore");
  }
  for (size_t i = 0; i < pieces.count; i++)
    connect(&c, pieces.items[i]);
  for (size_t i = 0; i < allocas.count; i++)
    mlirOperationDestroy(allocas.items[i]);
  fr_set_attr(fr_definer(bytes), "value", fr_int_attr(b.context, c.slot_count * 8));
}
