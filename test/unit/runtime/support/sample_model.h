// Two models over sample_code.c, and shorthands for calling them.
#ifndef FERRULE_TEST_SAMPLE_MODEL_H
#define FERRULE_TEST_SAMPLE_MODEL_H

#include "lib/runtime/artifact.h"

enum { SITE_FUNCTION, SITE_INDEX, SITE_EMPTY };
enum { WEIGHT_SIZE = 3, GATHER_SCRATCH = 3 << 20 };

// add, accumulate, gather, arange, allocate and spin, and an identity named after each dtype.
fr_artifact sample_functions(void);
// `layer`, with the weights `scale` and `shift` and an `init`.
fr_artifact sample_weighted(void);

fr_status load_sample(fr_artifact artifact, fr_model **out);
// `result` is NULL if the entry point has none.
fr_status call_entry(fr_model *model, const char *name, const fr_tensor *arguments, size_t count,
                     fr_tensor *result, const fr_call_options *options);

#define CALL_WITH(options, model, name, result, ...)                                               \
  call_entry(model, name, (fr_tensor[]){__VA_ARGS__}, FR_COUNT(((fr_tensor[]){__VA_ARGS__})),      \
             result, options)
#define CALL(...) CALL_WITH(NULL, __VA_ARGS__)

fr_tensor vector_of(fr_dtype dtype, const void *data, int64_t size);
// Of float32. The strides count elements.
fr_tensor matrix_of(const void *data, int64_t rows, int64_t columns);
fr_tensor view_of(const void *data, int64_t rows, int64_t columns, int64_t row_stride,
                  int64_t column_stride);

// Compares a dense float32 result with the values, and releases it.
bool take_floats(fr_tensor result, const float *values, size_t count);
#define EXPECT_FLOATS(result, ...)                                                                 \
  EXPECT(take_floats(result, (float[]){__VA_ARGS__}, FR_COUNT(((float[]){__VA_ARGS__}))))

// Takes `status`, and returns it if it has this code.
fr_status with_code(fr_code code, fr_status status);

// Makes a new, empty folder the current one. It is removed at exit.
void enter_temporary_folder(void);
void write_file(const char *path, const void *data, size_t size);
// The same numbers on every run.
int64_t random_below(int64_t limit);

#endif
