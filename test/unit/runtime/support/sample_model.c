#include "test/unit/runtime/support/sample_model.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/file.h"
#include "lib/runtime/tensor.h"
#include "test/unit/expect.h"

#include <ftw.h>
#include <sys/utsname.h>
#include <unistd.h>

static const fr_dimension n[] = {{FR_DIMENSION_SYMBOL, 0, "n"}};
static const fr_dimension m[] = {{FR_DIMENSION_SYMBOL, 0, "m"}};
static const fr_dimension n_by_m[] = {{FR_DIMENSION_SYMBOL, 0, "n"}, {FR_DIMENSION_SYMBOL, 0, "m"}};
static const fr_dimension computed[] = {{FR_DIMENSION_EXPRESSION, 0, "count"}};
static const fr_dimension fixed[] = {{FR_DIMENSION_CONSTANT, WEIGHT_SIZE, NULL}};

#define SPEC(name, dtype, sizes) {name, dtype, {0}, false, FR_COUNT(sizes), sizes}

// The arguments, then the result.
static const fr_tensor_spec add[] = {SPEC("a", FR_FLOAT32, n_by_m), SPEC("b", FR_FLOAT32, n_by_m),
                                     SPEC(NULL, FR_FLOAT32, n_by_m)};
static const fr_tensor_spec accumulate[] = {{"total", FR_FLOAT32, {0}, true, 2, n_by_m},
                                            SPEC("x", FR_FLOAT32, n_by_m)};
static const fr_tensor_spec gather[] = {SPEC("table", FR_FLOAT32, n), SPEC("indices", FR_INT64, m),
                                        SPEC(NULL, FR_FLOAT32, m)};
static const fr_tensor_spec arange[] = {{.name = "count", .dtype = FR_INT64},
                                        SPEC(NULL, FR_INT64, computed)};
static const fr_tensor_spec allocate[] = {SPEC("bytes", FR_INT64, n), SPEC(NULL, FR_INT64, n)};
static const fr_tensor_spec spin[] = {{.name = "tasks", .dtype = FR_INT64}};
static const fr_tensor_spec layer[] = {SPEC("x", FR_FLOAT32, fixed), SPEC(NULL, FR_FLOAT32, fixed)};

#define ENTRY(name, arguments, results)                                                            \
  {{#name, name, arguments, (name) + (arguments), results}, "sample_" #name, SITE_FUNCTION}

static fr_artifact common_parts(void) {
  static const fr_artifact_site sites[] = {
      [SITE_FUNCTION] = {"net \"1\".py", 3, 1, FR_CODE_OK, NULL},
      [SITE_INDEX] = {"net.py", 7, 9, FR_CODE_INDEX, "index {0} of {1} at {2}; {{0} {3u} {9}"},
      [SITE_EMPTY] = {NULL, 0, 0, FR_CODE_SHAPE, "bad size {0}"},
  };
  static struct utsname system;
  static fr_buffer *code;
  if (!code) {
    EXPECT(uname(&system) == 0);
    EXPECT_OK(fr_file_map(SAMPLE_CODE, &code));
  }
  return (fr_artifact){.architecture = system.machine,
                       .host_code = fr_buffer_data(code),
                       .host_code_size = fr_buffer_size(code),
                       .sites = sites,
                       .site_count = FR_COUNT(sites)};
}

fr_artifact sample_functions(void) {
  enum { NAMED = 6 };
  static fr_artifact_entry entries[NAMED + FR_FLOAT64] = {
      ENTRY(add, 2, 1),    ENTRY(accumulate, 2, 0), ENTRY(gather, 2, 1),
      ENTRY(arange, 1, 1), ENTRY(allocate, 1, 1),   ENTRY(spin, 1, 0)};
  static const char *const copies[] = {
      [1] = "sample_copy1", [2] = "sample_copy2", [4] = "sample_copy4", [8] = "sample_copy8"};
  static fr_tensor_spec vectors[FR_FLOAT64 + 1];
  for (fr_dtype dtype = FR_BOOL; dtype <= FR_FLOAT64; dtype++) {
    vectors[dtype] = (fr_tensor_spec)SPEC(NULL, dtype, n);
    entries[NAMED + dtype - FR_BOOL] =
        (fr_artifact_entry){{fr_dtype_name(dtype), &vectors[dtype], 1, &vectors[dtype], 1},
                            copies[fr_dtype_size(dtype)],
                            -1};
  }
  fr_artifact artifact = common_parts();
  artifact.entries = entries;
  artifact.entry_count = FR_COUNT(entries);
  return artifact;
}

fr_artifact sample_weighted(void) {
  static const fr_artifact_entry entries[] = {ENTRY(layer, 1, 1)};
  static const fr_tensor_spec weights[] = {SPEC("scale", FR_FLOAT32, fixed),
                                           SPEC("shift", FR_FLOAT32, fixed)};
  static const int64_t state_sizes[] = {1, WEIGHT_SIZE * sizeof(float)};
  fr_artifact artifact = common_parts();
  artifact.entries = entries;
  artifact.entry_count = FR_COUNT(entries);
  artifact.weights = weights;
  artifact.weight_count = FR_COUNT(weights);
  artifact.state_sizes = state_sizes;
  artifact.state_count = FR_COUNT(state_sizes);
  artifact.init_symbol = "sample_init";
  return artifact;
}

fr_status load_sample(fr_artifact artifact, fr_model **out) {
  void *bytes;
  size_t size;
  EXPECT_OK(fr_artifact_encode(&artifact, &bytes, &size));
  fr_status status = fr_model_load_memory(bytes, size, 0, out);
  free(bytes);
  return status;
}

fr_status call_entry(fr_model *model, const char *name, const fr_tensor *arguments, size_t count,
                     fr_tensor *result, const fr_call_options *options) {
  size_t entry;
  FR_TRY(fr_model_find_entry(model, name, &entry));
  return fr_model_call(model, entry, arguments, count, result, result != NULL, options);
}

fr_tensor vector_of(fr_dtype dtype, const void *data, int64_t size) {
  return (fr_tensor){.data = (void *)data, .dtype = dtype, .rank = 1, .sizes = {size}};
}

fr_tensor matrix_of(const void *data, int64_t rows, int64_t columns) {
  return (fr_tensor){
      .data = (void *)data, .dtype = FR_FLOAT32, .rank = 2, .sizes = {rows, columns}};
}

fr_tensor view_of(const void *data, int64_t rows, int64_t columns, int64_t row_stride,
                  int64_t column_stride) {
  fr_tensor view = matrix_of(data, rows, columns);
  view.strided = true;
  view.strides[0] = row_stride * (int64_t)sizeof(float);
  view.strides[1] = column_stride * (int64_t)sizeof(float);
  return view;
}

bool take_floats(fr_tensor result, const float *values, size_t count) {
  bool equal = fr_tensor_bytes(&result) == count * sizeof(float);
  for (size_t i = 0; equal && i < count; i++)
    equal = ((const float *)result.data)[i] == values[i];
  fr_buffer_release(result.buffer);
  return equal;
}

fr_status with_code(fr_code code, fr_status status) {
  expect_at(fr_status_code(status) == code, __FILE__, __LINE__, "another code",
            fr_status_message(status));
  return status;
}

static char folder[] = "/tmp/ferrule-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
  (void)info, (void)kind, (void)place;
  return remove(path);
}

static void remove_folder(void) { nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

void enter_temporary_folder(void) {
  EXPECT(mkdtemp(folder) && chdir(folder) == 0 && atexit(remove_folder) == 0);
}

void write_file(const char *path, const void *data, size_t size) {
  FILE *file = fopen(path, "w");
  EXPECT(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

int64_t random_below(int64_t limit) {
  static unsigned short seed[3] = {1, 2, 3};
  return nrand48(seed) % limit;
}
