#include "lib/runtime/gpu/vendor.h"

#include "lib/runtime/gpu/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void fr_bind_symbol(void *handle, const char *name, void *field, const char **missing) {
  void *address = dlsym(handle, name);
  memcpy(field, (const void *)&address, sizeof address);
  if (!address && !*missing)
    *missing = name;
}

int fr_start_library(fr_gpu_library *library) {
  int code = library->api.init(0);
  return code ? code : library->api.version(&library->version);
}

fr_status fr_library_failure(const fr_gpu_library *library, const char *what, int code) {
  fr_text text = {0};
  fr_text_format(&text, "%s failed: ", what);
  library->vendor->explain(library, code, &text);
  return fr_text_into_status(&text, code == FR_GPU_OUT_OF_MEMORY ? FR_CODE_MEMORY : FR_CODE_DEVICE);
}

fr_status fr_wrong_target(const fr_gpu_device *gpu, const fr_artifact_gpu *code) {
  return fr_status_create(FR_CODE_UNSUPPORTED,
                          "the code for %s does not run on gpu:%d (%s); compile the model with the "
                          "target %s",
                          code->target, gpu->index, gpu->name, gpu->architecture);
}

void fr_set_uuid(fr_gpu_device *gpu, const unsigned char bytes[16]) {
  char *end = stpcpy(gpu->uuid, "GPU");
  for (int i = 0; i < 16; i++) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
      *end++ = '-';
    end += snprintf(end, 3, "%02x", bytes[i]);
  }
}
