// What the runtime asks of each kind of device.
#ifndef FERRULE_RUNTIME_DRIVER_H
#define FERRULE_RUNTIME_DRIVER_H

#include "ferrule/runtime.h"
#include "lib/runtime/device_ref.h"

typedef enum fr_lifetime {
  FR_LIFETIME_SHORT, // a result, made and dropped on every call
  FR_LIFETIME_LONG,  // temporaries and state, which many calls use
} fr_lifetime;

typedef struct fr_driver {
  // Aligned to FR_ABI_ALIGNMENT.
  fr_status (*allocate)(fr_device_ref device, size_t bytes, fr_lifetime lifetime, fr_buffer **out);
  // As fr_buffer_wrap.
  fr_status (*wrap)(fr_device_ref device, void *data, size_t bytes, void (*release)(void *context),
                    void *context, fr_buffer **out);
  // Between valid tensors of one type that do not overlap, each on this kind of device or the host.
  fr_status (*copy)(const fr_tensor *destination, const fr_tensor *source);
  // NULL where work has ended when its call returns.
  fr_status (*synchronize)(fr_device_ref device);
} fr_driver;

extern const fr_driver fr_cpu_driver, fr_gpu_driver;

fr_status fr_driver_find(fr_device_ref device, const fr_driver **out);

typedef struct fr_device_name {
  char text[32];
} fr_device_name;

// "cpu" or "gpu:0".
fr_device_name fr_name_device(fr_device_ref device);
bool fr_parse_device(const char *name, fr_device_ref *out);

#endif
