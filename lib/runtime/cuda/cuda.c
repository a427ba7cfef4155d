// NVIDIA GPUs, through the CUDA Driver API: libcuda.so.1, or the simulator in its place.
#include "lib/runtime/cuda/copy_kernel.h"
#include "lib/runtime/cuda/tensor_maps.h"
#include "lib/runtime/gpu/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The bare names of some of these are older interfaces.
#define OWN_FUNCTIONS(X)                                                                           \
  X(cuGetErrorName, int, const char **)                                                            \
  X(cuGetErrorString, int, const char **)                                                          \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, void **, int)                                                        \
  X(cuCtxPushCurrent_v2, void *)                                                                   \
  X(cuCtxPopCurrent_v2, void **)                                                                   \
  X(cuPointerGetAttributes, unsigned, int *, void **, const void *)                                \
  X(cuMemcpyPeerAsync, void *, void *, const void *, void *, size_t, void *)                       \
  X(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)                           \
  X(cuFuncGetAttribute, int *, int, void *)                                                        \
  X(cuFuncSetAttribute, void *, int, int)

#define FIELD(name, ...) int (*name)(__VA_ARGS__);
typedef struct cuda_api {
  OWN_FUNCTIONS(FIELD)
  int (*device_uuid)(unsigned char *, int);
  fr_tensor_map_encoder *encode_tensor_map; // may be NULL
  const char *(*simulator_finding)(void);
} cuda_api;

enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, SHARED_MEMORY_OPTIN = 97 };
enum { STATIC_SHARED_BYTES = 1, MAX_DYNAMIC_SHARED_BYTES = 8 };
enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, DEVICE_MEMORY = 2 };
enum { ERROR_LOG = 5, ERROR_LOG_SIZE = 6 };
enum { STUB_LIBRARY = 34, OLDEST_VERSION = 11000, OLDEST_CAPABILITY = 80 };

static const struct {
  int code;
  const char *advice;
} remedies[] = {
    {3, "this process may be a fork of one that had started the driver"},
    {STUB_LIBRARY, "this libcuda.so.1 is the toolkit's stub; take its folder out of "
                   "LD_LIBRARY_PATH, and install the NVIDIA driver"},
    {46, "another process may hold the GPU in exclusive mode"},
    {221, "install the driver's libnvidia-ptxjitcompiler"},
    {222, "upgrade the NVIDIA driver"},
    {223, "unset CUDA_DISABLE_PTX_JIT"},
    {802, "start nvidia-fabricmanager"},
    {803, "the driver's library and kernel module differ in version; reboot, or install it again"},
    {804, "take CUDA's compat folder out of the library path"},
};

static const cuda_api *cuda_of(const fr_gpu_device *gpu) { return gpu->library->own; }

static void explain(const fr_gpu_library *library, int code, fr_text *text) {
  const cuda_api *cuda = library->own;
  const char *finding = cuda->simulator_finding ? cuda->simulator_finding() : "";
  if (*finding)
    fr_text_format(text, "%s; ", finding);
  const char *name = NULL, *description = NULL;
  if (cuda->cuGetErrorName(code, &name) || cuda->cuGetErrorString(code, &description))
    fr_text_format(text, "CUDA error %d", code);
  else
    fr_text_format(text, "%s (%s)", description, name);
  for (size_t i = 0; i < FR_COUNT(remedies); i++)
    if (remedies[i].code == code)
      fr_text_format(text, "; %s", remedies[i].advice);
}

// The name of a function that is needed and missing, or NULL.
static const char *bind_functions(fr_gpu_library *library) {
  void *handle = library->handle;
  cuda_api *cuda = library->own;
  const char *missing = NULL;
#define BIND_SHARED(field, name, ...)                                                              \
  fr_bind_symbol(handle, #name, (void *)&library->api.field, &missing);
#define BIND_OWN(name, ...) fr_bind_symbol(handle, #name, (void *)&cuda->name, &missing);
  FR_GPU_POOL_FUNCTIONS(BIND_SHARED)
  library->has_pools = !missing;
  missing = NULL;
  FR_GPU_GRAPH_FUNCTIONS(BIND_SHARED)
  library->has_graphs = !missing;
  FR_GPU_CAPTURE_FUNCTIONS(BIND_SHARED)
  fr_bind_symbol(handle, "cuTensorMapEncodeTiled", (void *)&cuda->encode_tensor_map, &missing);
  if (library->is_simulator) {
    fr_bind_symbol(handle, "fr_sim_finding", (void *)&cuda->simulator_finding, &missing);
    fr_bind_symbol(handle, "fr_sim_reuse", (void *)&library->api.simulator_reuse, &missing);
  }
  missing = NULL;
  // Only the second version, from CUDA 11.4, tells MIG instances apart.
  const char *uuid = dlsym(handle, "cuDeviceGetUuid_v2") ? "cuDeviceGetUuid_v2" : "cuDeviceGetUuid";
  fr_bind_symbol(handle, uuid, (void *)&cuda->device_uuid, &missing);
  FR_GPU_FUNCTIONS(BIND_SHARED)
  OWN_FUNCTIONS(BIND_OWN)
  return missing;
}

static fr_status too_old(const char *how, const char *detail) {
  return fr_status_create(FR_CODE_UNSUPPORTED,
                          "the driver is too old: it %s %s; upgrade to NVIDIA driver 450 (CUDA "
                          "11.0) or later",
                          how, detail);
}

static fr_status start(fr_gpu_library *library) {
  library->own = calloc(1, sizeof(cuda_api));
  if (!library->own)
    return fr_status_out_of_memory();
  const char *missing = bind_functions(library);
  if (missing)
    return too_old("lacks", missing);
  int code = fr_start_library(library);
  if (code)
    return code == FR_GPU_NO_DEVICE ? FR_OK : fr_library_failure(library, "starting it", code);
  (void)snprintf(library->version_text, sizeof library->version_text, "%d.%d",
                 library->version / 1000, library->version % 1000 / 10);
  return library->version < OLDEST_VERSION ? too_old("supports CUDA", library->version_text)
                                           : FR_OK;
}

static fr_status open_library(fr_gpu_library *library) {
  const char *simulated = getenv("FERRULE_SIM");
  library->is_simulator = simulated && *simulated;
  // The run path of this library, or of the program that holds it, leads to the simulator.
  library->handle =
      dlopen(library->is_simulator ? "libferrule-sim.so" : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library->handle && library->is_simulator)
    return fr_status_create(FR_CODE_ARGUMENT, "FERRULE_SIM is set, but there is no simulator: %s",
                            dlerror());
  if (!library->handle)
    return fr_status_create(
        FR_CODE_DEVICE, "no driver (%s); for an NVIDIA GPU, install the NVIDIA driver", dlerror());
  fr_status status = start(library);
  if (!library->is_simulator || fr_status_code(status) != FR_CODE_DEVICE)
    return status;
  // The simulator was asked for by name, so the CPU must not quietly take its place.
  fr_status refusal =
      fr_status_create(FR_CODE_ARGUMENT, "the simulator: %s", fr_status_message(status));
  fr_status_destroy(status);
  return refusal;
}

static fr_status identify(fr_gpu_device *gpu) {
  const cuda_api *cuda = cuda_of(gpu);
  int major = 0, minor = 0;
  unsigned char uuid[16];
  int code = cuda->cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, gpu->handle);
  if (!code)
    code = cuda->cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, gpu->handle);
  if (!code)
    code = cuda->device_uuid(uuid, gpu->handle);
  if (code)
    return fr_library_failure(gpu->library, "describing it", code);
  fr_set_uuid(gpu, uuid);
  gpu->capability = (10 * major) + minor;
  // Hopper's own instructions are only in the target with the suffix.
  (void)snprintf(gpu->architecture, sizeof gpu->architecture, "sm_%d%s", gpu->capability,
                 gpu->capability == 90 ? "a" : "");
  if (gpu->capability >= OLDEST_CAPABILITY)
    return FR_OK;
  return fr_status_create(FR_CODE_UNSUPPORTED, "%s is %s, and Ferrule needs sm_%d or later",
                          gpu->name, gpu->architecture, OLDEST_CAPABILITY);
}

// The first CUDA release that reads a version of PTX. Both are written as 1000 major + 10 minor.
static int release_for_ptx(int ptx) {
  bool after_gap = ptx >= 8060 && ptx < 9000; // CUDA 12.6 brought no new PTX
  return ptx + 4000 + (after_gap ? 10 : 0);
}

static fr_status check_ptx_version(const fr_gpu_device *gpu, const fr_artifact_gpu *code) {
  static const char directive[] = ".version ";
  const char *at = strstr(code->image, directive);
  if (!at)
    return FR_OK;
  char *end;
  int major = (int)(strtoul(at + strlen(directive), &end, 10) % 100);
  int minor = *end == '.' ? (int)(strtoul(end + 1, NULL, 10) % 100) : 0;
  int needed = release_for_ptx((1000 * major) + (10 * minor));
  if (needed <= gpu->library->version)
    return FR_OK;
  return fr_status_create(FR_CODE_UNSUPPORTED,
                          "the code for %s is PTX %d.%d, which needs a driver for CUDA %d.%d, but "
                          "this one supports CUDA %s; upgrade the NVIDIA driver",
                          code->target, major, minor, needed / 1000, needed % 1000 / 10,
                          gpu->library->version_text);
}

// Plain PTX runs on any later chip; with the suffix f, within its family; with a, on its own only.
static fr_status accepts(const fr_gpu_device *gpu, const fr_artifact_gpu *code, int *merit) {
  char *suffix = "";
  long wanted = strncmp(code->target, "sm_", 3) == 0 ? strtol(code->target + 3, &suffix, 10) : 0;
  if (wanted <= 0 || wanted > gpu->capability || (*suffix == 'a' && wanted != gpu->capability) ||
      (*suffix == 'f' && wanted / 10 != gpu->capability / 10))
    return fr_wrong_target(gpu, code);
  *merit = (2 * (int)wanted) + (*suffix != '\0');
  return check_ptx_version(gpu, code);
}

static int64_t grid_limit(int axis, int64_t threads) {
  (void)threads;
  return axis == 0 ? INT32_MAX : UINT16_MAX;
}

// The primary context is the one that the CUDA runtime, and so PyTorch, uses. It is never released.
static int enter(fr_gpu_device *gpu, int *previous) {
  *previous = 0;
  void *context = gpu->context;
  if (!context) {
    int code = cuda_of(gpu)->cuDevicePrimaryCtxRetain(&context, gpu->handle);
    if (code)
      return code;
    gpu->context = context;
  }
  return cuda_of(gpu)->cuCtxPushCurrent_v2(context);
}

static void leave(fr_gpu_device *gpu, int previous, int code) {
  (void)previous;
  (void)code;
  void *popped;
  (void)cuda_of(gpu)->cuCtxPopCurrent_v2(&popped);
}

// Unlike its singular form, this call succeeds for memory that the driver does not know.
static int locate(fr_gpu_device *gpu, const void *pointer, int *ordinal) {
  unsigned type = 0, managed = 0;
  int names[] = {MEMORY_TYPE, IS_MANAGED, DEVICE_ORDINAL};
  void *values[] = {&type, &managed, ordinal};
  int code = cuda_of(gpu)->cuPointerGetAttributes(FR_COUNT(names), names, values, pointer);
  if (managed)
    *ordinal = gpu->info.ordinal;
  else if (type != DEVICE_MEMORY)
    *ordinal = -1;
  return code;
}

static int load(fr_gpu_device *gpu, const void *image, void **module, fr_text *log) {
  char errors[4096] = "";
  int names[] = {ERROR_LOG, ERROR_LOG_SIZE};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the size in place of a pointer
  void *values[] = {errors, (void *)(sizeof errors - 1)};
  int code = cuda_of(gpu)->cuModuleLoadDataEx(module, image, FR_COUNT(names), names, values);
  if (code)
    fr_text_format(log, "%s", errors);
  return code;
}

static int unlock_shared_memory(fr_gpu_device *gpu, void *function) {
  const cuda_api *cuda = cuda_of(gpu);
  int most = 0, fixed = 0;
  int code = cuda->cuDeviceGetAttribute(&most, SHARED_MEMORY_OPTIN, gpu->handle);
  if (!code)
    code = cuda->cuFuncGetAttribute(&fixed, STATIC_SHARED_BYTES, function);
  return code ? code : cuda->cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_BYTES, most - fixed);
}

static int encode_tensor_map(fr_gpu_device *gpu, const fr_abi_tensor_map *tensor, void *out) {
  return fr_encode_tensor_map(gpu->library, cuda_of(gpu)->encode_tensor_map, tensor, out);
}

static int copy_from_peer(fr_gpu_device *gpu, void *to, fr_gpu_device *peer, const void *from,
                          size_t bytes, void *stream) {
  return cuda_of(gpu)->cuMemcpyPeerAsync(to, gpu->context, from, peer->context, bytes, stream);
}

const fr_gpu_vendor fr_cuda_vendor = {.name = "CUDA",
                                      .visibility_setting = "CUDA_VISIBLE_DEVICES",
                                      .end_of_launch_options = NULL,
                                      .copy_kernel = fr_cuda_copy_kernel,
                                      .open = open_library,
                                      .explain = explain,
                                      .identify = identify,
                                      .accepts = accepts,
                                      .grid_limit = grid_limit,
                                      .enter = enter,
                                      .leave = leave,
                                      .locate = locate,
                                      .load = load,
                                      .unlock_shared_memory = unlock_shared_memory,
                                      .encode_tensor_map = encode_tensor_map,
                                      .copy_from_peer = copy_from_peer};
