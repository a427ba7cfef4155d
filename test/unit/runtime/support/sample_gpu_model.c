#include "test/unit/runtime/support/sample_gpu_model.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/tensor.h"
#include "test/unit/expect.h"

#include <sys/wait.h>
#include <unistd.h>

// Leaves %i as the thread's number, and %x, %y and %z as the three pointers.
#define PROLOGUE                                                                                   \
  ".reg .pred %p; .reg .b32 %a, %b, %c; .reg .f32 %u, %v; .reg .b64 %i, %j, %n, %x, %y, %z;\n"     \
  "mov.u32 %a, %ctaid.x; mov.u32 %b, %ntid.x; mov.u32 %c, %tid.x; mad.lo.u32 %a, %a, %b, %c;\n"    \
  "ld.param.u32 %b, [count]; setp.ge.u32 %p, %a, %b; @%p bra DONE; cvt.u64.u32 %i, %a;\n"          \
  "ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; ld.param.u64 %z, [z];\n"                            \
  "mad.lo.u64 %z, %i, 4, %z;\n"
#define PARAMETERS ".param .u32 count, .param .u64 x, .param .u64 y, .param .u64 z"

static const char kernels_text[] =
    ".address_size 64\n"
    ".visible .entry add(" PARAMETERS ") {\n" PROLOGUE
    "mad.lo.u64 %x, %i, 4, %x; mad.lo.u64 %y, %i, 4, %y;\n"
    "ld.global.f32 %u, [%x]; ld.global.f32 %v, [%y]; add.f32 %u, %u, %v; st.global.f32 [%z], %u;\n"
    "DONE: ret;\n}\n"
    ".visible .entry gather(" PARAMETERS ", .param .u32 size, .param .u64 failure) {\n" PROLOGUE
    "mad.lo.u64 %y, %i, 8, %y; ld.global.u64 %j, [%y];\n"
    "ld.param.u32 %b, [size]; cvt.u64.u32 %n, %b; setp.ge.u64 %p, %j, %n; @%p bra FAIL;\n"
    "mad.lo.u64 %x, %j, 4, %x; ld.global.f32 %u, [%x]; st.global.f32 [%z], %u; bra DONE;\n"
    "FAIL: ld.param.u64 %x, [failure]; atom.global.cas.b64 %y, [%x], 0, 2;\n"
    "setp.ne.u64 %p, %y, 0; @%p bra DONE;\n"
    "st.global.u64 [%x+8], %j; st.global.u64 [%x+16], %n; st.global.u64 [%x+24], %i;\n"
    "DONE: ret;\n}\n"
    ".visible .entry idle() {\nret;\n}\n";

_Static_assert(SITE_INDEX + 1 == 2, "gather has this number in its text");

static const fr_dimension n[] = {{FR_DIMENSION_SYMBOL, 0, "n"}};
static const fr_dimension m[] = {{FR_DIMENSION_SYMBOL, 0, "m"}};
static const fr_dimension n_by_m[] = {{FR_DIMENSION_SYMBOL, 0, "n"}, {FR_DIMENSION_SYMBOL, 0, "m"}};
static const fr_dimension fixed[] = {{FR_DIMENSION_CONSTANT, WEIGHT_SIZE, NULL}};

#define SPEC(name, dtype, sizes) {name, dtype, {FR_DEVICE_GPU, 0}, false, FR_COUNT(sizes), sizes}

// The arguments, then the result.
static const fr_tensor_spec add[] = {SPEC("a", FR_FLOAT32, n_by_m), SPEC("b", FR_FLOAT32, n_by_m),
                                     SPEC(NULL, FR_FLOAT32, n_by_m)};
static const fr_tensor_spec accumulate[] = {
    {"total", FR_FLOAT32, {FR_DEVICE_GPU, 0}, true, 2, n_by_m}, SPEC("x", FR_FLOAT32, n_by_m)};
static const fr_tensor_spec overrun[] = {SPEC("x", FR_FLOAT32, n_by_m)};
static const fr_tensor_spec gather[] = {SPEC("table", FR_FLOAT32, n), SPEC("indices", FR_INT64, m),
                                        SPEC(NULL, FR_FLOAT32, m)};
static const fr_tensor_spec idle[] = {{"geometry", FR_INT64, {0}, false, 1, n}};

#define ENTRY(name, arguments, results)                                                            \
  {{#name, name, arguments, (name) + (arguments), results}, "gpu_" #name, SITE_FUNCTION}

static fr_artifact_gpu sample_image(const char *target, const char *version) {
  static const int64_t sizes[] = {4, 8, 8, 8, 4};
  static const fr_artifact_kernel kernels[] = {
      [KERNEL_ADD] = {"add", SITE_FUNCTION, sizes, 4, false, 0},
      [KERNEL_GATHER] = {"gather", SITE_INDEX, sizes, 5, true, 0},
      [KERNEL_IDLE] = {"idle", SITE_FUNCTION, NULL, 0, false, 0}};
  static char images[8][sizeof kernels_text + 64];
  static size_t used;
  char *image = images[used++ % FR_COUNT(images)];
  int size = snprintf(image, sizeof images[0], ".version %s\n.target %s\n%s", version, target,
                      kernels_text);
  return (fr_artifact_gpu){target, image, (size_t)size, kernels, FR_COUNT(kernels)};
}

fr_artifact sample_gpu_functions(const char *target, const char *version) {
  static const fr_artifact_entry entries[] = {ENTRY(add, 2, 1), ENTRY(accumulate, 2, 0),
                                              ENTRY(overrun, 1, 0), ENTRY(gather, 2, 1),
                                              ENTRY(idle, 1, 0)};
  fr_artifact artifact = sample_functions();
  artifact.entries = entries;
  artifact.entry_count = FR_COUNT(entries);
  artifact.gpu = sample_image(target, version);
  artifact.width_report = target;
  return artifact;
}

fr_artifact sample_gpu_weighted(void) {
  static const fr_tensor_spec weights[] = {SPEC("scale", FR_FLOAT32, fixed),
                                           SPEC("shift", FR_FLOAT32, fixed)};
  static const int64_t state_devices[] = {-1, 0};
  static fr_artifact_entry entry;
  fr_artifact artifact = sample_weighted();
  entry = artifact.entries[0];
  entry.symbol = "gpu_layer";
  artifact.entries = &entry;
  artifact.weights = weights;
  artifact.state_devices = state_devices;
  artifact.init_symbol = "gpu_init";
  artifact.gpu = sample_image("sm_80", "7.0");
  return artifact;
}

fr_tensor copy_to(fr_device_ref device, fr_tensor source) {
  fr_tensor copy;
  EXPECT_OK(fr_tensor_clone(&source, device, &copy));
  return copy;
}

bool fetch_floats(fr_tensor result, const float *values, size_t count) {
  fr_tensor host = copy_to(FR_HOST, result);
  fr_buffer_release(result.buffer);
  return take_floats(host, values, count);
}

void run_with(void (*test)(void), char *const *settings) {
  pid_t child = fork();
  if (child == 0) {
    EXPECT(unsetenv("CUDA_VISIBLE_DEVICES") == 0 && unsetenv("FERRULE_SYNC") == 0);
    for (; *settings; settings++)
      EXPECT(putenv(*settings) == 0);
    test();
    exit(0);
  }
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}
