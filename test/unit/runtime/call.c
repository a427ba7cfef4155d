#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

static fr_model *model;
static const float counting[] = {0, 1, 2, 3, 4, 5};
static const float tens[] = {10, 10, 10, 10, 10, 10};

static fr_call_options into(const fr_tensor *output) {
  return (fr_call_options){.struct_size = sizeof(fr_call_options), .outputs = output};
}

static void inputs_of_any_layout_work(void) {
  fr_tensor y;
  fr_tensor ten = matrix_of(tens, 3, 2);
  ten.read_only = true;
  EXPECT_OK(CALL(model, "add", &y, matrix_of(counting, 3, 2), ten));
  EXPECT((uintptr_t)y.data % 64 == 0 && y.rank == 2 && y.sizes[0] == 3 && !y.strided);
  EXPECT_FLOATS(y, 10, 11, 12, 13, 14, 15);
  EXPECT_OK(CALL(model, "add", &y, view_of(counting, 3, 2, 1, 3), ten));
  EXPECT_FLOATS(y, 10, 13, 11, 14, 12, 15);
  EXPECT_OK(CALL(model, "add", &y, view_of(counting + 5, 3, 2, -2, -1), view_of(tens, 3, 2, 0, 0)));
  EXPECT_FLOATS(y, 15, 14, 13, 12, 11, 10);

  _Alignas(float) char bytes[sizeof counting + 1];
  memcpy(bytes + 1, counting, sizeof counting);
  EXPECT_OK(CALL(model, "add", &y, matrix_of(bytes + 1, 3, 2), ten));
  EXPECT_FLOATS(y, 10, 11, 12, 13, 14, 15);
}

static void empty_work_is_no_launch(void) {
  fr_tensor y;
  uint64_t before = fr_launch_count();
  EXPECT_OK(CALL(model, "add", &y, matrix_of(NULL, 0, 4), view_of(NULL, 0, 4, 7, 9)));
  EXPECT(y.sizes[0] == 0 && y.sizes[1] == 4 && fr_launch_count() == before);
  fr_buffer_release(y.buffer);
  EXPECT_OK(CALL(model, "add", &y, matrix_of(tens, 1, 1), matrix_of(tens, 1, 1)));
  EXPECT_FLOATS(y, 20);
  EXPECT(fr_launch_count() == before + 1);
}

static fr_status add_to_matrix(fr_code code, fr_tensor b) {
  fr_tensor y;
  return with_code(code, CALL(model, "add", &y, matrix_of(counting, 2, 3), b));
}

static void bad_arguments_are_refused_before_any_kernel(void) {
  uint64_t before = fr_launch_count();
  fr_tensor y;
  fr_tensor b = matrix_of(tens, 2, 3);
  EXPECT_ERROR(CALL(model, "add", &y, b), "net \"1\".py:3:1: add: expected 2 arguments "
                                          "(a: float32[n, m], b: float32[n, m]), got 1");
  EXPECT_ERROR(CALL(model, "add", NULL, b, b), "room for 0");
  EXPECT_ERROR(CALL(model, "sub", &y, b, b), "no entry point named 'sub'; choose one of 'add'");
  EXPECT_ERROR(fr_model_call(model, 99, NULL, 0, NULL, 0, NULL), "no entry point 99");
  EXPECT_ERROR(add_to_matrix(FR_CODE_SHAPE, matrix_of(tens, 2, 2)),
               "size 'm' is 3 in axis 1 of argument 0 ('a'), but 2 in axis 1 of argument 1 ('b')");
  EXPECT_ERROR(add_to_matrix(FR_CODE_SHAPE, vector_of(FR_FLOAT32, tens, 6)), "rank is 1, not 2");
  EXPECT_ERROR(add_to_matrix(FR_CODE_DTYPE, vector_of(FR_INT32, tens, 6)),
               "argument 1 ('b'): expected float32[n, m], got int32[6]");
  EXPECT_ERROR(add_to_matrix(FR_CODE_DTYPE, vector_of(FR_DTYPE_NONE, tens, 6)), "not a dtype");
  EXPECT_ERROR(add_to_matrix(FR_CODE_SHAPE, matrix_of(tens, 2, -3)), "negative size");
  EXPECT_ERROR(add_to_matrix(FR_CODE_SHAPE, matrix_of(tens, 0, FR_MAX_SIZE + 1)), "too large");
  EXPECT_ERROR(add_to_matrix(FR_CODE_SHAPE, view_of(tens, 1L << 32, 1L << 32, 0, 0)), "too large");
  EXPECT_ERROR(add_to_matrix(FR_CODE_ARGUMENT, view_of(tens, 2, 3, 1, 1L << 60)), "stride");
  EXPECT_ERROR(add_to_matrix(FR_CODE_ARGUMENT, matrix_of(NULL, 2, 3)), "data is NULL");
  b.device.kind = FR_DEVICE_GPU;
  EXPECT_ERROR(add_to_matrix(FR_CODE_DEVICE, b), "on device gpu:0, but must be on cpu");
  b.rank = FR_MAX_RANK + 1;
  EXPECT_ERROR(add_to_matrix(FR_CODE_SHAPE, b), "rank is 17");
  fr_call_options unsized = {.outputs = &b};
  EXPECT_ERROR(CALL_WITH(&unsized, model, "add", &y, b, b), "struct_size");
  EXPECT(fr_launch_count() == before);

  // What lies past an earlier release's options is not read.
  fr_call_options earlier;
  memset(&earlier, 0xff, sizeof earlier);
  memset(&earlier, 0, offsetof(fr_call_options, use_stream));
  earlier.struct_size = offsetof(fr_call_options, use_stream);
  fr_tensor one = matrix_of((float[]){1}, 1, 1);
  EXPECT_OK(CALL_WITH(&earlier, model, "add", &y, one, one));
  EXPECT_FLOATS(y, 2);
}

static void mutable_arguments_are_updated(void) {
  float total[6] = {0};
  EXPECT_OK(CALL(model, "accumulate", NULL, matrix_of(total, 2, 3), matrix_of(counting, 2, 3)));
  EXPECT_OK(CALL(model, "accumulate", NULL, view_of(total, 2, 3, 1, 2), matrix_of(counting, 2, 3)));
  EXPECT_FLOATS(matrix_of(total, 2, 3), 0, 4, 3, 7, 6, 10);
  // Two columns of one matrix interleave without overlapping.
  EXPECT_OK(
      CALL(model, "accumulate", NULL, view_of(total, 3, 1, 2, 1), view_of(total + 1, 3, 1, 2, 1)));
  EXPECT_FLOATS(matrix_of(total, 2, 3), 4, 4, 10, 7, 16, 10);

  fr_tensor x = matrix_of(counting, 1, 3);
  EXPECT_ERROR(CALL(model, "accumulate", NULL, matrix_of(total, 1, 3), matrix_of(total + 2, 1, 3)),
               "argument 0 ('total') is written by the call, so it must not overlap argument 1");
  EXPECT_ERROR(CALL(model, "accumulate", NULL, view_of(total, 1, 3, 0, 0), x), "share memory");
  fr_tensor frozen = matrix_of(total, 1, 3);
  frozen.read_only = true;
  EXPECT_ERROR(CALL(model, "accumulate", NULL, frozen, x), "read-only");
}

static void supplied_outputs_are_filled(void) {
  float memory[6];
  fr_tensor y;
  fr_tensor a = matrix_of(counting, 2, 3);
  fr_tensor output = matrix_of(memory, 2, 3);
  fr_call_options options = into(&output);
  EXPECT_OK(CALL_WITH(&options, model, "add", &y, a, a));
  EXPECT(y.data == memory);
  EXPECT_FLOATS(y, 0, 2, 4, 6, 8, 10);
  EXPECT_ERROR(CALL_WITH(&options, model, "add", &y, a, output), "output 0 is written");
  output = view_of(memory + 5, 2, 3, -3, -1);
  EXPECT_OK(CALL_WITH(&options, model, "add", &y, a, a));
  EXPECT_FLOATS(matrix_of(memory, 2, 3), 10, 8, 6, 4, 2, 0);
  output = matrix_of(memory, 3, 2);
  EXPECT_ERROR(CALL_WITH(&options, model, "add", &y, a, a), "but 3 in axis 0 of output 0");
  output.dtype = FR_DTYPE_NONE;
  EXPECT_OK(CALL_WITH(&options, model, "add", &y, a, a));
  EXPECT(y.data != memory);
  EXPECT_FLOATS(y, 0, 2, 4, 6, 8, 10);
}

static void computed_sizes_are_checked(void) {
  int64_t count = 3;
  int64_t memory[3] = {0};
  fr_tensor y;
  fr_tensor scalar = {.data = &count, .dtype = FR_INT64};
  fr_tensor output = vector_of(FR_INT64, memory, 3);
  fr_call_options options = into(&output);
  EXPECT_OK(CALL_WITH(&options, model, "arange", &y, scalar));
  EXPECT(memory[2] == 2);
  count = 4;
  EXPECT_ERROR(CALL_WITH(&options, model, "arange", &y, scalar),
               "output 0: expected int64[4], got int64[3]");
  count = -1;
  EXPECT_ERROR(CALL(model, "arange", &y, scalar), "negative size");
  count = FR_MAX_SIZE;
  EXPECT_ERROR(with_code(FR_CODE_MEMORY, CALL(model, "arange", &y, scalar)), "out of memory");
}

static void failed_checks_name_their_site(void) {
  fr_tensor y;
  fr_tensor indices = vector_of(FR_INT64, (int64_t[]){2, -1, 9}, 3);
  EXPECT_ERROR(
      with_code(FR_CODE_INDEX, CALL(model, "gather", &y, vector_of(FR_FLOAT32, tens, 6), indices)),
      "net.py:7:9: index -1 of 6 at 1; {0} 18446744073709551615 {9}");
  EXPECT(!y.buffer);
  EXPECT_ERROR(
      with_code(FR_CODE_SHAPE, CALL(model, "gather", &y, vector_of(FR_FLOAT32, tens, 0), indices)),
      "bad size 0");
  indices.sizes[0] = 1;
  EXPECT_OK(CALL(model, "gather", &y, vector_of(FR_FLOAT32, counting, 6), indices));
  EXPECT_FLOATS(y, 2);
}

static void temporaries_are_reused(void) {
  const int64_t bytes[] = {0, 1, 100000, 5 << 20, 64, 9 << 20};
  fr_tensor sizes = vector_of(FR_INT64, bytes, FR_COUNT(bytes));
  fr_tensor first;
  fr_tensor second;
  const int64_t impossible[] = {1L << 50, INT64_MAX, -1};
  for (size_t i = 0; i < FR_COUNT(impossible); i++)
    EXPECT_ERROR(with_code(FR_CODE_MEMORY,
                           CALL(model, "allocate", &first, vector_of(FR_INT64, impossible + i, 1))),
                 ".py:3:1: out of memory");
  EXPECT_OK(CALL(model, "allocate", &first, sizes));
  EXPECT_OK(CALL(model, "allocate", &second, sizes));
  EXPECT(memcmp(first.data, second.data, sizeof bytes) == 0);
  const int64_t *at = first.data;
  for (size_t i = 0; i < FR_COUNT(bytes); i++) {
    EXPECT(at[i] && at[i] % 64 == 0);
    for (size_t j = 0; j < i; j++)
      EXPECT(at[i] >= at[j] + bytes[j] || at[j] >= at[i] + bytes[i]);
  }
  fr_buffer_release(first.buffer);
  fr_buffer_release(second.buffer);
}

// Also calls the model, as an interpreter's other work might while it holds no lock.
static void append_digit_1(void *trace) {
  *(int *)trace = (*(int *)trace * 10) + 1;
  inputs_of_any_layout_work();
}

static void append_digit_2(void *trace) { *(int *)trace = (*(int *)trace * 10) + 2; }

static void hooks_surround_long_work_only(void) {
  int trace = 0;
  fr_call_options options = {.struct_size = sizeof options,
                             .before_long_work = append_digit_1,
                             .after_long_work = append_digit_2,
                             .context = &trace};
  fr_tensor y;
  EXPECT_OK(CALL_WITH(&options, model, "add", &y, matrix_of(tens, 1, 1), matrix_of(tens, 1, 1)));
  EXPECT_FLOATS(y, 20);
  EXPECT(trace == 0);
  fr_tensor large = view_of(counting + 4, 1000, 1000, 0, 0);
  EXPECT_OK(CALL_WITH(&options, model, "add", &y, large, large));
  EXPECT(trace == 12 && ((float *)y.data)[0] == 8 && ((float *)y.data)[999999] == 8);
  fr_buffer_release(y.buffer);
  large = view_of(counting, 1L << 25, 1L << 25, 0, 0);
  EXPECT_ERROR(CALL_WITH(&options, model, "add", &y, large, large), "argument 0 ('a'): out of mem");
}

static bool stop_at_once(void *questions) { return ++*(int *)questions; }

static void endless_work_can_be_stopped(void) {
  int questions = 0;
  fr_call_options options = {
      .struct_size = sizeof options, .should_stop = stop_at_once, .context = &questions};
  fr_tensor y;
  for (int64_t tasks = 0; tasks <= 1L << 50; tasks += 1L << 50) {
    fr_tensor count = {.data = &tasks, .dtype = FR_INT64};
    EXPECT_ERROR(with_code(FR_CODE_STOPPED, CALL_WITH(&options, model, "spin", NULL, count)),
                 "stopped");
  }
  EXPECT_OK(CALL_WITH(&options, model, "add", &y, matrix_of(tens, 1, 1), matrix_of(tens, 1, 1)));
  EXPECT_FLOATS(y, 20);
  EXPECT(questions == 2);
}

int main(void) {
  EXPECT_OK(load_sample(sample_functions(), &model));
  inputs_of_any_layout_work();
  empty_work_is_no_launch();
  bad_arguments_are_refused_before_any_kernel();
  mutable_arguments_are_updated();
  supplied_outputs_are_filled();
  computed_sizes_are_checked();
  failed_checks_name_their_site();
  temporaries_are_reused();
  hooks_surround_long_work_only();
  endless_work_can_be_stopped();

  fr_tensor survivor;
  EXPECT_OK(CALL(model, "add", &survivor, matrix_of(tens, 1, 2), matrix_of(counting, 1, 2)));
  fr_model_destroy(model);
  EXPECT_FLOATS(survivor, 10, 11);
  return 0;
}
