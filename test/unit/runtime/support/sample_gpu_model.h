// Two models over sample_gpu_code.c and hand-written PTX, for the simulator.
#ifndef FERRULE_TEST_SAMPLE_GPU_MODEL_H
#define FERRULE_TEST_SAMPLE_GPU_MODEL_H

#include "test/unit/runtime/support/sample_model.h"

#define GPU(index) ((fr_device_ref){FR_DEVICE_GPU, index})

enum { KERNEL_ADD, KERNEL_GATHER, KERNEL_IDLE };

// add, accumulate, overrun, gather and idle, on gpu:0. `version` is PTX's, such as "7.0".
fr_artifact sample_gpu_functions(const char *target, const char *version);
// `layer`, with the weights `scale` and `shift` and its state on gpu:0. It also uses gpu:1.
fr_artifact sample_gpu_weighted(void);

// A dense copy. The caller releases its buffer.
fr_tensor copy_to(fr_device_ref device, fr_tensor source);
// As take_floats, for a tensor on any device.
bool fetch_floats(fr_tensor result, const float *values, size_t count);
#define EXPECT_ON_GPU(result, ...)                                                                 \
  EXPECT(fetch_floats(result, (float[]){__VA_ARGS__}, FR_COUNT(((float[]){__VA_ARGS__}))))

// Runs `test` in a child with these settings added, since drivers read them once. No GPU may have
// been used yet.
void run_with(void (*test)(void), char *const *settings);
#define RUN_WITH(test, ...) run_with(test, (char *[]){__VA_ARGS__, NULL})

#endif
