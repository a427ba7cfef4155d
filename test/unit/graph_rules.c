// The front end's rules for dtypes, axes and sizes.
#include "graph_fixture.h"

static void promotion(void) {
  static const fr_dtype rows[][3] = {
      {FR_BOOL, FR_UINT8, FR_UINT8},         {FR_INT8, FR_UINT8, FR_INT16},
      {FR_INT8, FR_UINT32, FR_INT64},        {FR_INT32, FR_UINT16, FR_INT32},
      {FR_INT8, FR_UINT64, FR_FLOAT64},      {FR_INT64, FR_BFLOAT16, FR_BFLOAT16},
      {FR_FLOAT16, FR_BFLOAT16, FR_FLOAT32}, {FR_FLOAT16, FR_FLOAT64, FR_FLOAT64},
      {FR_UINT8, FR_UINT64, FR_UINT64},      {FR_DTYPE_NONE, FR_INT8, FR_DTYPE_NONE},
  };
  for (size_t i = 0; i < FR_COUNT(rows); i++) {
    EXPECT(fr_dtype_promote(rows[i][0], rows[i][1]) == rows[i][2]);
    EXPECT(fr_dtype_promote(rows[i][1], rows[i][0]) == rows[i][2]);
  }
}

static void weak_scalars(void) {
  new_graph();
  fr_value bytes = input(FR_UINT8, "n"), halves = input(FR_FLOAT16, "n"), size;
  EXPECT_TYPE(binary("add", bytes, integer(255)), "uint8[n]");
  EXPECT_CODE(binary("add", bytes, integer(256)), DTYPE, "graph.add: 256 does not fit uint8");
  EXPECT_CODE(binary("add", bytes, integer(-1)), DTYPE, "-1 does not fit uint8");
  EXPECT_TYPE(binary("divide", bytes, integer(300)), "float32[n]");
  EXPECT_TYPE(binary("add", bytes, real(1)), "float32[n]");
  EXPECT_TYPE(binary("add", input(FR_BOOL, "n"), integer(1)), "int64[n]");

  EXPECT_OK(binary("multiply", input_of_kind(FR_FLOAT64, "", FR_INPUT_WEAK), integer(2)));
  EXPECT(fr_graph_is_weak(g, out));
  EXPECT_TYPE(binary("multiply", out, halves), "float16[n]");
  EXPECT(!fr_graph_is_weak(g, out));

  EXPECT_OK(fr_graph_scalar_size(g, dim("n"), &size));
  EXPECT_TYPE(binary("add", bytes, size), "uint8[n]");
  EXPECT_TEXT(graph_text(), "graph.check n le 255");
  finish_and_simplify();
}

static void comparisons_are_exact_across_signs(void) {
  new_graph();
  fr_tensor_type type = {FR_INT64, .rank = 1, .sizes = {{.value = 3}}};
  fr_value x, y;
  EXPECT_OK(fr_graph_constant(g, &type, (int64_t[]){-1, INT64_MAX - 1, INT64_MAX}, 24, &x));
  type.dtype = FR_UINT64;
  EXPECT_OK(fr_graph_constant(g, &type, (uint64_t[]){0, INT64_MAX, INT64_MAX}, 24, &y));
  EXPECT_OK(binary("greater", y, x));
  finish_and_simplify();
  EXPECT_TEXT(graph_text(), "dense<[true, true, false]>");
}

static void every_listed_function_builds(void) {
  new_graph();
  fr_value x = input(FR_INT32, "n"), operands[] = {x, x, x};
  fr_elementwise_info info;
  size_t count = 0;
  for (; fr_graph_elementwise_at(count, &info); count++) {
    EXPECT_TYPE(fr_graph_elementwise(g, info.name, operands, info.arity, &out), "[n]");
    EXPECT_CODE(fr_graph_elementwise(g, info.name, operands, 0, &out), ARGUMENT, "operands, not 0");
  }
  EXPECT(count > 50);
  EXPECT_CODE(binary("matmul", x, x), ARGUMENT, "there is no function 'matmul'");
  EXPECT_CODE(binary("bitwise_or", x, real(1)), DTYPE, "takes integers or bool, not float32");
  finish_and_simplify();
}

static void devices(void) {
  new_graph();
  fr_value on_gpu;
  fr_tensor_type type = {FR_FLOAT32, .device = {FR_DEVICE_GPU, 1}};
  EXPECT_OK(fr_graph_input(g, NULL, &type, FR_INPUT_TENSOR, &on_gpu));
  EXPECT_CODE(binary("add", on_gpu, input(FR_FLOAT32, "3")), DEVICE, "gpu:1 and cpu");
  EXPECT_OK(binary("add", on_gpu, input(FR_FLOAT32, "")));
  EXPECT_OK(binary("pow", on_gpu, integer(-1)));
  EXPECT_OK(fr_graph_type_of(g, out, &type));
  EXPECT(type.device.kind == FR_DEVICE_GPU && type.device.index == 1);
  finish_and_simplify();
}

static void reductions(void) {
  new_graph();
  fr_value x = input(FR_UINT8, "n 3 0");
  EXPECT_TYPE(fr_graph_reduce(g, FR_REDUCE_SUM, x, NULL, 0, false, 0, &out), "uint64[]");
  EXPECT_TYPE(fr_graph_reduce(g, FR_REDUCE_PROD, x, AXES(-1, 0), true, FR_INT8, &out),
              "int8[1, 3, 1]");
  EXPECT_TYPE(fr_graph_reduce(g, FR_REDUCE_ALL, x, AXES(2), false, 0, &out), "bool[n, 3]");
  EXPECT_TYPE(fr_graph_reduce(g, FR_REDUCE_MAX_OR_LOWEST, x, AXES(2), false, 0, &out),
              "uint8[n, 3]");
  EXPECT_CODE(fr_graph_reduce(g, FR_REDUCE_MAX, x, AXES(2), false, 0, &out), SHAPE, "is empty");
  EXPECT_CODE(fr_graph_reduce(g, FR_REDUCE_ANY, x, AXES(1, -2), false, 0, &out), SHAPE,
              "graph.any: axis 1 is given twice");
  EXPECT_CODE(fr_graph_cumulative_sum(g, x, -4, 0, &out), SHAPE, "axis -4 is out of range");
  EXPECT_TYPE(fr_graph_cumulative_sum(g, input(FR_BOOL, "5"), -1, 0, &out), "int64[5]");
  finish_and_simplify();
}

static void matmul_with_vectors(void) {
  new_graph();
  fr_value vector = input(FR_INT8, "4"), stack = input(FR_FLOAT32, "b 4 4");
  EXPECT_TYPE(fr_graph_matmul(g, vector, vector, &out), "int8[]");
  EXPECT_TYPE(fr_graph_matmul(g, vector, input(FR_INT8, "b 4 7"), &out), "int8[b, 7]");
  EXPECT_TYPE(fr_graph_matmul(g, input(FR_INT8, "b 7 4"), vector, &out), "int8[b, 7]");
  EXPECT_CODE(fr_graph_matmul(g, stack, integer(2), &out), SHAPE, "a scalar has no matrix product");
  EXPECT_TYPE(fr_graph_matmul(g, input(FR_INT8, "2 1 3 4"), stack, &out), "float32[2, b, 3, 4]");
  finish_and_simplify();
}

static void shapes(void) {
  new_graph();
  fr_value x = input(FR_FLOAT32, "n 1 12"), parts[3];
  EXPECT_TYPE(fr_graph_reshape(g, x, DIMS(dim("n"), dim("-1"), dim("4")), &out), "[n, 3, 4]");
  EXPECT_CODE(fr_graph_reshape(g, x, DIMS(dim("-1"), dim("-1")), &out), SHAPE, "only one size");
  EXPECT_CODE(fr_graph_reshape(g, x, DIMS(dim("-2")), &out), SHAPE, "negative size -2");
  EXPECT_CODE(fr_graph_broadcast(g, x, DIMS(dim("?")), &out), SHAPE, "only an input's size");
  EXPECT_TYPE(fr_graph_transpose(g, x, NULL, 0, &out), "[12, 1, n]");
  EXPECT_TYPE(fr_graph_transpose(g, x, AXES(-1, 0, 1), &out), "[12, n, 1]");
  EXPECT_CODE(fr_graph_transpose(g, x, AXES(0), &out), SHAPE, "1 axes are given for rank 3");
  EXPECT_TYPE(fr_graph_squeeze(g, x, NULL, 0, &out), "[n, 12]");
  EXPECT_CODE(fr_graph_squeeze(g, x, AXES(2), &out), SHAPE, "axis 2 has size 12, not 1");
  EXPECT_TYPE(fr_graph_expand_dims(g, x, AXES(-1, 0), &out), "[1, n, 1, 12, 1]");
  EXPECT_TYPE(fr_graph_concat(g, (fr_value[]){x, input(FR_FLOAT64, "2 1 12")}, 2, -3, &out),
              "float64[n + 2, 1, 12]");
  const fr_dim widths[] = {dim("n"), dim("0"), dim("1")};
  EXPECT_TYPE(fr_graph_pad(g, x, widths, widths, 3, integer(0), &out), "[3 * n, 1, 14]");

  EXPECT_OK(fr_graph_split(g, x, -1, NULL, 3, parts));
  EXPECT_TEXT(type_text(parts[2]), "[n, 1, 4]");
  EXPECT_OK(fr_graph_split(g, x, 0, DIMS(dim("-1"), dim("2")), parts));
  EXPECT_TEXT(type_text(parts[0]), "[n - 2, 1, 12]");
  EXPECT_CODE(fr_graph_split(g, x, 1, NULL, 2, parts), SHAPE, "size 1, which 2 does not divide");
  finish_and_simplify();
}

int main(void) {
  promotion();
  weak_scalars();
  comparisons_are_exact_across_signs();
  every_listed_function_builds();
  devices();
  reductions();
  matmul_with_vectors();
  shapes();
  fr_graph_destroy(g);
}
