// Making and reading ops: one line of C makes one op.
//
// C leaves the order of arguments open, so name each value rather than nesting two calls that
// build ops in one argument list.
#ifndef FERRULE_BUILDER_H
#define FERRULE_BUILDER_H

#include "ferrule/dtype.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/IR.h>
#include <mlir-c/Rewrite.h>

#ifdef __cplusplus
#include <initializer_list>
template <typename List, typename Item> List fr_list_of(std::initializer_list<Item> items) {
  return {items.begin(), items.size()};
}
#define FR_LIST_OF(list, item, ...) (fr_list_of<list, item>({__VA_ARGS__}))
#define FR_EMPTY(list) (list{nullptr, 0}) // NOLINT(bugprone-macro-parentheses): a type
#else
#define FR_LIST_OF(list, item, ...)                                                                \
  ((list){(const item[]){__VA_ARGS__}, sizeof((const item[]){__VA_ARGS__}) / sizeof(item)})
#define FR_EMPTY(list) ((list){NULL, 0})
#endif

FR_BEGIN_DECLS

// Borrowed lists. The FR_ macros make one that lives until the end of the enclosing block or, in
// C++, of the statement.
typedef struct fr_values {
  const MlirValue *items;
  size_t count;
} fr_values;

typedef struct fr_types {
  const MlirType *items;
  size_t count;
} fr_types;

// An attribute whose value is null is left out.
typedef struct fr_attr {
  const char *name;
  MlirAttribute value;
} fr_attr;

typedef struct fr_attrs {
  const fr_attr *items;
  size_t count;
} fr_attrs;

typedef struct fr_blocks {
  const MlirBlock *items;
  size_t count;
} fr_blocks;

#define FR_BLOCKS(...) FR_LIST_OF(fr_blocks, MlirBlock, __VA_ARGS__)
#define FR_VALUES(...) FR_LIST_OF(fr_values, MlirValue, __VA_ARGS__)
#define FR_TYPES(...) FR_LIST_OF(fr_types, MlirType, __VA_ARGS__)
// FR_ATTRS({"axis", fr_int_attr(context, 0)}, ...)
#define FR_ATTRS(...) FR_LIST_OF(fr_attrs, fr_attr, __VA_ARGS__)
#define FR_NO_VALUES FR_EMPTY(fr_values)
#define FR_NO_TYPES FR_EMPTY(fr_types)
#define FR_NO_ATTRS FR_EMPTY(fr_attrs)

// One element of a tensor inside a kernel. Its value has the dtype's compute type: f32 for
// float16 and bfloat16, a signless integer for every integer, i1 for bool.
typedef struct fr_scalar {
  MlirValue value;
  fr_dtype dtype;
} fr_scalar;

// Where new ops go and the source location that they get. A plain value: copy it freely.
typedef struct fr_builder {
  MlirContext context;
  MlirLocation loc;
  MlirBlock block;
  MlirOperation before;      // null: the end of `block`
  MlirRewriterBase rewriter; // null outside patterns; told of every change
} fr_builder;

// These two take the location of `op`.
FR_API fr_builder fr_builder_before(MlirOperation op);
FR_API fr_builder fr_builder_after(MlirOperation op);
FR_API fr_builder fr_builder_at_end(MlirBlock block, MlirLocation loc);
// Adds a block to region `index` of `op`, and gives a builder like `b` at its end.
FR_API fr_builder fr_builder_in_new_block(const fr_builder *b, MlirOperation op, size_t index,
                                          fr_types arguments);

typedef struct fr_op_spec {
  fr_values operands;
  fr_types results;
  fr_attrs attrs;
  size_t regions; // how many; they start without blocks
} fr_op_spec;

// fr_create(b, "scf.yield", (fr_op_spec){.operands = FR_VALUES(x)})
FR_API MlirOperation fr_create(fr_builder *b, const char *name, fr_op_spec spec);
// A terminator that passes control to other blocks.
FR_API MlirOperation fr_create_jump(fr_builder *b, const char *name, fr_op_spec spec,
                                    fr_blocks successors);
// An op with one result.
FR_API MlirValue fr_emit(fr_builder *b, const char *name, MlirType type, fr_values in);
FR_API MlirValue fr_emit_with(fr_builder *b, const char *name, MlirType type, fr_values in,
                              fr_attrs attrs);
// An op whose row has `infer`, or one of upstream's that infers its types. Gives its first result.
// If that fails it emits an error and gives null; so it does, silently, for a null operand.
FR_API MlirValue fr_emit_inferred(fr_builder *b, const char *name, fr_values in, fr_attrs attrs);
// Ops whose result has the type of `x`: fr_binary(b, "arith.addf", x, y).
FR_API MlirValue fr_unary(fr_builder *b, const char *name, MlirValue x);
FR_API MlirValue fr_binary(fr_builder *b, const char *name, MlirValue x, MlirValue y);

// Replaces the results of `op` and erases it, through the builder's rewriter if it has one.
// A builder that pointed before `op` then points where `op` was.
FR_API void fr_replace(fr_builder *b, MlirOperation op, fr_values with);
FR_API void fr_erase(fr_builder *b, MlirOperation op);

// arith and scf. Types may be scalars or vectors; a vector constant is a splat.

typedef enum fr_int_predicate {
  FR_EQ,
  FR_NE,
  FR_SLT,
  FR_SLE,
  FR_SGT,
  FR_SGE,
  FR_ULT,
  FR_ULE,
  FR_UGT,
  FR_UGE,
} fr_int_predicate;

// FR_FNE and FR_UNORDERED hold for NaN; the others do not.
typedef enum fr_float_predicate {
  FR_FEQ = 1,
  FR_FGT = 2,
  FR_FGE = 3,
  FR_FLT = 4,
  FR_FLE = 5,
  FR_ORDERED = 7,
  FR_FNE = 13,
  FR_UNORDERED = 14,
} fr_float_predicate;

// `value` is cut to the width of `type`.
FR_API MlirValue fr_const_int(fr_builder *b, MlirType type, int64_t value);
FR_API MlirValue fr_const_float(fr_builder *b, MlirType type, double value);
FR_API MlirValue fr_const_index(fr_builder *b, int64_t value);
FR_API MlirValue fr_cmpi(fr_builder *b, fr_int_predicate predicate, MlirValue x, MlirValue y);
FR_API MlirValue fr_cmpf(fr_builder *b, fr_float_predicate predicate, MlirValue x, MlirValue y);
FR_API MlirValue fr_select(fr_builder *b, MlirValue condition, MlirValue x, MlirValue y);

// An scf.for under construction. Build with `body`, then call fr_yield on it.
typedef struct fr_loop {
  MlirOperation op;
  fr_builder body;
  MlirValue index;
} fr_loop;

FR_API fr_loop fr_for(fr_builder *b, MlirValue begin, MlirValue end, MlirValue step,
                      fr_values initial);
FR_API MlirValue fr_loop_carried(const fr_loop *loop, size_t index);

// An scf.if under construction. Call fr_yield on each branch; `otherwise` exists only on request.
typedef struct fr_branch {
  MlirOperation op;
  fr_builder then;
  fr_builder otherwise;
} fr_branch;

FR_API fr_branch fr_if(fr_builder *b, MlirValue condition);
FR_API fr_branch fr_if_else(fr_builder *b, MlirValue condition, fr_types results);
FR_API void fr_yield(fr_builder *b, fr_values values);

// Attributes and types.

FR_API MlirAttribute fr_int_attr(MlirContext context, int64_t value);  // i64
FR_API MlirAttribute fr_float_attr(MlirContext context, double value); // f64
FR_API MlirAttribute fr_string_attr(MlirContext context, const char *text);
// A vector or ranked tensor with `element` in place of its own; for a scalar, `element` itself.
FR_API MlirType fr_type_like(MlirType type, MlirType element);
// The element of a vector or tensor; a scalar type itself.
FR_API MlirType fr_element_type(MlirType type);
// i1, signless integers for the signed dtypes, ui8 to ui64, and the floats.
FR_API MlirType fr_type_of_dtype(MlirContext context, fr_dtype dtype);
// Takes si32 and i32 alike as FR_INT32. FR_DTYPE_NONE for any other type.
FR_API fr_dtype fr_dtype_of_type(MlirType type);

// Reading.

FR_API MlirStringRef fr_str(const char *text);
// NUL-terminated; both live as long as the context.
FR_API const char *fr_op_name(MlirOperation op);
FR_API const char *fr_string_of_attr(MlirAttribute string);
// False for a null op.
FR_API bool fr_op_is(MlirOperation op, const char *name);
// Null for a block argument.
FR_API MlirOperation fr_definer(MlirValue value);
FR_API MlirOperation fr_producer(MlirOperation op, size_t operand);
// Null if absent.
FR_API MlirAttribute fr_get_attr(MlirOperation op, const char *name);
// A null `value` removes it.
FR_API void fr_set_attr(MlirOperation op, const char *name, MlirAttribute value);
// The first block of region `index`; null if it has none.
FR_API MlirBlock fr_body(MlirOperation op, size_t index);
// Whether `value` is a scalar integer or index arith.constant; if so, stores it sign-extended.
FR_API bool fr_match_int(MlirValue value, int64_t *out);

static inline MlirValue fr_operand(MlirOperation op, size_t index) {
  return mlirOperationGetOperand(op, (intptr_t)index);
}
static inline size_t fr_operand_count(MlirOperation op) {
  return (size_t)mlirOperationGetNumOperands(op);
}
static inline MlirValue fr_result(MlirOperation op, size_t index) {
  return mlirOperationGetResult(op, (intptr_t)index);
}
static inline size_t fr_result_count(MlirOperation op) {
  return (size_t)mlirOperationGetNumResults(op);
}
static inline MlirValue fr_argument(MlirBlock block, size_t index) {
  return mlirBlockGetArgument(block, (intptr_t)index);
}
static inline size_t fr_argument_count(MlirBlock block) {
  return (size_t)mlirBlockGetNumArguments(block);
}
static inline MlirType fr_type(MlirValue value) { return mlirValueGetType(value); }

// Visits the ops of a block in order. The loop's body may erase or move `op`, but no later op.
#define FR_FOR_EACH_OP(op, block)                                                                  \
  for (MlirOperation op = mlirBlockGetFirstOperation(block), op##_next;                            \
       (op).ptr && (op##_next = mlirOperationGetNextInBlock(op), true); (op) = op##_next)

FR_END_DECLS
#endif
