// A stand-in for libamdhip64, which runs a code object's own LLVM IR on this machine's CPU.
//
// HIP_DOUBLE_CHIPS lists its devices, such as "gfx942,gfx1100". All work is done before the call
// that asked for it returns. AMD's back end and hardware are all that it leaves out.
#ifndef FERRULE_TEST_HIP_DOUBLE_H
#define FERRULE_TEST_HIP_DOUBLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HIP_ERRORS(X)                                                                              \
  X(hipSuccess, 0)                                                                                 \
  X(hipErrorInvalidValue, 1)                                                                       \
  X(hipErrorOutOfMemory, 2)                                                                        \
  X(hipErrorInvalidConfiguration, 9)                                                               \
  X(hipErrorNoDevice, 100)                                                                         \
  X(hipErrorInvalidDevice, 101)                                                                    \
  X(hipErrorInvalidImage, 200)                                                                     \
  X(hipErrorNoBinaryForGpu, 209)                                                                   \
  X(hipErrorInvalidHandle, 400)                                                                    \
  X(hipErrorNotFound, 500)                                                                         \
  X(hipErrorIllegalAddress, 700)                                                                   \
  X(hipErrorLaunchFailure, 719)

#define ENUMERATOR(name, value) name = (value),
typedef enum hip_error { HIP_ERRORS(ENUMERATOR) } hip_error;

#define HIP_API __attribute__((visibility("default"))) hip_error

// devices.c

typedef struct hip_device {
  char chip[16];
  size_t used_bytes;
  hip_error fault; // of a kernel; it stays
  char fault_detail[512];
} hip_device;

enum { DEVICE_BYTES_LOG2 = 33 };

// Leaves the detail for hipGetErrorString, and returns `error`.
hip_error hip_fail(hip_error error, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Keeps this thread's latest failure as the device's fault.
void hip_poison(hip_device *device, hip_error error);
// Null if there is none such.
hip_device *hip_device_at(int ordinal);
int hip_ordinal_of(const hip_device *device);
// The calling thread's.
hip_device *hip_current_device(void);
// A stream, an event or a pool is its device. A null stream is the current device's.
hip_device *hip_device_of(void *stream);

// Holds the one lock until the end of the function, or returns the reason why HIP cannot be used.
#define HIP_ENTER()                                                                                \
  __attribute__((cleanup(hip_leave))) const hip_error entry = hip_enter();                         \
  if (entry)                                                                                       \
  return entry
hip_error hip_enter(void);
void hip_leave(const hip_error *entry);

// memory.c

typedef struct hip_region {
  char *start;
  size_t size;
  hip_device *device;
} hip_region;

static inline bool hip_region_holds(const hip_region *region, const void *start, size_t size) {
  size_t offset = (uintptr_t)start - (uintptr_t)region->start;
  return offset < region->size && size <= region->size - offset;
}

// The allocation that holds all of these bytes, or null. It is valid while the lock is held.
const hip_region *hip_find_allocation(const void *start, size_t size);
// What memory holds before it is written: NaN, or -1.
enum { UNWRITTEN = 0xff };

// metadata.c

enum { MAX_ARGUMENTS = 512, MAX_SHARED_ARRAYS = 64 };

typedef struct hip_argument {
  uint64_t offset, size;
  bool is_buffer;
} hip_argument;

typedef struct hip_kernel {
  char name[256];
  uint64_t argument_bytes, wave_size, max_threads, required_block[3];
  hip_argument arguments[MAX_ARGUMENTS];
  size_t argument_count;
  // From retarget.c:
  void (*run_thread)(const void *arguments);
  hip_region shared[MAX_SHARED_ARRAYS];
  size_t shared_count;
  hip_device *device;
} hip_kernel;

typedef struct hip_module {
  char chip[16];
  hip_kernel *kernels;
  size_t kernel_count;
  const char *bitcode; // in the image
  size_t bitcode_size;
  // From retarget.c:
  void *context, *engine;
  char *shared;
} hip_module;

// The caller frees module->kernels, even on failure.
hip_error hip_read_code_object(const void *image, hip_module *module);

// retarget.c

// The caller calls hip_release_code, even on failure.
hip_error hip_compile_for_host(hip_module *module);
void hip_release_code(hip_module *module);

// matrices.c

enum { MFMA_LANES = 64, MFMA_ELEMENTS = 4 };

// A lane's elements of A and of B.
typedef struct hip_factors {
  uint64_t a, b;
} hip_factors;

// That lane's elements of A times B.
void hip_multiply_wave(const hip_factors lanes[MFMA_LANES], bool is_bf16, uint32_t lane,
                       float out[MFMA_ELEMENTS]);

// threads.c

hip_error hip_run_grid(const hip_kernel *kernel, const unsigned grid[3], const unsigned block[3],
                       const void *arguments);

// What retargeted code calls. `site` numbers the instruction.
uint32_t hip_thread_id(uint32_t axis);
uint32_t hip_block_id(uint32_t axis);
uint32_t hip_count_lower_lanes(uint32_t half, uint32_t mask, uint32_t base);
void hip_barrier(uint32_t site);
uint32_t hip_permute(uint32_t site, uint32_t byte_address, uint32_t value);
uint32_t hip_swizzle(uint32_t site, uint32_t value, uint32_t pattern);
uint32_t hip_read_lane(uint32_t site, uint32_t value, uint32_t lane);
const float *hip_mfma(uint32_t site, uint32_t is_bf16, uint64_t a, uint64_t b);
void hip_check_access(const void *address, uint32_t size, uint32_t alignment, uint32_t space);

#endif
