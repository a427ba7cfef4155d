// NumPy's indexing through the C API.
#include "graph_fixture.h"

#define INDEX(...) (const fr_index[]){__VA_ARGS__}, FR_COUNT(((const fr_index[]){__VA_ARGS__}))

static const fr_index all = {FR_INDEX_SLICE, .step = 0}, new_axis = {.kind = FR_INDEX_NEW_AXIS},
                      ellipsis = {.kind = FR_INDEX_ELLIPSIS};

static fr_index at(const char *position) { return (fr_index){FR_INDEX_AT, .start = dim(position)}; }
static fr_index by(fr_value tensor) { return (fr_index){FR_INDEX_TENSOR, .tensor = tensor}; }

// NULL leaves a bound out.
static fr_index slice(const char *start, const char *stop, int64_t step) {
  return (fr_index){FR_INDEX_SLICE, start, stop, true, dim(start), dim(stop), .step = step};
}

// Python's own way: clamp both bounds, then walk.
static int64_t clamped(int64_t bound, int64_t size, int64_t step) {
  int64_t least = step < 0 ? -1 : 0, most = size + least;
  bound += bound < 0 ? size : 0;
  return bound < least ? least : bound > most ? most : bound;
}

static void expect_slice(int64_t start, int64_t stop, int64_t step) {
  enum { SIZE = 4 };
  fr_value x;
  fr_tensor_type type = {FR_INT8, .rank = 1, .sizes = {{.value = SIZE}}};
  EXPECT_OK(fr_graph_constant(g, &type, "\0\1\2\3", SIZE, &x));
  fr_index index = {FR_INDEX_SLICE, true, true, true, {NULL, start}, {NULL, stop}, .step = step};
  EXPECT_OK(fr_graph_index(g, x, &index, 1, &out));

  int64_t first = clamped(start, SIZE, step), end = clamped(stop, SIZE, step), count = 0;
  for (__int128 i = first; step > 0 ? i < end : i > end; i += step)
    count++;
  EXPECT_OK(fr_graph_type_of(g, out, &type));
  EXPECT(!type.sizes[0].text && type.sizes[0].value == count);
  if (count && count < SIZE) {
    char expected[32];
    snprintf(expected, sizeof expected, "starts = [%d]", (int)first);
    EXPECT_TEXT(graph_text(), expected);
  }
}

static void static_slices_match_python(void) {
  static const int64_t bounds[] = {INT64_MIN, -5, -4, -1, 0, 2, 4, INT64_MAX};
  static const int64_t steps[] = {INT64_MIN, -3, -1, 1, 2, INT64_MAX};
  for (size_t i = 0; i < FR_COUNT(bounds); i++)
    for (size_t k = 0; k < FR_COUNT(steps); k++) {
      // Each graph has one start, so that its text shows no other.
      new_graph();
      for (size_t j = 0; j < FR_COUNT(bounds); j++)
        expect_slice(bounds[i], bounds[j], steps[k]);
    }
}

static void symbolic_slices_stay_simple(void) {
  new_graph();
  fr_value x = input(FR_FLOAT32, "n"), table = input(FR_FLOAT32, "1024");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(slice("1", NULL, 1)), &out), "[max(n - 1, 0)]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(slice(NULL, "-1", 1)), &out), "[max(n - 1, 0)]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(slice(NULL, NULL, -1)), &out), "[n]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(slice(NULL, NULL, 2)), &out), "[floordiv(n + 1, 2)]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(slice("0", "9223372036854775807", 1)), &out), "[n]");
  EXPECT_TYPE(fr_graph_index(g, table, INDEX(slice(NULL, "n", 1)), &out), "[min(n, 1024)]");
  EXPECT_OK(fr_graph_bound(g, dim("n"), 1024));
  EXPECT_TYPE(fr_graph_index(g, table, INDEX(slice(NULL, "n", 1)), &out), "[n]");
  finish_and_simplify();
  EXPECT(occurrences(graph_text(), "graph.check") == 1);

  new_graph();
  x = input(FR_FLOAT32, "n");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(slice("-3", NULL, 1)), &out), "[min(n, 3)]");
}

static void placement_of_index_tensors(void) {
  new_graph();
  fr_value x = input(FR_FLOAT32, "2 3 4 5");
  fr_index i = by(input(FR_INT8, "7 1")), j = by(input(FR_UINT64, "n"));
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(at("-1"), new_axis, ellipsis, at("0")), &out),
              "[1, 3, 4]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(all, i, j), &out), "[2, 7, n, 5]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(all, i, all, j), &out), "[7, n, 2, 4]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(all, i, ellipsis, j, all), &out), "[7, n, 2, 5]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(at("0"), all, j), &out), "[n, 3, 5]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(all, j, at("0"), j), &out), "[2, n]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(all, by(input(FR_BOOL, "3 4"))), &out), "[2, _0, 5]");
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(all, by(input(FR_BOOL, ""))), &out), "[2, _1, 3, 4, 5]");
  EXPECT_OK(fr_graph_scalar_bool(g, true, &out));
  EXPECT_TYPE(fr_graph_index(g, x, INDEX(by(out), j), &out), "[n, 3, 4, 5]");
  fr_value update = input(FR_INT8, "1 7 n 1 4");
  EXPECT_TYPE(fr_graph_update(g, x, INDEX(all, i, all, j), update, FR_UPDATE_ADD, &out),
              "float32[2, 3, 4, 5]");
  finish_and_simplify();
}

static void wrong_indices(void) {
  new_graph();
  fr_value x = input(FR_FLOAT32, "3");
  EXPECT_CODE(fr_graph_index(g, x, INDEX(at("3")), &out), INDEX,
              "graph.index: index 3 is out of range for axis 0 of size 3");
  EXPECT_CODE(fr_graph_index(g, x, INDEX(at("-4")), &out), INDEX, "index -4 is out of range");
  EXPECT_CODE(fr_graph_index(g, x, INDEX(all, all), &out), INDEX, "2 indices are too many");
  EXPECT_CODE(fr_graph_index(g, x, INDEX(ellipsis, ellipsis), &out), INDEX, "only one ellipsis");
  EXPECT_CODE(fr_graph_index(g, x, INDEX(by(x)), &out), DTYPE, "integers or bool, not float32");
  EXPECT_CODE(fr_graph_index(g, x, INDEX(by(input(FR_BOOL, "4"))), &out), INDEX,
              "the mask has size 4, but axis 0 has size 3");
  EXPECT_CODE(fr_graph_index(g, x, INDEX(slice(NULL, NULL, 0)), &out), ARGUMENT, "must not be 0");
  EXPECT_CODE(fr_graph_update(g, x, INDEX(slice("1", NULL, 1)), x, FR_UPDATE_SET, &out), SHAPE,
              "graph.update: sizes 3 and 2 do not broadcast");
  fr_index many[FR_MAX_RANK];
  for (size_t i = 0; i < FR_MAX_RANK; i++)
    many[i] = new_axis;
  EXPECT_CODE(fr_graph_index(g, x, many, FR_MAX_RANK, &out), SHAPE, "at most 16 axes");
}

static void a_masked_fill_needs_no_positions(void) {
  new_graph();
  fr_value x = input(FR_FLOAT32, "n 4");
  EXPECT_OK(fr_graph_update(g, x, INDEX(by(input(FR_BOOL, "n"))), real(0), FR_UPDATE_SET, &out));
  finish_and_simplify();
  EXPECT(occurrences(graph_text(), "graph.where") == 1 && !strstr(graph_text(), "nonzero"));
}

static void a_cache_is_updated_by_one_checked_slice(const char *seq, const char *end) {
  new_graph();
  char sizes[32], expected[64];
  snprintf(sizes, sizeof sizes, "12 %s 64", seq);
  fr_value cache = input_of_kind(FR_FLOAT32, "2 12 1024 64", FR_INPUT_MUTABLE), updated;
  fr_dim past;
  EXPECT_OK(fr_graph_bind_size(g, input(FR_INT64, ""), "past", &past));
  EXPECT_OK(fr_graph_update(g, cache, INDEX(at("1"), all, slice(past.text, end, 1)),
                            input(FR_FLOAT32, sizes), FR_UPDATE_SET, &updated));
  EXPECT_OK(fr_graph_write(g, cache, updated));
  snprintf(expected, sizeof expected, "[12, %s, 64]", end);
  EXPECT_TYPE(fr_graph_index(g, updated, INDEX(at("1"), all, slice(NULL, end, 1)), &out), expected);
  finish_and_simplify();

  const char *text = graph_text();
  snprintf(expected, sizeof expected, "graph.check %s le 1024", end);
  EXPECT_TEXT(text, expected);
  EXPECT(occurrences(text, "graph.check") == 1 && occurrences(text, "graph.update_slice") == 1);
  EXPECT_TEXT(text, "graph.update_slice %arg0");
}

int main(void) {
  static_slices_match_python();
  symbolic_slices_stay_simple();
  placement_of_index_tensors();
  wrong_indices();
  a_masked_fill_needs_no_positions();
  a_cache_is_updated_by_one_checked_slice("seq", "past + seq");
  a_cache_is_updated_by_one_checked_slice("1", "past + 1");
  fr_graph_destroy(g);
}
