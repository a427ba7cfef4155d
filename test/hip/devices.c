// Errors, devices, streams and events.
#include "test/hip/double.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static hip_device devices[8];
static int device_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local int current;
static _Thread_local hip_error last_error, detailed_error;
static _Thread_local char detail[sizeof devices->fault_detail];

hip_error hip_fail(hip_error error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(detail, sizeof detail, format, arguments);
  va_end(arguments);
  last_error = detailed_error = error;
  return error;
}

void hip_poison(hip_device *device, hip_error error) {
  device->fault = error;
  memcpy(device->fault_detail, detail, sizeof detail);
}

__attribute__((visibility("default"))) const char *hipGetErrorName(hip_error error) {
#define CASE(name, value)                                                                          \
  case name:                                                                                       \
    return #name;
  switch (error) { HIP_ERRORS(CASE) }
  return "hipErrorUnknown";
}

__attribute__((visibility("default"))) const char *hipGetErrorString(hip_error error) {
  return error && error == detailed_error ? detail : hipGetErrorName(error);
}

HIP_API hipGetLastError(void) {
  hip_error error = last_error;
  last_error = hipSuccess;
  return error;
}

static void find_devices(void) {
  const char *chips = getenv("HIP_DOUBLE_CHIPS");
  while (chips && *chips && device_count < (int)(sizeof devices / sizeof *devices)) {
    int length = (int)strcspn(chips, ",");
    (void)snprintf(devices[device_count++].chip, sizeof devices->chip, "%.*s", length, chips);
    chips += length + (chips[length] == ',');
  }
}

hip_error hip_enter(void) {
  pthread_mutex_lock(&lock);
  if (!hip_device_at(0))
    return hip_fail(hipErrorNoDevice, "no ROCm-capable device is detected");
  const hip_device *device = hip_current_device();
  return device->fault ? hip_fail(device->fault, "%s", device->fault_detail) : hipSuccess;
}

void hip_leave(const hip_error *entry) {
  (void)entry;
  pthread_mutex_unlock(&lock);
}

hip_device *hip_device_at(int ordinal) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_devices);
  return ordinal >= 0 && ordinal < device_count ? &devices[ordinal] : NULL;
}

int hip_ordinal_of(const hip_device *device) { return (int)(device - devices); }
hip_device *hip_current_device(void) { return &devices[current]; }
hip_device *hip_device_of(void *stream) { return stream ? stream : hip_current_device(); }

static hip_error check_usable(void) {
  HIP_ENTER();
  return hipSuccess;
}

static hip_error check_ordinal(int ordinal) {
  return hip_device_at(ordinal) ? hipSuccess
                                : hip_fail(hipErrorInvalidDevice, "no device %d", ordinal);
}

HIP_API hipInit(unsigned flags) {
  return flags ? hip_fail(hipErrorInvalidValue, "flags must be 0") : check_usable();
}

HIP_API hipRuntimeGetVersion(int *version) {
  *version = HIP_MAJOR * 10000000 + 200000;
  return hipSuccess;
}

HIP_API hipGetDeviceCount(int *count) {
  hip_error error = check_usable();
  *count = device_count;
  return error;
}

HIP_API hipDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return check_ordinal(ordinal);
}

HIP_API hipDeviceGetName(char *name, int capacity, int ordinal) {
  (void)snprintf(name, (size_t)capacity, "HIP test double");
  return check_ordinal(ordinal);
}

HIP_API hipDeviceGetUuid(char uuid[16], int ordinal) {
  memset(uuid, '0', 16);
  uuid[15] = (char)('1' + ordinal);
  return check_ordinal(ordinal);
}

HIP_API hipDeviceTotalMem(size_t *bytes, int ordinal) {
  *bytes = (size_t)1 << DEVICE_BYTES_LOG2;
  return check_ordinal(ordinal);
}

// Of hipDeviceProp_t, only gcnArchName is filled in.
static hip_error describe(char *properties, size_t size, size_t name_offset, int ordinal) {
  const hip_device *device = hip_device_at(ordinal);
  if (!device)
    return check_ordinal(ordinal);
  const char *chip = device->chip;
  memset(properties, 0, size);
  (void)snprintf(properties + name_offset, 256, "%s%s", chip,
                 strncmp(chip, "gfx9", 4) == 0 ? ":sramecc+:xnack-" : "");
  return hipSuccess;
}

HIP_API hipGetDeviceProperties(void *properties, int ordinal) {
  return describe(properties, 792, 396, ordinal);
}

#if HIP_MAJOR >= 6
HIP_API hipGetDevicePropertiesR0600(void *properties, int ordinal) {
  return describe(properties, 1472, 1160, ordinal);
}
#endif

HIP_API hipGetDevice(int *ordinal) {
  *ordinal = current;
  return hipSuccess;
}

HIP_API hipSetDevice(int ordinal) {
  if (check_ordinal(ordinal))
    return hipErrorInvalidDevice;
  current = ordinal;
  return hipSuccess;
}

HIP_API hipDeviceSynchronize(void) { return check_usable(); }

static hip_error create(void **handle) {
  HIP_ENTER();
  *handle = hip_current_device();
  return hipSuccess;
}

static hip_error finish(void *handle) {
  HIP_ENTER();
  const hip_device *device = hip_device_of(handle);
  return device->fault ? hip_fail(device->fault, "%s", device->fault_detail) : hipSuccess;
}

HIP_API hipStreamCreateWithFlags(void **stream, unsigned flags) {
  (void)flags;
  return create(stream);
}

HIP_API hipEventCreateWithFlags(void **event, unsigned flags) {
  (void)flags;
  return create(event);
}

HIP_API hipStreamDestroy(void *stream) { return finish(stream); }
HIP_API hipStreamSynchronize(void *stream) { return finish(stream); }
HIP_API hipStreamQuery(void *stream) { return finish(stream); }
HIP_API hipEventDestroy(void *event) { return finish(event); }
HIP_API hipEventSynchronize(void *event) { return finish(event); }
HIP_API hipEventQuery(void *event) { return finish(event); }

HIP_API hipEventRecord(void *event, void *stream) {
  return event == hip_device_of(stream)
             ? finish(stream)
             : hip_fail(hipErrorInvalidHandle, "the event and the stream are on different devices");
}

HIP_API hipStreamWaitEvent(void *stream, void *event, unsigned flags) {
  return event && !flags ? finish(stream) : hip_fail(hipErrorInvalidValue, "no event, or flags");
}
