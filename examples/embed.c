// Builds a graph, compiles it and runs it: the length of each row of a matrix.
//
//   cc embed.c -o embed $(pkg-config --cflags --libs ferrule)
//   ./embed [lengths.fer]     also saves the model, which deploy.c runs
#include <ferrule/compiler.h>
#include <ferrule/graph.h>
#include <ferrule/runtime.h>

#include <stdio.h>
#include <stdlib.h>

static fr_status build(fr_graph *graph) {
  // Sizes that are symbols let one compilation serve every matrix.
  fr_tensor_type matrix = {
      .dtype = FR_FLOAT32, .rank = 2, .sizes = {{.text = "rows"}, {.text = "columns"}}};
  fr_value x, squares, sums, lengths;
  fr_graph_set_location(graph, __FILE__, __LINE__, 1);
  FR_TRY(fr_graph_input(graph, "x", &matrix, FR_INPUT_TENSOR, &x));
  FR_TRY(fr_graph_elementwise(graph, "multiply", (fr_value[]){x, x}, 2, &squares));
  FR_TRY(fr_graph_reduce(graph, FR_REDUCE_SUM, squares, (int64_t[]){1}, 1, false, FR_DTYPE_NONE,
                         &sums));
  FR_TRY(fr_graph_elementwise(graph, "sqrt", &sums, 1, &lengths));
  return fr_graph_finish(graph, &lengths, 1);
}

static fr_status compile(fr_graph *graph, fr_model **model) {
  MlirModule module;
  void *artifact;
  size_t size;
  FR_TRY(fr_graph_module(graph, &module));
  FR_TRY(fr_compile(module, NULL, &artifact, &size));
  fr_status status = fr_model_load_memory(artifact, size, 0, model);
  free(artifact);
  return status;
}

static fr_status run(fr_model *model) {
  float values[3][2] = {{3, 4}, {5, 12}, {8, 15}};
  fr_tensor x = {.data = values, .dtype = FR_FLOAT32, .rank = 2, .sizes = {3, 2}}, lengths;
  FR_TRY(fr_model_call(model, 0, &x, 1, &lengths, 1, NULL));
  for (int64_t i = 0; i < lengths.sizes[0]; i++)
    printf("%g\n", ((const float *)lengths.data)[i]);
  fr_buffer_release(lengths.buffer);
  return FR_OK;
}

int main(int argc, char **argv) {
  fr_graph *graph = NULL;
  fr_model *model = NULL;
  fr_status status = fr_graph_create("lengths", &graph);
  if (!status)
    status = build(graph);
  if (!status)
    status = compile(graph, &model);
  if (!status)
    status = run(model);
  if (!status && argc > 1)
    status = fr_model_save(model, argv[1]);
  fr_model_destroy(model);
  fr_graph_destroy(graph);
  if (!status)
    return 0;
  fprintf(stderr, "embed: %s\n", fr_status_message(status));
  fr_status_destroy(status);
  return 1;
}
