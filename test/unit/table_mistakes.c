// A mistake in a table is refused at registration, by name.
#include "expect.h"
#include "test/toy/toy.h"

static fr_status register_ops(const fr_op_def *rows, size_t count) {
  const fr_op_table table = {rows, count};
  const fr_op_table *const tables[] = {&table, NULL};
  return fr_register_dialect(&(fr_dialect_def){.name = "bad", .ops = tables});
}

#define EXPECT_BAD_OP(message, ...)                                                                \
  EXPECT_ERROR(register_ops(&(fr_op_def){.name = "op", __VA_ARGS__}, 1), "bad.op: " message)

static bool parse_nothing(fr_parser *parser) { return parser; }

static void test_ops(void) {
  EXPECT_BAD_OP("only the last operand may end in '...' or '?'", .operands = "a..., b");
  EXPECT_BAD_OP("only the last result may", .results = "a?, b?");
  EXPECT_BAD_OP("'a b' is not a valid operand name", .operands = "a b");
  EXPECT_BAD_OP("'' is not a valid region name", .regions = "a,");
  EXPECT_BAD_OP("operand 'a' is declared twice", .operands = "a, a...");
  EXPECT_BAD_OP("attribute 'a' has no kind", .attributes = "a");
  EXPECT_BAD_OP("attribute 'a' has the unknown kind 'float'", .attributes = "a: float");
  EXPECT_BAD_OP("attribute 'a' is declared twice", .attributes = "a: int, a?: int");
  EXPECT_BAD_OP("'a' names both", .attributes = "a: unit", .regions = "a");
  EXPECT_BAD_OP("give both `parse` and `print`", .parse = parse_nothing);
  EXPECT_BAD_OP("a pure op cannot also", .traits = FR_PURE | FR_WRITES);
  EXPECT_BAD_OP("a constant has no operands and one result", .traits = FR_CONSTANT);
  EXPECT_BAD_OP("a constant needs an attribute named 'value'", .results = "r",
                .traits = FR_CONSTANT);
  EXPECT_ERROR(register_ops((fr_op_def[]){{.name = "op"}, {.name = "op"}}, 2),
               "bad.op: it is defined twice");
  EXPECT_ERROR(register_ops(&(fr_op_def){0}, 1), "a name is made of letters");
}

static void test_dialects(void) {
  EXPECT_ERROR(fr_register_dialect(&(fr_dialect_def){0}), "'' is not a valid dialect name");
  EXPECT_ERROR(fr_register_dialect(&(fr_dialect_def){.name = "a.b"}), "'a.b' is not a valid");
  EXPECT_ERROR(fr_register_dialect(&(fr_dialect_def){.name = "arith"}), "the name is taken");
  EXPECT_ERROR(fr_register_dialect(&toy_dialect), "dialect toy: the name is taken");
  EXPECT_ERROR(fr_register_dialect(&(fr_dialect_def){.name = "bad", .depends = "toy, bad"}),
               "depends on 'bad', which must be registered first");
  const fr_param_def *const borrowed[] = {&toy_num_type, NULL};
  EXPECT_ERROR(fr_register_dialect(&(fr_dialect_def){.name = "bad", .types = borrowed}),
               "the row of 'num' belongs to dialect toy");
  const fr_param_def row = {.name = "a"};
  const fr_param_def *const twice[] = {&row, &row, NULL};
  EXPECT_ERROR(fr_register_dialect(&(fr_dialect_def){.name = "bad", .attributes = twice}),
               "bad.a: it is defined twice");

  // None of the above left anything behind.
  static const fr_dialect_def mended = {.name = "bad"};
  EXPECT_OK(fr_register_dialect(&mended));
}

static fr_status register_options(fr_option_def first, fr_option_def second) {
  const fr_option_def options[] = {first, second, {0}};
  return fr_register_pass(&(fr_pass_def){.flag = "bad", .options = options, .run = toy_lower.run});
}

static void test_passes(void) {
  EXPECT_ERROR(fr_register_pass(&toy_lower), "the flag --toy-lower is taken");
  EXPECT_ERROR(fr_register_pass(&(fr_pass_def){.flag = "cse"}), "the flag --cse is taken");
  EXPECT_ERROR(fr_register_pass(&(fr_pass_def){.flag = "toy-all"}), "is taken");
  EXPECT_ERROR(fr_register_pass(&(fr_pass_def){.flag = "a b"}), "'a b' is no flag");
  EXPECT_ERROR(fr_register_pass(&(fr_pass_def){.flag = "bad"}), "neither `run` nor `rules`");
  EXPECT_ERROR(fr_register_pipeline(&(fr_pipeline_def){.flag = "bad"}), "has no `build`");

  const fr_option_def good = {"a", "", FR_OPTION_INT, "1"};
  EXPECT_ERROR(register_options(good, good), "option 'a' of --bad: it is declared twice");
  EXPECT_ERROR(register_options(good, (fr_option_def){"b", "", FR_OPTION_INT, "x"}), "no integer");
  EXPECT_ERROR(register_options(good, (fr_option_def){"b", "", FR_OPTION_BOOL, "yes"}),
               "neither true nor false");
  EXPECT_ERROR(register_options(good, (fr_option_def){.name = "b=c"}), "a name is made of");
}

int main(void) {
  EXPECT_OK(toy_register());
  test_ops();
  test_dialects();
  test_passes();
  return 0;
}
