// What a user is told when something is wrong with a GPU or its use.
#include "lib/runtime/abi.h"
#include "lib/runtime/buffer.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_gpu_model.h"

#include <sys/wait.h>
#include <unistd.h>

static const float values[] = {10, 20, 30, 40};

// What a test has made. It is released at exit, so that a leak which is left is the runtime's.
static fr_model *models[4];
static fr_buffer *buffers[4];
static size_t model_count, buffer_count;

static void release_all(void) {
  while (buffer_count)
    fr_buffer_release(buffers[--buffer_count]);
  while (model_count)
    fr_model_destroy(models[--model_count]);
}

static fr_model *load(fr_artifact artifact) {
  EXPECT(model_count < FR_COUNT(models));
  EXPECT_OK(load_sample(artifact, &models[model_count]));
  return models[model_count++];
}

static fr_model *load_for(const char *target, const char *version) {
  return load(sample_gpu_functions(target, version));
}

static fr_tensor on_gpu(int32_t index, fr_tensor source) {
  fr_tensor copy = copy_to(GPU(index), source);
  EXPECT(buffer_count < FR_COUNT(buffers));
  buffers[buffer_count++] = copy.buffer;
  return copy;
}

static void test_wrong_device(void) {
  fr_model *model = load_for("sm_80", "7.0");
  fr_tensor host = matrix_of(values, 1, 2), y;
  fr_tensor x = on_gpu(0, host), peer = on_gpu(1, host);
  uint64_t before = fr_launch_count();
  EXPECT_ERROR(with_code(FR_CODE_DEVICE, CALL(model, "add", &y, x, host)),
               "add: argument 1 ('b'): it is on device cpu, but must be on gpu:0; move it with "
               ".to(device)");
  EXPECT_ERROR(CALL(model, "add", &y, peer, x),
               "('a'): it is on device gpu:1, but must be on gpu:0");
  host.device = peer.device = GPU(0);
  EXPECT_ERROR(CALL(model, "add", &y, x, host),
               "('b'): it is marked as on gpu:0, but its memory is the host's");
  EXPECT_ERROR(CALL(model, "add", &y, x, peer), "its memory is another GPU's");
  EXPECT_ERROR(fr_tensor_copy(&x, &host), "the source of a copy: it is marked as on gpu:0");
  fr_buffer *buffer;
  EXPECT_ERROR(fr_buffer_wrap(GPU(0), host.data, 8, NULL, NULL, &buffer), "is the host's");
  EXPECT_ERROR(fr_buffer_create(GPU(2), 8, &buffer), "there is no gpu:2: the last is gpu:1");
  EXPECT(fr_launch_count() == before);
  EXPECT_OK(CALL(model, "add", &y, x, x));
  EXPECT_ON_GPU(y, 20, 40);
}

static void test_failed_check(void) {
  fr_model *model = load_for("sm_80", "7.0");
  fr_tensor table = on_gpu(0, vector_of(FR_FLOAT32, values, 3)), y;
  fr_tensor bad = on_gpu(0, vector_of(FR_INT64, (int64_t[]){0, 3}, 2));
  fr_tensor good = on_gpu(0, vector_of(FR_INT64, (int64_t[]){2, 0}, 2));
  EXPECT_ERROR(with_code(FR_CODE_INDEX, CALL(model, "gather", &y, table, bad)),
               "net.py:7:9: index 3 of 3 at 1");
  EXPECT_OK(CALL(model, "gather", &y, table, good));
  EXPECT_ON_GPU(y, 30, 10);
}

static void test_launch_limits(void) {
  fr_model *model = load_for("sm_80", "7.0");
#define LAUNCH(...)                                                                                \
  CALL(model, "idle", NULL,                                                                        \
       vector_of(FR_INT64, (int64_t[FR_ABI_GEOMETRY_SIZE]){__VA_ARGS__}, FR_ABI_GEOMETRY_SIZE))
  EXPECT_ERROR(LAUNCH(1, 65536, 1, 1, 1, 1), ".py:3:1: kernel idle: its grid has 65536 blocks "
                                             "along y, but gpu:0 allows at most 65535");
  EXPECT_ERROR(LAUNCH((INT64_C(1) << 32) + 1, 1, 1, 1, 1, 1), "4294967297 blocks along x");
  EXPECT_ERROR(LAUNCH(1, 1, -1, 1, 1, 1), "-1 blocks along z");
  EXPECT_ERROR(LAUNCH(1, 1, 1, 32, 33, 1), "its block is 32 x 33 x 1");
  EXPECT_ERROR(LAUNCH(1, 1, 1, 1, 1, 1, 1 << 20), "kernel idle: gpu:0: launching it failed");
  EXPECT_OK(LAUNCH(1, 0, 1 << 20, 1, 1, 1));
  EXPECT_OK(LAUNCH(1, 1, 1, 1024, 1, 1, 64 << 10));
  EXPECT_OK(fr_device_synchronize(GPU(0)));
}

static void test_out_of_memory(void) {
  fr_buffer *first, *second;
  EXPECT_OK(fr_buffer_create(GPU(0), 40 << 20, &first));
  EXPECT_ERROR(with_code(FR_CODE_MEMORY, fr_buffer_create(GPU(0), 40 << 20, &second)),
               "out of memory on gpu:0: cannot allocate 41943040 bytes, with ");
  EXPECT_ERROR(fr_buffer_create(GPU(0), SIZE_MAX, &second), " of 67108864 free; release other");
  fr_buffer_release(first);
  EXPECT_OK(fr_buffer_create(GPU(0), 60 << 20, &second));
  fr_buffer_release(second);
}

static void test_fault(void) {
  fr_model *model = load_for("sm_80", "7.0");
  fr_tensor host = matrix_of(values, 2, 2), x = on_gpu(0, host), y;
  fr_status status = CALL(model, "overrun", NULL, x);
  if (getenv("FERRULE_SYNC")) {
    EXPECT_TEXT(fr_status_message(status), ".py:3:1: kernel add: a kernel faulted on gpu:0");
  } else {
    EXPECT_OK(status);
    status = fr_device_synchronize(GPU(0));
    EXPECT_TEXT(fr_status_message(status), "restarts; run with FERRULE_SYNC=1");
  }
  EXPECT_TEXT(fr_status_message(status), "out-of-bounds");
  EXPECT_ERROR(with_code(FR_CODE_DEVICE, status), "CUDA_ERROR_ILLEGAL_ADDRESS");
  status = CALL(model, "add", &y, x, x);
  EXPECT_TEXT(fr_status_message(status), "out-of-bounds");
  EXPECT_ERROR(status, "gpu:0 is unusable until the process restarts, after an earlier fault");
  release_all();
  EXPECT_ON_GPU(copy_to(GPU(1), host), 10, 20, 30, 40);
}

static void test_fork(void) {
  fr_model *model = load_for("sm_80", "7.0");
  fr_tensor x = on_gpu(0, matrix_of(values, 1, 2)), y;
  pid_t child = fork();
  if (child == 0) {
    EXPECT_ERROR(CALL(model, "add", &y, x, x), "gpu:0 cannot be used after a fork");
    release_all();
    exit(0);
  }
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  EXPECT_OK(CALL(model, "add", &y, x, x));
  EXPECT_ON_GPU(y, 20, 40);
}

// The report of each alternative is its target.
static void test_choice_of_target(void) {
  fr_artifact each[] = {sample_gpu_functions("gfx942", ""), sample_gpu_functions("sm_80", "7.0"),
                        sample_gpu_functions("sm_90a", "8.0"), sample_gpu_functions("sm_86", "7.1"),
                        sample_gpu_functions("sm_120", "8.7")};
  for (size_t i = 1; i < FR_COUNT(each); i++)
    each[i - 1].alternative = &each[i];
  fr_model *model = load(each[0]);
  const char *best = getenv("BEST");
  EXPECT(best && strcmp(fr_model_width_report(model), best) == 0);
  fr_tensor x = on_gpu(0, matrix_of(values, 1, 2)), y;
  EXPECT_OK(CALL(model, "add", &y, x, x));
  EXPECT_ON_GPU(y, 20, 40);
}

static void test_unusable_code(void) {
  fr_tensor x = on_gpu(0, matrix_of(values, 1, 2)), y;
  fr_status status = CALL(load_for("sm_90a", "8.0"), "add", &y, x, x);
  EXPECT_TEXT(fr_status_message(status), "the code for sm_90a does not run on gpu:0");
  EXPECT_ERROR(with_code(FR_CODE_UNSUPPORTED, status), "compile the model with the target sm_86");
  EXPECT_ERROR(fr_model_prepare(load_for("sm_86", "8.7")),
               "the code for sm_86 is PTX 8.7, which needs a driver for CUDA 12.8, but this one "
               "supports CUDA 11.4; upgrade the NVIDIA driver");
  EXPECT_OK(fr_model_check_devices(load_for("sm_86", "7.4")));

  fr_artifact broken = sample_gpu_functions("sm_80", "7.0");
  broken.gpu.image_size -= 40;
  fr_model *model;
  EXPECT_ERROR(load_sample(broken, &model), "gpu:0: loading the model's code failed");
}

// Such a model can still be given weights and saved.
static void test_no_gpu(void) {
  const char *reason = getenv("REASON");
  int32_t count;
  EXPECT_OK(fr_gpu_count(&count));
  EXPECT(count == 0 && reason);
  fr_model *model = load(sample_gpu_weighted());
  fr_tensor x = vector_of(FR_FLOAT32, values, 3), y;
  EXPECT_OK(fr_model_bind_weight(model, "scale", &x));
  enter_temporary_folder();
  EXPECT_OK(fr_model_save(model, "layer.fer"));
  EXPECT_OK(fr_model_load_file("layer.fer", 0, &model));
  EXPECT_OK(fr_model_read_weight(model, "scale", &y));
  EXPECT_FLOATS(y, 10, 20, 30);
  EXPECT_ERROR(with_code(FR_CODE_DEVICE, CALL(model, "layer", &y, x)), reason);
  fr_model_destroy(model);
}

static void test_bad_setting(void) {
  int32_t count;
  EXPECT_ERROR(with_code(FR_CODE_ARGUMENT, fr_gpu_count(&count)), "nonsense");
  load(sample_functions());
}

int main(void) {
  EXPECT(atexit(release_all) == 0);
  RUN_WITH(test_wrong_device, "FERRULE_SIM=sm_86,sm_86");
  RUN_WITH(test_failed_check, "FERRULE_SIM=sm_86");
  RUN_WITH(test_launch_limits, "FERRULE_SIM=sm_86");
  RUN_WITH(test_out_of_memory, "FERRULE_SIM=sm_86", "FERRULE_SIM_MEMORY=64M");
  RUN_WITH(test_fault, "FERRULE_SIM=sm_86,sm_86");
  RUN_WITH(test_fault, "FERRULE_SIM=sm_86,sm_86", "FERRULE_SYNC=1");
  RUN_WITH(test_fork, "FERRULE_SIM=sm_86");
  RUN_WITH(test_choice_of_target, "FERRULE_SIM=sm_80", "BEST=sm_80");
  RUN_WITH(test_choice_of_target, "FERRULE_SIM=sm_90a", "BEST=sm_90a");
  RUN_WITH(test_choice_of_target, "FERRULE_SIM=sm_100", "BEST=sm_86");
  RUN_WITH(test_choice_of_target, "FERRULE_SIM=sm_120", "BEST=sm_120");
  RUN_WITH(test_choice_of_target, "FERRULE_SIM=sm_90a", "FERRULE_SIM_DRIVER=11080", "BEST=sm_86");
  RUN_WITH(test_unusable_code, "FERRULE_SIM=sm_86", "FERRULE_SIM_DRIVER=11040");
  RUN_WITH(test_no_gpu, "FERRULE_SIM=sm_86",
           "CUDA_VISIBLE_DEVICES=", "REASON=the driver finds no GPU with CUDA_VISIBLE_DEVICES=''");
  RUN_WITH(test_no_gpu, "FERRULE_SIM=sm_86", "FERRULE_SIM_DRIVER=10020",
           "REASON=too old: it supports CUDA 10.2; upgrade to NVIDIA driver 450");
  RUN_WITH(test_bad_setting, "FERRULE_SIM=nonsense");
  RUN_WITH(test_bad_setting, "FERRULE_SYNC=nonsense");
  return 0;
}
