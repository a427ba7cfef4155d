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
  EXPECT_BAD_OP("attribute 'a' has the unknown kind 'real'", .attributes = "a: real");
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

static const char *infer_nothing(fr_values operands, MlirAttribute attributes, MlirType *results) {
  return operands.count || attributes.ptr || results ? NULL : "";
}

static void print_nothing(fr_printer *printer, MlirOperation op) { (void)printer, (void)op; }

static void test_successors_and_inference(void) {
  EXPECT_BAD_OP("an op with successors needs the trait FR_TERMINATOR", .successors = "next");
  EXPECT_BAD_OP("a successor can receive only the operand that ends in '...'",
                .operands = "a, b...", .successors = "next(a)");
  EXPECT_BAD_OP("a successor can receive only", .operands = "b...", .successors = "next(b");
  EXPECT_BAD_OP("only one successor", .operands = "b...", .successors = "x(b), y(b)");
  EXPECT_BAD_OP("a successor that receives operands cannot end in", .operands = "b...",
                .successors = "x(b)...");
  EXPECT_BAD_OP("`infer` needs a fixed number of results", .results = "r...",
                .infer = infer_nothing);
  EXPECT_BAD_OP("give `syntax`, or `parse` and `print`, but not both", .syntax = "",
                .parse = parse_nothing, .print = print_nothing);
}

#define EXPECT_BAD_SYNTAX(text, message, ...)                                                      \
  EXPECT_BAD_OP("syntax \"" text "\": " message, .syntax = (text), __VA_ARGS__)

static void test_syntax_strings(void) {
  EXPECT_BAD_SYNTAX("$x : type($x)", "it lacks operand $y", .operands = "x, y");
  EXPECT_BAD_SYNTAX("$x", "it lacks type($x)", .operands = "x");
  EXPECT_BAD_SYNTAX("", "it lacks attribute $n", .attributes = "n?: int");
  EXPECT_BAD_SYNTAX("", "it lacks region $body", .regions = "body");
  EXPECT_BAD_SYNTAX("", "it lacks type($r), and the row has no `infer`", .results = "r");
  EXPECT_BAD_SYNTAX("$z", "the row has nothing named 'z'", .operands = "x");
  EXPECT_BAD_SYNTAX("$x", "the row has several things named 'x'", .operands = "x", .results = "x");
  EXPECT_BAD_SYNTAX("$x, $x", "$x is written twice", .operands = "x");
  EXPECT_BAD_SYNTAX("$r", "a result is written only as type($r)", .results = "r");
  EXPECT_BAD_SYNTAX("type($r) type($r)", "the type of $r is written twice", .results = "r");
  EXPECT_BAD_SYNTAX("type($x) $x", "$x must come before its type", .operands = "x");
  EXPECT_BAD_SYNTAX("$n : type($n)", "attribute 'n' has no type", .attributes = "n: int");
  EXPECT_BAD_SYNTAX("type(r)", "type(...) takes names such as $x", .results = "r");
  EXPECT_BAD_SYNTAX("type($r", "type( is not closed", .results = "r");
  EXPECT_BAD_SYNTAX("type($a, $b)", "$b needs a type(...) of its own", .results = "a, b...");
  EXPECT_BAD_SYNTAX("$b $a", "$b must come after $a", .regions = "a, b");
  EXPECT_BAD_SYNTAX("{ }", "'{' cannot be part of it", .summary = "");
  EXPECT_BAD_SYNTAX("$n", "$n may be absent, so it must be in (...)?", .attributes = "n?: int");
  EXPECT_BAD_SYNTAX("(by $n)?", "$n is always there", .attributes = "n: int");
  EXPECT_BAD_SYNTAX("($n)?", "(...)? must start with a word", .attributes = "n?: int");
  EXPECT_BAD_SYNTAX("(by)?", "(...)? needs an optional or variadic name", .summary = "");
  EXPECT_BAD_SYNTAX("(by (to $n)?)?", "(...)? cannot be nested", .attributes = "n?: int");
  EXPECT_BAD_SYNTAX("(by $m $n)?", "(...)? cannot hold both $m and $n",
                    .attributes = "m?: int, n?: int");
  EXPECT_BAD_SYNTAX("(by $m)? (by $n)?", "$m may be absent, so what follows it must start",
                    .attributes = "m?: int, n?: int");
  EXPECT_BAD_SYNTAX("$xs, $n : type($xs)", "a comma cannot follow the list $xs",
                    .operands = "xs...", .attributes = "n: int");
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

  const fr_rule idle[] = {{.root = "toy.add"}};
  EXPECT_ERROR(fr_register_pass(&(fr_pass_def){.flag = "bad", .rules = FR_RULES(idle)}),
               "a rule of --bad has no `apply`");

  fr_statistic *const unnamed[] = {&(fr_statistic){0}, NULL};
  EXPECT_ERROR(
      fr_register_pass(&(fr_pass_def){.flag = "bad", .run = toy_lower.run, .statistics = unnamed}),
      "a statistic of --bad needs a name");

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
  test_successors_and_inference();
  test_syntax_strings();
  test_dialects();
  test_passes();
  return 0;
}
