// Building ops whose types are inferred, and registering after a context was made.
#include "expect.h"
#include "ferrule/compiler.h"
#include "ferrule/plugin.h"
#include "test/toy/toy.h"

#define EXPECT_REFUSED(value, message)                                                             \
  do {                                                                                             \
    fr_capture *capture = fr_capture_begin(b->context);                                            \
    EXPECT(!(value).ptr);                                                                          \
    EXPECT_ERROR(fr_capture_end(capture, FR_CODE_ARGUMENT), message);                              \
  } while (0)

static MlirValue argument(fr_builder *b, const char *type) {
  return mlirBlockAddArgument(b->block, mlirTypeParseGet(b->context, fr_str(type)), b->loc);
}

static void test_inferred_types(fr_builder *b) {
  MlirValue x = argument(b, "!toy.num<8>"), real = argument(b, "f32");
  fr_attrs by_4 = FR_ATTRS({"by", fr_int_attr(b->context, 4)});
  EXPECT_TEXT(fr_type_text(fr_type(fr_emit_inferred(b, "toy.widen", FR_VALUES(x), by_4))), "<12>");
  EXPECT_REFUSED(fr_emit_inferred(b, "toy.widen", FR_VALUES(real), by_4), "f32 is no !toy.num");
  EXPECT_REFUSED(fr_emit_inferred(b, "toy.widen", FR_NO_VALUES, by_4), "needs 1 operand");
  EXPECT_REFUSED(fr_emit_inferred(b, "toy.neg", FR_VALUES(x), FR_NO_ATTRS), "has no `infer`");
  EXPECT(!fr_emit_inferred(b, "toy.widen", FR_VALUES((MlirValue){0}), by_4).ptr);

  MlirValue sum = fr_emit_inferred(b, "arith.addf", FR_VALUES(real, real), FR_NO_ATTRS);
  EXPECT(mlirTypeIsAF32(fr_type(sum)));
  EXPECT_REFUSED(fr_emit_inferred(b, "arith.extf", FR_VALUES(real), FR_NO_ATTRS), "cannot infer");
}

static void test_jump(fr_builder *b) {
  MlirOperation scope = fr_create(b, "toy.scope", (fr_op_spec){.regions = 1});
  fr_builder first = fr_builder_in_new_block(b, scope, 0, FR_NO_TYPES);
  fr_builder second = fr_builder_in_new_block(b, scope, 0, FR_NO_TYPES);
  MlirOperation jump = fr_create_jump(&first, "toy.jump", (fr_op_spec){0}, FR_BLOCKS(second.block));
  fr_create(&second, "toy.yield", (fr_op_spec){0});
  EXPECT(mlirBlockEqual(mlirOperationGetSuccessor(jump, 0), second.block));
  EXPECT_OK(fr_verify(scope));
}

static void test_graph_ops(fr_builder *b) {
  MlirValue bytes = argument(b, "tensor<2xui8, #graph.sizes<2 on gpu:1>>");
  EXPECT_TEXT(fr_type_text(fr_type(fr_graph_emit_scalar(b, bytes, 255))), "tensor<ui8, #graph");
  EXPECT_REFUSED(fr_graph_emit_scalar(b, bytes, 256), "uint8 cannot hold 256");
  EXPECT_REFUSED(fr_graph_emit_scalar(b, bytes, -1), "uint8 cannot hold -1");
  EXPECT_REFUSED(fr_graph_emit_scalar(b, bytes, 0.5), "uint8 cannot hold 0.5");
  EXPECT_REFUSED(fr_graph_emit(b, "abs", FR_VALUES(argument(b, "f32")), FR_NO_ATTRS),
                 "f32 is not a ranked tensor");
  EXPECT_REFUSED(fr_graph_emit(b, "check", FR_NO_VALUES, FR_NO_ATTRS), "only an op with a result");
  fr_tensor_type type = {.dtype = FR_UINT8, .rank = 1, .sizes = {{.text = "1 +"}}};
  EXPECT_REFUSED(fr_graph_emit_as(b, "reshape", &type, FR_VALUES(bytes), FR_NO_ATTRS),
                 "'1 +' is not a size");
}

static MlirValue first_element(fr_builder *b, const fr_scalar *in) { return (void)b, in->value; }

static void test_mistakes(void) {
#define EXPECT_BAD_OP(message, ...)                                                                \
  EXPECT_ERROR(fr_register_graph_op(&(fr_graph_op_def){.name = "op", __VA_ARGS__}), message)
  EXPECT_BAD_OP("graph.op: give either `element` or `lower`", .operands = "x");
  EXPECT_BAD_OP("has one, two or three operands", .operands = "x...", .element = first_element);
  EXPECT_BAD_OP("has no attributes", .operands = "x", .attributes = "n: int",
                .element = first_element);
  EXPECT_BAD_OP("operand 'x' is declared twice", .operands = "x, x", .element = first_element);
  EXPECT(!fr_added_graph_op(0));
  EXPECT_ERROR(fr_register_pass_at(&toy_lower, (fr_point)99), "99 is no point");
}

int main(void) {
  EXPECT_OK(fr_initialize());
  MlirContext context = fr_context_create();
  EXPECT_OK(toy_register());
  EXPECT_OK(fr_load_dialects(context, "toy, graph"));
  MlirModule module = mlirModuleCreateEmpty(mlirLocationUnknownGet(context));
  fr_builder b = fr_builder_at_end(mlirModuleGetBody(module), mlirLocationUnknownGet(context));
  test_inferred_types(&b);
  test_jump(&b);
  test_graph_ops(&b);
  test_mistakes();
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return 0;
}
