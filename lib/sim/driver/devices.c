// Reads the settings, and answers questions about the devices.
#include "lib/sim/driver/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NEWEST_DRIVER = 13000, FIRST_DRIVER_WITH_POOLS = 11020, UUID_LENGTH = 36 };

static bool tried_to_start;
static CUresult start_result = CUDA_ERROR_NOT_INITIALIZED;
static char start_failure[SIM_TEXT_SIZE];

// A number with an optional K, M or G.
static CUresult read_setting(const char *name, uint64_t fallback, uint64_t *value) {
  const char *text = getenv(name), *units = "KMG";
  *value = fallback;
  if (!text || !*text)
    return CUDA_SUCCESS;
  char *end;
  uint64_t number = strtoull(text, &end, 10);
  const char *unit = *end ? strchr(units, *end) : NULL;
  int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  SIM_REQUIRE(*text >= '0' && *text <= '9' && !end[unit != NULL] && number <= INT64_MAX >> shift,
              "%s is '%s', where a number such as 4096 or 64M is needed", name, text);
  *value = number << shift;
  return CUDA_SUCCESS;
}

static CUresult read_driver_version(int *version) {
  uint64_t value;
  SIM_TRY(read_setting("FERRULE_SIM_DRIVER", NEWEST_DRIVER, &value));
  SIM_REQUIRE(value >= 10000 && value < 100000,
              "FERRULE_SIM_DRIVER must be a CUDA version such as 12040, which is 12.4");
  *version = (int)value;
  return CUDA_SUCCESS;
}

int sim_newest_ptx_version(void) {
  // CUDA 11.0 brought PTX 7.0, and so on; 12.6 and 12.7 stayed one behind.
  int major = sim.version / 1000, minor = sim.version % 1000 / 10;
  if (major == 10)
    return 63 + minor;
  return (major - 4) * 10 + (major == 12 && minor > 5 ? minor - 1 : minor);
}

static struct CUctx_st make_device(int index, int architecture) {
  struct CUctx_st device = {.architecture = architecture};
  uint32_t state = (uint32_t)(index * 1000 + architecture);
  for (size_t i = 0; i < sizeof device.uuid.bytes; i++) {
    state = (state ^ state >> 15) * 0x2c1b3c6du + 0x9e3779b9u;
    device.uuid.bytes[i] = (char)(state >> 24);
  }
  return device;
}

static CUresult read_architectures(int *architectures, int *count) {
  const char *setting = getenv("FERRULE_SIM");
  if (!setting || !*setting)
    return SIM_REFUSE(CUDA_ERROR_NO_DEVICE, "FERRULE_SIM names no device");
  for (const char *at = setting;;) {
    char *end = NULL;
    long number = !strncmp(at, "sm_", 3) && at[3] > '0' ? strtol(at + 3, &end, 10) : 0;
    if (end && (*end == 'a' || *end == 'f'))
      end++;
    SIM_REQUIRE(end && number >= 50 && number < 1000 && (!*end || *end == ',') &&
                    *count < SIM_MOST_DEVICES,
                "FERRULE_SIM is '%s', where up to %d architectures such as sm_86,sm_90a are needed",
                setting, SIM_MOST_DEVICES);
    architectures[(*count)++] = (int)number;
    if (!*end)
      return CUDA_SUCCESS;
    at = end + 1;
  }
}

static bool uuid_starts_with(CUuuid uuid, const char *prefix, size_t length) {
  char text[UUID_LENGTH + 1], *at = text;
  for (int i = 0; i < 16; i++)
    at += snprintf(at, 4, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                   (uint8_t)uuid.bytes[i]);
  return length && length <= UUID_LENGTH && !strncmp(text, prefix, length);
}

// The device that one entry of CUDA_VISIBLE_DEVICES names, or -1.
static int find_entry(const char *entry, size_t length, const int *architectures, int count) {
  if (strncmp(entry, "GPU-", 4) != 0 && strncmp(entry, "MIG-", 4) != 0) {
    char *end;
    long index = strtol(entry, &end, 10);
    return end > entry && index >= 0 && index < count ? (int)index : -1;
  }
  int found = -1, matches = 0;
  for (int i = 0; i < count; i++)
    if (uuid_starts_with(make_device(i, architectures[i]).uuid, entry + 4, length - 4)) {
      found = i;
      matches++;
    }
  return matches == 1 ? found : -1;
}

static void add_device(int index, int architecture) {
  sim.devices[sim.device_count] = make_device(index, architecture);
  sim.devices[sim.device_count].ordinal = sim.device_count;
  sim.device_count++;
}

// The list ends at the first entry that names nothing.
static CUresult choose_visible(const int *architectures, int count) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  for (int i = 0; !visible && i < count; i++)
    add_device(i, architectures[i]);
  uint32_t chosen = 0;
  for (const char *at = visible; at && *at;) {
    size_t length = strcspn(at, ",");
    int index = find_entry(at, length, architectures, count);
    if (index < 0)
      break;
    if (chosen >> index & 1)
      return SIM_REFUSE(CUDA_ERROR_INVALID_DEVICE, "CUDA_VISIBLE_DEVICES names a device twice");
    chosen |= 1u << index;
    add_device(index, architectures[index]);
    at += length + (at[length] == ',');
  }
  return sim.device_count
             ? CUDA_SUCCESS
             : SIM_REFUSE(CUDA_ERROR_NO_DEVICE, "CUDA_VISIBLE_DEVICES hides every device");
}

static CUresult start(void) {
  uint64_t pools;
  SIM_TRY(read_driver_version(&sim.version));
  SIM_TRY(read_setting("FERRULE_SIM_MEMORY", UINT64_C(16) << 30, &sim.memory_size));
  SIM_TRY(read_setting("FERRULE_SIM_TIMEOUT", 0, &sim.instruction_limit));
  SIM_TRY(read_setting("FERRULE_SIM_POOLS", sim.version >= FIRST_DRIVER_WITH_POOLS, &pools));
  sim.has_pools = pools;
  const char *blocking = getenv("CUDA_LAUNCH_BLOCKING"), *path = getenv("FERRULE_SIM_COUNTERS");
  sim.launch_blocking = blocking && !strcmp(blocking, "1");
  if (path && *path) {
    FILE *file = fopen(path, "ae");
    SIM_REQUIRE(file, "FERRULE_SIM_COUNTERS is '%s', which cannot be written", path);
    fclose(file);
    if (!(sim.counters_path = realpath(path, NULL)) && !(sim.counters_path = strdup(path)))
      return SIM_NO_HOST_MEMORY;
  }
  int architectures[SIM_MOST_DEVICES], count = 0;
  SIM_TRY(read_architectures(architectures, &count));
  return choose_visible(architectures, count);
}

SIM_EXPORT CUresult cuInit(unsigned flags) {
  SIM_ENTER(SIM_NEEDS_NOTHING);
  SIM_REQUIRE(!flags, "the flags must be 0");
  if (tried_to_start)
    return start_result ? SIM_REFUSE(start_result, "%s", start_failure) : CUDA_SUCCESS;
  tried_to_start = true;
  if ((start_result = start()))
    snprintf(start_failure, sizeof start_failure, "%s", fr_sim_finding() + strlen("cuInit: "));
  return start_result;
}

CUresult sim_check_initialised(void) {
  return start_result ? SIM_REFUSE(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded")
                      : CUDA_SUCCESS;
}

CUresult sim_check_device(CUdevice device) {
  return device >= 0 && device < sim.device_count
             ? CUDA_SUCCESS
             : SIM_REFUSE(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", device);
}

uint32_t sim_most_shared_bytes(int architecture) {
  int major = architecture / 10;
  if (major >= 9 && major <= 11)
    return 227 << 10;
  return architecture == 80 || architecture == 87 ? 163 << 10 : major >= 8 ? 99 << 10 : 48 << 10;
}

SIM_EXPORT CUresult cuDriverGetVersion(int *version) {
  SIM_ENTER(SIM_NEEDS_NOTHING);
  SIM_REQUIRE(version, "the result is null");
  *version = sim.version;
  return sim.version ? CUDA_SUCCESS : read_driver_version(version);
}

SIM_EXPORT CUresult cuDeviceGetCount(int *count) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(count, "the result is null");
  *count = sim.device_count;
  return CUDA_SUCCESS;
}

static CUresult check_query(const void *result, CUdevice device) {
  SIM_REQUIRE(result, "the result is null");
  return sim_check_device(device);
}

SIM_EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(check_query(device, ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(check_query(name, device));
  SIM_REQUIRE(capacity > 0, "there is no room for the name");
  snprintf(name, (size_t)capacity, "Ferrule simulator (sm_%d)", sim.devices[device].architecture);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(check_query(uuid, device));
  *uuid = sim.devices[device].uuid;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(check_query(bytes, device));
  *bytes = sim.memory_size;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                                         CUdevice device) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(check_query(value, device));
  int architecture = sim.devices[device].architecture;
  const int known[][2] = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, SIM_MOST_THREADS},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, SIM_MOST_THREADS},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, SIM_MOST_THREADS},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, SIM_DEEPEST_BLOCK},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, UINT16_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, UINT16_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, SIM_DEFAULT_SHARED_LIMIT},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, SIM_LANES},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
       (int)sim_most_shared_bytes(architecture)},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, sim.has_pools},
  };
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (known[i][0] == (int)attribute) {
      *value = known[i][1];
      return CUDA_SUCCESS;
    }
  return SIM_REFUSE(CUDA_ERROR_INVALID_VALUE, "attribute %u is not simulated", attribute);
}
