// Short ways to build and inspect a graph in the front end's tests.
#ifndef FERRULE_TEST_GRAPH_FIXTURE_H
#define FERRULE_TEST_GRAPH_FIXTURE_H

#include "expect.h"
#include "ferrule/graph.h"
#include "ferrule/pass.h"

// The graph under test, and the result of the last call on it.
static fr_graph *g;
static fr_value out;

static inline void new_graph(void) {
  fr_graph_destroy(g);
  EXPECT_OK(fr_graph_create("test", &g));
  fr_graph_set_location(g, "net.py", 12, 9);
}

static inline fr_dim dim(const char *text) { return (fr_dim){.text = text}; }
#define DIMS(...) (const fr_dim[]){__VA_ARGS__}, FR_COUNT(((const fr_dim[]){__VA_ARGS__}))
#define AXES(...) (const int64_t[]){__VA_ARGS__}, FR_COUNT(((const int64_t[]){__VA_ARGS__}))

// `sizes` are separated by spaces.
static inline fr_value input_of_kind(fr_dtype dtype, const char *sizes, fr_input_kind kind) {
  char words[128], *rest;
  snprintf(words, sizeof words, "%s", sizes);
  fr_tensor_type type = {.dtype = dtype};
  for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
    type.sizes[type.rank++] = dim(word);
  fr_value value;
  EXPECT_OK(fr_graph_input(g, NULL, &type, kind, &value));
  return value;
}

static inline fr_value input(fr_dtype dtype, const char *sizes) {
  return input_of_kind(dtype, sizes, FR_INPUT_TENSOR);
}

static inline fr_value integer(int64_t number) {
  fr_value value;
  EXPECT_OK(fr_graph_scalar_int(g, number, &value));
  return value;
}

static inline fr_value real(double number) {
  fr_value value;
  EXPECT_OK(fr_graph_scalar_float(g, number, &value));
  return value;
}

static inline fr_status binary(const char *name, fr_value x, fr_value y) {
  return fr_graph_elementwise(g, name, (fr_value[]){x, y}, 2, &out);
}

// Such as "float32[n, 4]". Valid until the next call.
static inline const char *type_text(fr_value value) {
  static char text[512];
  fr_tensor_type type;
  EXPECT_OK(fr_graph_type_of(g, value, &type));
  int at = sprintf(text, "%s[", fr_dtype_name(type.dtype));
  for (size_t i = 0; i < type.rank; i++) {
    fr_dim size = type.sizes[i];
    at += size.text ? sprintf(text + at, "%s%s", i ? ", " : "", size.text)
                    : sprintf(text + at, "%s%lld", i ? ", " : "", (long long)size.value);
  }
  sprintf(text + at, "]");
  return text;
}

// Valid until the next call.
static inline const char *graph_text(void) {
  static char *text;
  free(text);
  EXPECT_OK(fr_graph_print(g, false, &text));
  return text;
}

static inline size_t occurrences(const char *text, const char *part) {
  size_t count = 0;
  for (; (text = strstr(text, part)); text++)
    count++;
  return count;
}

// Finishes the graph with the last result, verifies it and simplifies it.
static inline void finish_and_simplify(void) {
  MlirModule module;
  EXPECT_OK(fr_graph_finish(g, &out, out != 0));
  EXPECT_OK(fr_graph_module(g, &module));
  EXPECT(mlirOperationVerify(mlirModuleGetOperation(module)));
  EXPECT_OK(fr_run_passes(mlirModuleGetOperation(module), "graph-simplify", true, NULL));
}

static inline void expect_code_at(fr_status status, fr_code code, const char *part,
                                  const char *file, int line) {
  expect_at(status && fr_status_code(status) == code, file, line, "another code",
            status ? fr_status_message(status) : "success");
  expect_status_at(status, part, file, line);
}

#define EXPECT_CODE(status, code, part)                                                            \
  expect_code_at(status, FR_CODE_##code, part, __FILE__, __LINE__)
// The call succeeds, and leaves a value of this type in `out`.
#define EXPECT_TYPE(status, type) (EXPECT_OK(status), EXPECT_TEXT(type_text(out), type))

#endif
