// Building, reading and reporting on IR.
#include "expect.h"
#include "test/toy/toy.h"

static MlirContext context;

static void append(MlirStringRef part, void *text) {
  const char **so_far = text;
  *so_far = fr_format(context, "%s%.*s", *so_far, (int)part.length, part.data);
}

static const char *text_of(MlirOperation op) {
  const char *text = "";
  mlirOperationPrint(op, append, (void *)&text);
  return text;
}

static MlirType type_named(const char *text) { return mlirTypeParseGet(context, fr_str(text)); }

static const char *value_text(MlirValue constant) {
  return fr_attr_text(fr_get_attr(fr_definer(constant), "value"));
}

static void test_constants(fr_builder *b) {
  int64_t number;
  EXPECT(fr_match_int(fr_const_int(b, type_named("i8"), 0x1ff), &number) && number == -1);
  EXPECT(fr_match_int(fr_const_index(b, INT64_MIN), &number) && number == INT64_MIN);
  EXPECT_TEXT(value_text(fr_const_int(b, type_named("i1"), -1)), "true");
  MlirValue splat = fr_const_int(b, type_named("vector<4xi32>"), -2);
  EXPECT_TEXT(value_text(splat), "dense<-2> : vector<4xi32>");
  EXPECT(!fr_match_int(splat, &number));

  MlirValue halves = fr_const_float(b, type_named("vector<2x[4]xbf16>"), 0.5);
  EXPECT_TEXT(value_text(halves), "dense<5.000000e-01>");
  MlirValue unordered = fr_cmpf(b, FR_UNORDERED, halves, halves);
  EXPECT_TEXT(text_of(fr_definer(unordered)), "arith.cmpf uno");
  EXPECT_TEXT(fr_type_text(fr_type(unordered)), "vector<2x[4]xi1>");
  fr_select(b, unordered, halves, halves);
}

static void test_control_flow(fr_builder *b) {
  MlirValue one = fr_const_index(b, 1);
  fr_loop loop = fr_for(b, one, one, one, FR_VALUES(one));
  MlirValue carried = fr_loop_carried(&loop, 0);
  MlirValue below = fr_cmpi(&loop.body, FR_ULT, loop.index, carried);
  fr_branch lone = fr_if(&loop.body, below);
  fr_yield(&lone.then, FR_NO_VALUES);
  fr_branch both = fr_if_else(&loop.body, below, FR_TYPES(fr_type(one)));
  fr_yield(&both.then, FR_VALUES(loop.index));
  fr_yield(&both.otherwise, FR_VALUES(carried));
  fr_yield(&loop.body, FR_VALUES(fr_result(both.op, 0)));

  EXPECT(!fr_definer(carried).ptr && !fr_body(lone.op, 1).ptr);
  EXPECT_TEXT(text_of(loop.op), "arith.cmpi ult, %arg0, %arg1");
  EXPECT_TEXT(text_of(both.op), "} else {\n  scf.yield %arg1");
}

static void test_replacing(fr_builder *b) {
  MlirValue x = fr_const_index(b, 2);
  MlirOperation old = fr_definer(fr_unary(b, "toy.neg", x));
  MlirOperation user = fr_definer(fr_unary(b, "toy.neg", fr_result(old, 0)));
  fr_builder at_old = fr_builder_before(old);
  fr_replace(&at_old, old, FR_VALUES(x));
  EXPECT(mlirValueEqual(fr_operand(user, 0), x));

  MlirOperation added = fr_definer(fr_binary(&at_old, "toy.add", x, x));
  EXPECT(mlirOperationEqual(mlirOperationGetNextInBlock(added), user));
  fr_builder after = fr_builder_after(added);
  fr_erase(&after, user);
  MlirOperation last = fr_create(&after, "toy.op", (fr_op_spec){.attrs = FR_ATTRS({"n", {NULL}})});
  EXPECT(mlirOperationEqual(mlirOperationGetNextInBlock(added), last));
  EXPECT(!fr_get_attr(last, "n").ptr);

  EXPECT_TEXT(fr_op_def_of(added)->operands, "lhs, rhs");
  EXPECT(!fr_op_def_of(fr_definer(x)) && !fr_op_def_of((MlirOperation){NULL}));
  EXPECT(fr_op_is(added, "toy.add") && !fr_op_is(added, "toy.ad"));
}

static void test_dtypes(void) {
  for (fr_dtype dtype = FR_BOOL; dtype <= FR_FLOAT64; dtype++)
    EXPECT(fr_dtype_of_type(fr_type_of_dtype(context, dtype)) == dtype);
  EXPECT(mlirTypeEqual(fr_type_of_dtype(context, FR_UINT16), type_named("ui16")));
  EXPECT(mlirTypeEqual(fr_type_of_dtype(context, FR_INT16), type_named("i16")));
  EXPECT(fr_dtype_of_type(type_named("si32")) == FR_INT32);
  EXPECT(fr_dtype_of_type(type_named("i7")) == FR_DTYPE_NONE);
  EXPECT(fr_dtype_of_type(type_named("index")) == FR_DTYPE_NONE);
}

// Runs before the dialect is loaded.
static void test_parameters(void) {
  MlirAttribute eight = fr_int_attr(context, 8);
  MlirType num = fr_type_get(context, &toy_num_type, &eight, 1);
  EXPECT(mlirTypeEqual(num, type_named("!toy.num<8>")));
  EXPECT(fr_type_is(num, &toy_num_type) && fr_type_parameter_count(num) == 1);
  EXPECT(!fr_type_is(type_named("!toy.token"), &toy_num_type));

  MlirAttribute tags = fr_attr_get(context, &toy_tags_attr, (MlirAttribute[]){eight, eight}, 2);
  EXPECT(fr_attr_is(tags, &toy_tags_attr) && fr_attr_parameter_count(tags) == 2);
  EXPECT(mlirAttributeEqual(fr_attr_parameter(tags, 1), eight));
  EXPECT(!fr_attr_is(eight, &toy_tags_attr) && !fr_attr_is((MlirAttribute){NULL}, &toy_tags_attr));
  static const fr_param_def unregistered = {.name = "stray"};
  EXPECT(!fr_attr_get(context, &unregistered, NULL, 0).ptr);
}

static void test_diagnostics(void) {
  const char *text = "loc(fused[\"x\", callsite(\"f\"(\"net.py\":3:4) at \"main.py\":9:1)])";
  MlirLocation loc = mlirLocationFromAttribute(mlirAttributeParseGet(context, fr_str(text)));
  fr_capture *outer = fr_capture_begin(context);
  fr_capture *inner = fr_capture_begin(context);
  fr_error_at(loc, "%s", "100%d");
  fr_remark_at(loc, "no error");
  fr_error_at(mlirLocationUnknownGet(context), "second");
  fr_status status = fr_capture_end(inner, FR_CODE_SHAPE);
  EXPECT(fr_status_code(status) == FR_CODE_SHAPE);
  EXPECT_ERROR(status, "net.py:3:4: 100%d\nsecond");
  EXPECT_OK(fr_capture_end(outer, FR_CODE_SHAPE));

  EXPECT(strlen(fr_format(context, "%100000d", 1)) == 100000);
  EXPECT(*fr_format(context, "%s", "") == '\0');
}

int main(void) {
  EXPECT_OK(toy_register());
  context = fr_context_create();
  test_parameters();
  EXPECT_OK(fr_load_dialects(context, "arith, scf,toy"));
  EXPECT_ERROR(fr_load_dialects(context, "arith, nowhere"), "no dialect 'nowhere'");

  MlirLocation loc = mlirLocationUnknownGet(context);
  MlirModule module = mlirModuleCreateEmpty(loc);
  fr_builder b = fr_builder_at_end(mlirModuleGetBody(module), loc);
  test_constants(&b);
  test_control_flow(&b);
  test_replacing(&b);
  EXPECT(mlirOperationVerify(mlirModuleGetOperation(module)));
  test_dtypes();
  test_diagnostics();
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return 0;
}
