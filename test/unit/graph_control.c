// Loops and branches through the C API.
#include "graph_fixture.h"

static void each_sequence_and_output_has_its_axis(void) {
  new_graph();
  fr_value sequences[] = {input(FR_FLOAT32, "t 4"), input(FR_FLOAT32, "4 t")};
  fr_value first = real(0), inside[3], results[3];
  EXPECT_OK(fr_graph_begin_scan(g, &first, 1, sequences, AXES(0, -1), false, inside));
  EXPECT(fr_graph_carry_count(g) == 1);
  EXPECT_TYPE(binary("add", inside[1], inside[2]), "float32[4]");
  EXPECT_CODE(fr_graph_end_scan(g, NULL, 0, NULL, results), ARGUMENT,
              "has 1 carries, but its body gives 0");
  fr_value values[] = {integer(1), out, out};
  EXPECT_OK(fr_graph_end_scan(g, values, 3, (int64_t[]){0, -1}, results));
  EXPECT_TEXT(type_text(results[0]), "float32[]");
  EXPECT_TEXT(type_text(results[1]), "float32[t, 4]");
  EXPECT_TEXT(type_text(results[2]), "float32[4, t]");
  EXPECT_CODE(binary("add", values[1], first), ARGUMENT, "made inside a loop");
  out = results[2];
  finish_and_simplify();
}

static void calls_out_of_order(void) {
  new_graph();
  fr_value x = input(FR_BOOL, ""), inside;
  EXPECT_CODE(fr_graph_end_while(g, &x, 1, &out), ARGUMENT, "body of a while is not being built");
  EXPECT_CODE(fr_graph_begin_scan(g, &x, 1, NULL, NULL, 0, false, &inside), ARGUMENT,
              "at least one sequence");
  EXPECT_OK(fr_graph_begin_cond(g, x));
  EXPECT_CODE(fr_graph_end_cond(g, &x, 1, &out), ARGUMENT, "second branch of a cond is not");
  EXPECT_CODE(fr_graph_finish(g, &x, 1), ARGUMENT, "cannot be finished inside");
  EXPECT_CODE(fr_graph_input(g, NULL, &(fr_tensor_type){.dtype = FR_BOOL}, FR_INPUT_TENSOR, &out),
              ARGUMENT, "an input cannot be added inside");
  EXPECT_OK(fr_graph_begin_otherwise(g, &x, 1));
  EXPECT_CODE(fr_graph_end_cond(g, NULL, 0, NULL), ARGUMENT, "gives 1 values, but the other 0");
  EXPECT_OK(fr_graph_end_cond(g, &x, 1, &out));
  finish_and_simplify();
}

static void cancelling_frees_a_symbol(void) {
  new_graph();
  fr_value count = input(FR_INT64, ""), inside;
  fr_dim size;
  for (int attempt = 0; attempt < 2; attempt++) {
    EXPECT_OK(fr_graph_begin_while(g, &count, 1, &inside));
    EXPECT_OK(fr_graph_bind_size(g, inside, "k", &size));
    EXPECT(!occurrences(graph_text(), "graph.while"));
    fr_graph_cancel(g);
  }
  EXPECT_CODE(fr_graph_scalar_size(g, dim("k"), &out), SHAPE, "no earlier op defines symbol 'k'");
}

// The graph is destroyed with them still open.
static void nesting_has_a_limit(void) {
  new_graph();
  fr_value x = input(FR_BOOL, "");
  for (int depth = 0; depth < 64; depth++) {
    EXPECT_OK(fr_graph_begin_cond(g, x));
    EXPECT_OK(binary("bitwise_and", x, x));
    x = out;
  }
  EXPECT_CODE(fr_graph_begin_cond(g, x), ARGUMENT, "nest at most 64 deep");
}

int main(void) {
  each_sequence_and_output_has_its_axis();
  calls_out_of_order();
  cancelling_frees_a_symbol();
  nesting_has_a_limit();
  fr_graph_destroy(g);
}
