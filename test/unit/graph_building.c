// A graph's life through the C API: inputs, sizes, constants, failures, text.
#include "graph_fixture.h"

static void canonical_sizes(void) {
  char *text;
  EXPECT_OK(fr_dim_canonicalize("(n + 1) * 2 - n", &text));
  EXPECT(strcmp(text, "n + 2") == 0);
  free(text);
  EXPECT_OK(fr_dim_quote("my \"size\"", &text));
  EXPECT(strcmp(text, "\"my \\22size\\22\"") == 0);
  free(text);
  const char *wrong[] = {"n +", "a, b", "a> // b", "n on gpu:0", "99999999999999999999",
                         "(",   "\"",   ""};
  for (size_t i = 0; i < FR_COUNT(wrong); i++)
    EXPECT_CODE(fr_dim_canonicalize(wrong[i], &text), ARGUMENT, "size");
}

static void a_failure_leaves_the_graph_as_it_was(void) {
  new_graph();
  fr_value x = input(FR_INT8, "4 8"), y = input(FR_FLOAT32, "6 2");
  char *before = strdup(graph_text());
  EXPECT_CODE(fr_graph_matmul(g, x, y, &out), SHAPE,
              "net.py:12:9: graph.matmul: inner sizes differ: lhs has 8 columns, rhs has 6 rows");
  EXPECT(out == 0);
  fr_dim size;
  EXPECT_CODE(fr_graph_bind_size(g, y, "k", &size), DTYPE, "takes integers");
  EXPECT(strcmp(before, graph_text()) == 0);
  free(before);
  EXPECT_OK(fr_graph_bind_size(g, integer(3), "k", &size));
  EXPECT_CODE(fr_graph_nonzero(g, x, "k", &out), ARGUMENT, "symbol 'k' is defined already");
  EXPECT_TYPE(fr_graph_nonzero(g, x, NULL, &out), "int64[_0, 2]");
  finish_and_simplify();
  EXPECT_CODE(binary("add", x, x), ARGUMENT, "graph 'test' is finished");
}

static void handles_are_validated(void) {
  new_graph();
  fr_value stale = input(FR_FLOAT32, "4");
  new_graph();
  fr_value x = input(FR_FLOAT32, "4");
  fr_value wrong[] = {0, stale, x + 1, UINT64_MAX};
  for (size_t i = 0; i < FR_COUNT(wrong); i++) {
    EXPECT_CODE(binary("add", x, wrong[i]), ARGUMENT, "not a value of graph 'test'");
    EXPECT_CODE(fr_graph_matmul(g, wrong[i], x, &out), ARGUMENT, "not a value");
    EXPECT_CODE(fr_graph_concat(g, &wrong[i], 1, 0, &out), ARGUMENT, "not a value");
    EXPECT_CODE(fr_graph_update(g, x, NULL, 0, wrong[i], FR_UPDATE_SET, &out), ARGUMENT, "not a");
    EXPECT_CODE(fr_graph_finish(g, &wrong[i], 1), ARGUMENT, "not a value");
  }
  MlirModule module;
  EXPECT_CODE(fr_graph_module(g, &module), ARGUMENT, "has no outputs yet");
}

static void inputs_and_symbols(void) {
  new_graph();
  fr_value longer = input(FR_FLOAT32, "n+1 ? _0");
  EXPECT_TEXT(type_text(longer), "float32[n + 1, _1, _0]");
  EXPECT_CODE(fr_graph_scalar_size(g, dim("n"), &out), SHAPE, "defines symbol 'n'");
  EXPECT_CODE(fr_graph_finish(g, NULL, 0), SHAPE, "input 0: symbol 'n' must be the whole size");

  fr_tensor_type type = {FR_FLOAT32, .rank = 1, .sizes = {dim("n")}};
  EXPECT_OK(fr_graph_input(g, "x", &type, FR_INPUT_TENSOR, &out));
  EXPECT_CODE(fr_graph_input(g, "x", &type, FR_INPUT_TENSOR, &out), ARGUMENT, "two inputs are");
  EXPECT_CODE(fr_graph_input(g, "y", &type, FR_INPUT_WEAK, &out), SHAPE, "has rank 0, not 1");
  type.sizes[0] = (fr_dim){.value = -2};
  EXPECT_CODE(fr_graph_input(g, "y", &type, FR_INPUT_TENSOR, &out), SHAPE, "negative size");
  type.rank = FR_MAX_RANK + 1;
  EXPECT_CODE(fr_graph_input(g, "y", &type, FR_INPUT_TENSOR, &out), SHAPE, "at most 16 axes");
  type.device.index = 1;
  EXPECT_CODE(fr_graph_input(g, "y", &type, FR_INPUT_TENSOR, &out), DEVICE, "no device");
  type.dtype = FR_DTYPE_NONE;
  EXPECT_CODE(fr_graph_input(g, "y", &type, FR_INPUT_TENSOR, &out), DTYPE, "not a dtype");

  EXPECT_OK(binary("add", longer, longer));
  EXPECT_OK(fr_graph_bound(g, dim("n"), 4096));
  finish_and_simplify();
  EXPECT_TEXT(graph_text(), "{graph.name = \"x\"}");
  EXPECT_TEXT(graph_text(), "{\n    graph.check n le 4096");
}

static void mutable_inputs(void) {
  new_graph();
  fr_value x = input(FR_FLOAT32, "4"), state = input_of_kind(FR_FLOAT32, "4", FR_INPUT_MUTABLE);
  EXPECT_CODE(fr_graph_write(g, x, state), ARGUMENT, "only a mutable input");
  EXPECT_CODE(fr_graph_write(g, state, input(FR_INT8, "4")), DTYPE, "cannot write int8[4]");
  EXPECT_CODE(fr_graph_write(g, state, input(FR_FLOAT32, "5")), SHAPE, "but 4 in the buffer");
  EXPECT_OK(fr_graph_write(g, state, x));
  out = state;
  finish_and_simplify();
  EXPECT_TEXT(graph_text(), "tensor<4xf32> {graph.alias = 1 : i64})");
  EXPECT_TEXT(graph_text(), "return %arg1, %arg0");
  EXPECT(fr_graph_output_count(g) == 1);
}

static void weights_and_constants(void) {
  new_graph();
  fr_tensor_type type = {FR_BOOL, .rank = 1, .sizes = {{.value = 3}}};
  EXPECT_OK(fr_graph_constant(g, &type, "\0\7\1", 3, &out));
  EXPECT_OK(fr_graph_weight(g, "w", &type, &out));
  type.dtype = FR_UINT16;
  EXPECT_CODE(fr_graph_weight(g, "w", &type, &out), ARGUMENT, "but tensor<3xi1> elsewhere");
  EXPECT_CODE(fr_graph_constant(g, &type, "abc", 3, &out), ARGUMENT, "takes 6 bytes, not 3");
  EXPECT_OK(fr_graph_constant(g, &type, &"?\1\1\2\2\377\377"[1], 6, &out));
  type.sizes[0].value = 0;
  EXPECT_TYPE(fr_graph_constant(g, &type, NULL, 0, &out), "uint16[0]");
  type.dtype = FR_BOOL;
  EXPECT_TYPE(fr_graph_constant(g, &type, NULL, 0, &out), "bool[0]");
  EXPECT_TEXT(graph_text(), "dense<[false, true, true]>");
  EXPECT_TEXT(graph_text(), "dense<[257, 514, 65535]>");
  finish_and_simplify();
}

static void ranges(void) {
  new_graph();
  input(FR_FLOAT32, "n");
  fr_device_ref cpu = {0};
  EXPECT_TYPE(fr_graph_arange(g, dim("3"), dim("n + 3"), 1, 0, cpu, &out), "int64[n]");
  EXPECT_TYPE(fr_graph_arange(g, dim("9"), dim("0"), -4, FR_INT8, cpu, &out), "int8[3]");
  EXPECT_TYPE(fr_graph_arange(g, dim("9"), dim("0"), 1, 0, cpu, &out), "int64[0]");
  EXPECT_TYPE(fr_graph_arange_float(g, 0, 1, 0.3, 0, cpu, &out), "float32[4]");
  EXPECT_CODE(fr_graph_arange(g, dim("0"), dim("n"), 0, 0, cpu, &out), ARGUMENT, "must not be 0");
  EXPECT_CODE(fr_graph_arange_float(g, 0, 1e300, 1, 0, cpu, &out), SHAPE, "too many elements");
  fr_tensor_type square = {.rank = 2, .sizes = {dim("n"), dim("n")}};
  EXPECT_TYPE(fr_graph_full(g, &square, real(-65504), &out), "float32[n, n]");
  finish_and_simplify();
}

static void text_goes_both_ways(void) {
  new_graph();
  EXPECT_OK(binary("add", input(FR_FLOAT32, "n 2"), input_of_kind(FR_INT8, "2", FR_INPUT_MUTABLE)));
  EXPECT_OK(fr_graph_finish(g, &out, 1));
  char *printed, *again;
  EXPECT_OK(fr_graph_print(g, true, &printed));
  fr_graph_destroy(g);
  EXPECT_OK(fr_graph_parse(printed, strlen(printed), "a.mlir", &g));
  EXPECT_OK(fr_graph_print(g, true, &again));
  EXPECT_TEXT(again, "loc(\"net.py\":12:9)");
  EXPECT(strcmp(fr_graph_name(g), "test") == 0);
  EXPECT(fr_graph_input_count(g) == 2 && fr_graph_output_count(g) == 1);
  EXPECT_TEXT(type_text(fr_graph_output_at(g, 0)), "float32[n, 2]");
  free(printed);
  free(again);

  const char plain[] = "\nfunc.func @f() { return }";
  fr_graph_destroy(g);
  EXPECT_OK(fr_graph_parse(plain, strlen(plain), "a.mlir", &g));
  EXPECT_OK(fr_graph_print(g, true, &again));
  EXPECT_TEXT(again, "loc(\"a.mlir\":2:1)");
  free(again);
  fr_graph *none;
  EXPECT_CODE(fr_graph_parse(plain, 12, "a.mlir", &none), FORMAT, "a.mlir:2:12: ");
  EXPECT_CODE(fr_graph_parse("", 0, NULL, &none), FORMAT, "there is no public function");
}

int main(void) {
  canonical_sizes();
  a_failure_leaves_the_graph_as_it_was();
  handles_are_validated();
  inputs_and_symbols();
  mutable_inputs();
  weights_and_constants();
  ranges();
  text_goes_both_ways();
  fr_graph_destroy(g);
}
