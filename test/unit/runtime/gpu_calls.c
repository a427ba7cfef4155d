// Calls and memory on a simulated GPU, through the CUDA driver.
#include "lib/runtime/abi.h"
#include "lib/runtime/buffer.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_gpu_model.h"

#include <dlfcn.h>
#include <pthread.h>

static const float values[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
static fr_model *model;

static fr_tensor upload(int64_t rows, int64_t columns) {
  return copy_to(GPU(0), matrix_of(values, rows, columns));
}

// `view` describes host memory that starts at `values`; this is the same view of `whole`.
static fr_tensor same_view(fr_tensor whole, fr_tensor view) {
  view.data = (char *)whole.data + ((const char *)view.data - (const char *)values);
  view.device = whole.device;
  view.buffer = whole.buffer;
  return view;
}

static void test_calls(void) {
  fr_tensor x = upload(2, 2), none = upload(0, 3), y;
  uint64_t before = fr_launch_count();
  EXPECT_OK(CALL(model, "add", &y, none, none));
  EXPECT(fr_launch_count() == before && y.device.kind == FR_DEVICE_GPU && y.sizes[1] == 3);
  fr_buffer_release(y.buffer);
  EXPECT_OK(CALL(model, "add", &y, x, x));
  EXPECT(fr_launch_count() == before + 1);
  EXPECT_OK(CALL(model, "accumulate", NULL, y, x));
  EXPECT_ON_GPU(y, 0, 3, 6, 9);
  EXPECT_ERROR(CALL(model, "accumulate", NULL, x, x), "must not overlap");
  fr_buffer_release(x.buffer);
  fr_buffer_release(none.buffer);
}

static void test_strided_and_misaligned_operands(void) {
  fr_tensor whole = upload(3, 4), y;
  fr_tensor transposed = same_view(whole, view_of(values, 2, 3, 1, 4));
  fr_tensor shifted = same_view(whole, matrix_of(values + 1, 2, 3));
  EXPECT_OK(CALL(model, "add", &y, transposed, shifted));
  EXPECT_ON_GPU(y, 1, 6, 11, 5, 10, 15);
  fr_tensor first_column = same_view(whole, view_of(values, 3, 1, 4, 1));
  fr_tensor last_column_reversed = same_view(whole, view_of(values + 11, 3, 1, -4, 1));
  EXPECT_OK(CALL(model, "accumulate", NULL, first_column, last_column_reversed));
  EXPECT_ON_GPU(whole, 11, 1, 2, 3, 11, 5, 6, 7, 11, 9, 10, 11);
}

enum { BYTES = 4096 };

// Any strides for the source, and for the destination some that do not overlap.
static fr_tensor random_view(char *memory, const fr_tensor *like, bool written) {
  fr_tensor view = *like;
  view.strided = true;
  int64_t step = (int64_t)fr_dtype_size(like->dtype) + random_below(2) * random_below(3);
  int64_t start = random_below(2) * random_below(8), first = random_below(like->rank + 1);
  for (int32_t i = 0; i < like->rank; i++) {
    int64_t axis = (first + i) % like->rank, sign = random_below(written ? 2 : 3);
    view.strides[axis] = sign == 0 ? step : sign == 1 ? -step : 0;
    start += sign == 1 ? step * (like->sizes[axis] - 1) : 0;
    step *= like->sizes[axis] + random_below(2);
  }
  view.data = memory + start;
  return view;
}

static fr_tensor placed(fr_tensor view, const char *memory, fr_tensor block) {
  view.data = (char *)block.data + ((const char *)view.data - memory);
  view.device = block.device;
  return view;
}

static void test_copies_match_the_hosts(void) {
  static const fr_dtype dtypes[] = {FR_UINT8, FR_INT16, FR_FLOAT32, FR_INT64};
  static char source[BYTES], target[BYTES];
  for (int round = 0; round < 300; round++) {
    for (int i = 0; i < BYTES; i++)
      source[i] = (char)random_below(256);
    fr_tensor like = {.dtype = dtypes[random_below(4)], .rank = (int32_t)random_below(4)};
    for (int32_t axis = 0; axis < like.rank; axis++)
      like.sizes[axis] = 1 + random_below(5);
    fr_tensor from = random_view(source, &like, false), to = random_view(target, &like, true);
    fr_device_ref devices[] = {FR_HOST, GPU(0), GPU(0), GPU(1)};
    fr_tensor a = copy_to(devices[random_below(4)], vector_of(FR_UINT8, source, BYTES));
    fr_tensor b = copy_to(devices[random_below(4)], vector_of(FR_UINT8, target, BYTES));
    fr_tensor placed_from = placed(from, source, a), placed_to = placed(to, target, b);
    EXPECT_OK(fr_tensor_copy(&placed_to, &placed_from));
    EXPECT_OK(fr_tensor_copy(&to, &from));
    fr_buffer_release(a.buffer);
    fr_tensor seen = copy_to(FR_HOST, b);
    EXPECT(memcmp(seen.data, target, BYTES) == 0);
    fr_buffer_release(b.buffer);
    fr_buffer_release(seen.buffer);
  }
}

static void test_weights_and_transfers(void) {
  fr_model *layer;
  EXPECT_OK(load_sample(sample_gpu_weighted(), &layer));
  fr_tensor x = vector_of(FR_FLOAT32, values, 3), y, read;
  fr_tensor on_peer = copy_to(GPU(1), vector_of(FR_FLOAT32, values + 9, 3));
  EXPECT_OK(fr_model_bind_weight(layer, "scale", &x));
  EXPECT_OK(fr_model_bind_weight(layer, "shift", &on_peer));
  fr_buffer_release(on_peer.buffer);
  EXPECT_OK(CALL(layer, "layer", &y, x));
  EXPECT_FLOATS(y, 9, 12, 15);
  enter_temporary_folder();
  EXPECT_OK(fr_model_save(layer, "layer.fer"));
  fr_model_destroy(layer);

  EXPECT_OK(fr_model_load_file("layer.fer", 0, &layer));
  EXPECT_OK(CALL(layer, "layer", &y, x));
  EXPECT_FLOATS(y, 9, 12, 15);
  EXPECT_OK(fr_model_read_weight(layer, "shift", &read));
  fr_model_destroy(layer);
  EXPECT(read.device.kind == FR_DEVICE_GPU && read.device.index == 0);
  EXPECT_ON_GPU(read, 9, 10, 11);
}

static void count_release(void *count) { ++*(int *)count; }

static void test_borrowed_memory_outlives_queued_work(void) {
  fr_tensor owner = upload(1, 2), borrowed = owner, y;
  int releases = 0;
  EXPECT_OK(fr_buffer_wrap(GPU(0), owner.data, 8, count_release, &releases, &borrowed.buffer));
  EXPECT_OK(CALL(model, "add", &y, borrowed, borrowed));
  fr_buffer_release(borrowed.buffer);
  EXPECT(releases == 0);
  EXPECT_OK(fr_device_synchronize(GPU(0)));
  EXPECT(releases == 1);
  EXPECT_ON_GPU(y, 0, 2);

  for (int i = 0; i < 200; i++) {
    EXPECT_OK(fr_buffer_wrap(GPU(0), owner.data, 8, count_release, &releases, &borrowed.buffer));
    EXPECT_OK(CALL(model, "add", &y, borrowed, borrowed));
    fr_buffer_release(borrowed.buffer);
    fr_buffer_release(y.buffer);
  }
  EXPECT(releases > 100);
  EXPECT_OK(fr_device_synchronize(GPU(0)));
  EXPECT(releases == 201);
  fr_buffer_release(owner.buffer);
}

// Another library's use of the driver.
static void *simulator;
#define DRIVER(name, types, ...) EXPECT((((int(*) types)dlsym(simulator, #name))(__VA_ARGS__)) == 0)

static void read_on(void *stream, fr_tensor tensor, float *out) {
  DRIVER(cuMemcpyDtoHAsync_v2, (void *, void *, size_t, void *), out, tensor.data, 8, stream);
  DRIVER(cuStreamSynchronize, (void *), stream);
}

static void test_other_streams(void) {
  enum { NON_BLOCKING = 1 };
  simulator = dlopen("libferrule-sim.so", RTLD_NOW | RTLD_NOLOAD);
  void *context, *stream, *own;
  DRIVER(cuCtxGetCurrent, (void **), &context);
  EXPECT(context == NULL);
  DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
  DRIVER(cuCtxSetCurrent, (void *), context);
  DRIVER(cuStreamCreate, (void **, unsigned), &stream, NON_BLOCKING);
  EXPECT_OK(fr_gpu_stream(0, &own));
  fr_call_options on_stream = {
      .struct_size = sizeof on_stream, .use_stream = true, .stream = stream};

  // From our stream to the caller's and back.
  fr_tensor x = upload(1, 2), doubled, tripled, y;
  EXPECT_OK(CALL(model, "add", &doubled, x, x));
  EXPECT_OK(CALL_WITH(&on_stream, model, "add", &tripled, doubled, x));
  EXPECT_OK(CALL(model, "add", &y, tripled, x));
  EXPECT_ON_GPU(y, 0, 4);

  // With only the caller's memory, our stream is left alone.
  fr_tensor total = tripled, step = x;
  total.buffer = step.buffer = NULL;
  EXPECT_OK(fr_device_synchronize(GPU(0)));
  EXPECT_OK(CALL_WITH(&on_stream, model, "accumulate", NULL, total, step));
  DRIVER(cuStreamQuery, (void *), own);
  float seen[2];
  read_on(stream, total, seen);
  EXPECT(seen[1] == 4);

  EXPECT_OK(CALL(model, "accumulate", NULL, doubled, x));
  EXPECT_OK(fr_tensor_lend(&doubled, stream));
  read_on(stream, doubled, seen);
  EXPECT(seen[1] == 3);

  // The borrower's work is still queued when the buffer goes.
  step.data = doubled.data;
  EXPECT_OK(CALL_WITH(&on_stream, model, "accumulate", NULL, total, step));
  fr_buffer_release(doubled.buffer);
  EXPECT_OK(fr_device_synchronize(GPU(0)));
  read_on(stream, total, seen);
  EXPECT(seen[1] == 7);
  DRIVER(cuCtxSetCurrent, (void *), NULL);
  fr_buffer_release(x.buffer);
  fr_buffer_release(tripled.buffer);
}

static void test_with_one_model(void) {
  EXPECT_OK(load_sample(sample_gpu_functions("sm_80", "7.0"), &model));
  test_calls();
  test_strided_and_misaligned_operands();
  test_copies_match_the_hosts();
  test_weights_and_transfers();
  fr_model_destroy(model);
}

static void test_streams(void) {
  EXPECT_OK(load_sample(sample_gpu_functions("sm_80", "7.0"), &model));
  test_borrowed_memory_outlives_queued_work();
  test_other_streams();
  fr_model_destroy(model);
}

static void *work_on_thread(void *artifact) {
  fr_model *own;
  EXPECT_OK(load_sample(*(const fr_artifact *)artifact, &own));
  for (int i = 0; i < 50; i++) {
    fr_tensor whole = upload(2, 2), y;
    EXPECT_OK(CALL(own, "add", &y, whole, same_view(whole, view_of(values, 2, 2, 1, 2))));
    fr_buffer_release(whole.buffer);
    EXPECT_ON_GPU(y, 0, 3, 3, 6);
  }
  fr_model_destroy(own);
  return NULL;
}

// They also race to find and open the GPU.
static void test_threads(void) {
  fr_artifact artifact = sample_gpu_functions("sm_80", "7.0");
  pthread_t threads[8];
  for (size_t i = 0; i < FR_COUNT(threads); i++)
    EXPECT(pthread_create(&threads[i], NULL, work_on_thread, &artifact) == 0);
  for (size_t i = 0; i < FR_COUNT(threads); i++)
    EXPECT(pthread_join(threads[i], NULL) == 0);
}

int main(void) {
  RUN_WITH(test_with_one_model, "FERRULE_SIM=sm_86,sm_90a");
  RUN_WITH(test_with_one_model, "FERRULE_SIM=sm_86,sm_86", "CUDA_LAUNCH_BLOCKING=1");

  RUN_WITH(test_with_one_model, "FERRULE_SIM=sm_80,sm_80", "FERRULE_SIM_POOLS=0");
  RUN_WITH(test_streams, "FERRULE_SIM=sm_86");
  RUN_WITH(test_threads, "FERRULE_SIM=sm_86");
  return 0;
}
