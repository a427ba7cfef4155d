// AMD GPUs, through the module API of libamdhip64, versions 5 to 7.
#include "lib/runtime/gpu/device.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The start of hipPointerAttribute_t, and room for the rest.
typedef struct pointer_attributes {
  int type, device;
  void *device_pointer, *host_pointer;
  int is_managed;
  unsigned char rest[228];
} pointer_attributes;

// The result, the name and the parameters.
#define OWN_FUNCTIONS(X)                                                                           \
  X(const char *, hipGetErrorName, int)                                                            \
  X(const char *, hipGetErrorString, int)                                                          \
  X(int, hipGetLastError, void)                                                                    \
  X(int, hipGetDevice, int *)                                                                      \
  X(int, hipSetDevice, int)                                                                        \
  X(int, hipPointerGetAttributes, pointer_attributes *, const void *)                              \
  X(int, hipMemcpyPeerAsync, void *, int, const void *, int, size_t, void *)                       \
  X(int, hipModuleLoadData, void **, const void *)

#define FIELD(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct hip_api {
  OWN_FUNCTIONS(FIELD)
  int (*device_properties)(void *, int);
  int (*device_uuid)(unsigned char *, int); // may be NULL
} hip_api;

enum { INVALID_VALUE = 1, INVALID_DEVICE = 101, MAJOR = 10000000, MINOR = 100000 };

static const hip_api *hip_of(const fr_gpu_device *gpu) { return gpu->library->own; }

static void explain(const fr_gpu_library *library, int code, fr_text *text) {
  const hip_api *hip = library->own;
  fr_text_format(text, "%s", hip->hipGetErrorString(code));
  fr_text_format(text, " (%s)", hip->hipGetErrorName(code));
}

static void *open_newest(const char *folder, int flags) {
  void *handle = NULL;
  for (int version = 7; version >= 5 && !handle; version--) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%slibamdhip64.so.%d", folder, *folder ? "/lib/" : "",
                   version);
    handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
  }
  return handle;
}

// A copy that is loaded already comes first, as memory and streams are shared only within one.
static void *find_library(void) {
  const char *root = getenv("ROCM_PATH");
  void *handle = open_newest("", RTLD_NOLOAD);
  if (!handle)
    handle = open_newest("", 0);
  return handle ? handle : open_newest(root && *root ? root : "/opt/rocm", 0);
}

// The name of a function that is needed and missing, or NULL.
static const char *bind_functions(fr_gpu_library *library) {
  void *handle = library->handle;
  hip_api *hip = library->own;
  const char *missing = NULL;
#define BIND_SHARED(field, cuda, name, ...)                                                        \
  fr_bind_symbol(handle, #name, (void *)&library->api.field, &missing);
#define BIND_OWN(result, name, ...) fr_bind_symbol(handle, #name, (void *)&hip->name, &missing);
  FR_GPU_POOL_FUNCTIONS(BIND_SHARED)
  library->has_pools = !missing;
  FR_GPU_CAPTURE_FUNCTIONS(BIND_SHARED)
  fr_bind_symbol(handle, "hipDeviceGetUuid", (void *)&hip->device_uuid, &missing);
  missing = NULL;
  const char *properties = dlsym(handle, "hipGetDevicePropertiesR0600")
                               ? "hipGetDevicePropertiesR0600"
                               : "hipGetDeviceProperties";
  fr_bind_symbol(handle, properties, (void *)&hip->device_properties, &missing);
  FR_GPU_FUNCTIONS(BIND_SHARED)
  OWN_FUNCTIONS(BIND_OWN)
  return missing;
}

static fr_status open_library(fr_gpu_library *library) {
  library->handle = find_library();
  if (!library->handle)
    return fr_status_create(FR_CODE_DEVICE, "no driver (libamdhip64.so.5 to .7 cannot be loaded); "
                                            "for an AMD GPU, install ROCm or set ROCM_PATH");
  library->own = calloc(1, sizeof(hip_api));
  if (!library->own)
    return fr_status_out_of_memory();
  const char *missing = bind_functions(library);
  if (missing)
    return fr_status_create(FR_CODE_UNSUPPORTED, "the driver is too old: it lacks %s; upgrade ROCm",
                            missing);
  int code = fr_start_library(library);
  if (code == FR_GPU_NO_DEVICE || code == INVALID_DEVICE) // the second is HIP 5's way to say it
    return FR_OK;
  if (code)
    return fr_library_failure(library, "starting it", code);
  (void)snprintf(library->version_text, sizeof library->version_text, "%d.%d",
                 library->version / MAJOR, library->version % MAJOR / MINOR);
  return FR_OK;
}

// No single attribute gives the chip, and its place among the properties differs between versions.
// It is the only text after the name that starts with "gfx", as in "gfx942:sramecc+:xnack-".
static fr_status read_architecture(fr_gpu_device *gpu) {
  enum { NAME_BYTES = 256 };
  _Alignas(16) char properties[8192] = {0};
  int code = hip_of(gpu)->device_properties(properties, gpu->info.ordinal);
  if (code)
    return fr_library_failure(gpu->library, "describing it", code);
  const char *chip = memmem(properties + NAME_BYTES, sizeof properties / 2, "gfx", 3);
  if (!chip)
    return fr_status_create(FR_CODE_UNSUPPORTED, "the driver does not say which chip %s is",
                            gpu->name);
  for (size_t i = 0; i + 1 < sizeof gpu->architecture && isalnum((unsigned char)chip[i]); i++)
    gpu->architecture[i] = chip[i];
  return FR_OK;
}

static fr_status identify(fr_gpu_device *gpu) {
  FR_TRY(read_architecture(gpu));
  // AMD's are sixteen digits as text, which is how ROCR_VISIBLE_DEVICES takes them.
  unsigned char uuid[17] = {0};
  if (!hip_of(gpu)->device_uuid || hip_of(gpu)->device_uuid(uuid, gpu->handle))
    return FR_OK;
  if (strspn((const char *)uuid, "0123456789abcdefABCDEF") == 16)
    (void)snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%s", (const char *)uuid);
  else
    fr_set_uuid(gpu, uuid);
  return FR_OK;
}

static fr_status accepts(const fr_gpu_device *gpu, const fr_artifact_gpu *code, int *merit) {
  *merit = 0;
  return strcmp(code->target, gpu->architecture) == 0 ? FR_OK : fr_wrong_target(gpu, code);
}

// The hardware counts threads, in 32 bits.
static int64_t grid_limit(int axis, int64_t threads) {
  (void)axis;
  return threads == 1 ? INT32_MAX : UINT32_MAX / threads;
}

static int enter(fr_gpu_device *gpu, int *previous) {
  int code = hip_of(gpu)->hipGetDevice(previous);
  return code || *previous == gpu->info.ordinal ? code
                                                : hip_of(gpu)->hipSetDevice(gpu->info.ordinal);
}

static void leave(fr_gpu_device *gpu, int previous, int code) {
  // HIP keeps a thread's last error, and another library would take ours for its own.
  if (code)
    (void)hip_of(gpu)->hipGetLastError();
  if (previous != gpu->info.ordinal)
    (void)hip_of(gpu)->hipSetDevice(previous);
}

static int locate(fr_gpu_device *gpu, const void *pointer, int *ordinal) {
  pointer_attributes attributes = {0};
  int code = hip_of(gpu)->hipPointerGetAttributes(&attributes, pointer);
  int device_memory = gpu->library->version / MAJOR >= 6 ? 2 : 1;
  *ordinal = -1;
  if (!code && (attributes.is_managed || attributes.type == device_memory))
    *ordinal = attributes.is_managed ? gpu->info.ordinal : attributes.device;
  if (code != INVALID_VALUE)
    return code;
  // Older versions refuse plain host memory.
  (void)hip_of(gpu)->hipGetLastError();
  return 0;
}

static int load(fr_gpu_device *gpu, const void *image, void **module, fr_text *log) {
  (void)log;
  return hip_of(gpu)->hipModuleLoadData(module, image);
}

static int copy_from_peer(fr_gpu_device *gpu, void *to, fr_gpu_device *peer, const void *from,
                          size_t bytes, void *stream) {
  return hip_of(gpu)->hipMemcpyPeerAsync(to, gpu->info.ordinal, from, peer->info.ordinal, bytes,
                                         stream);
}

const fr_gpu_vendor fr_hip_vendor = {.name = "HIP",
                                     .visibility_setting = "HIP_VISIBLE_DEVICES",
                                     .end_of_launch_options = (void *)3,
                                     .open = open_library,
                                     .explain = explain,
                                     .identify = identify,
                                     .accepts = accepts,
                                     .grid_limit = grid_limit,
                                     .enter = enter,
                                     .leave = leave,
                                     .locate = locate,
                                     .load = load,
                                     .copy_from_peer = copy_from_peer};
