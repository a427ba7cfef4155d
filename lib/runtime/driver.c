#include "lib/runtime/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

fr_status fr_driver_find(fr_device_ref device, const fr_driver **out) {
  *out = device.kind == FR_DEVICE_GPU ? &fr_gpu_driver : &fr_cpu_driver;
  if (device.kind == FR_DEVICE_GPU || (device.kind == FR_DEVICE_CPU && device.index == 0))
    return FR_OK;
  return fr_status_create(FR_CODE_DEVICE, "there is no device of kind %d and index %d",
                          (int)device.kind, device.index);
}

fr_status fr_device_synchronize(fr_device_ref device) {
  const fr_driver *driver;
  FR_TRY(fr_driver_find(device, &driver));
  return driver->synchronize ? driver->synchronize(device) : FR_OK;
}

fr_device_name fr_name_device(fr_device_ref device) {
  fr_device_name name = {"cpu"};
  if (device.kind != FR_DEVICE_CPU || device.index != 0)
    (void)snprintf(name.text, sizeof name.text, "%s:%d",
                   device.kind == FR_DEVICE_CPU ? "cpu" : "gpu", device.index);
  return name;
}

bool fr_parse_device(const char *name, fr_device_ref *out) {
  *out = (fr_device_ref){FR_DEVICE_CPU, 0};
  if (strncmp(name, "gpu:", 4) == 0)
    *out = (fr_device_ref){FR_DEVICE_GPU, (int32_t)strtol(name + 4, NULL, 10)};
  return out->index >= 0 && strcmp(name, fr_name_device(*out).text) == 0;
}
