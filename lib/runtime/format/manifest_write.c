#include "lib/runtime/format/manifest.h"

#include "lib/runtime/abi.h"
#include "lib/runtime/driver.h"
#include "lib/runtime/format/json.h"

#include <inttypes.h>

// `before` is the punctuation in front of the key.
static void write_string(fr_text *text, const char *before, const char *key, const char *value) {
  fr_text_format(text, "%s\"%s\":", before, key);
  fr_json_write_string(text, value);
}

static void write_list(fr_text *text, const char *key, const void *items, size_t count, size_t size,
                       void (*write_item)(fr_text *, const void *)) {
  fr_text_format(text, ",\"%s\":[", key);
  for (size_t i = 0; i < count; i++) {
    fr_text_append(text, ",", i > 0);
    write_item(text, (const char *)items + (i * size));
  }
  fr_text_format(text, "]");
}

#define WRITE_LIST(text, key, items, count, write_item)                                            \
  write_list(text, key, (const void *)(items), count, sizeof *(items), write_item)

static void write_name(fr_text *text, const void *item) {
  fr_json_write_string(text, *(const char *const *)item);
}

static void write_size(fr_text *text, const void *item) {
  fr_text_format(text, "%" PRId64, *(const int64_t *)item);
}

static void write_dimension(fr_text *text, const void *item) {
  const fr_dimension *dimension = item;
  if (dimension->kind == FR_DIMENSION_CONSTANT) {
    write_size(text, &dimension->size);
  } else if (dimension->kind == FR_DIMENSION_SYMBOL) {
    fr_json_write_string(text, dimension->text);
  } else {
    write_string(text, "{", "expression", dimension->text);
    fr_text_format(text, "}");
  }
}

static void write_spec(fr_text *text, const void *item) {
  const fr_tensor_spec *spec = item;
  write_string(text, "{", "name", spec->name);
  write_string(text, ",", "dtype", fr_dtype_name(spec->dtype));
  write_string(text, ",", "device", fr_name_device(spec->device).text);
  WRITE_LIST(text, "shape", spec->dimensions, (size_t)spec->rank, write_dimension);
  fr_text_format(text, "%s}", spec->is_mutable ? ",\"mutable\":true" : "");
}

static void write_entry(fr_text *text, const void *item) {
  const fr_artifact_entry *entry = item;
  const fr_signature *signature = &entry->signature;
  write_string(text, "{", "name", signature->name);
  write_string(text, ",", "symbol", entry->symbol);
  WRITE_LIST(text, "arguments", signature->arguments, signature->argument_count, write_spec);
  WRITE_LIST(text, "results", signature->results, signature->result_count, write_spec);
  fr_text_format(text, ",\"site\":%" PRId64 "}", entry->site);
}

static void write_site(fr_text *text, const void *item) {
  const fr_artifact_site *site = item;
  write_string(text, "{", "file", site->file);
  write_string(text, ",", "message", site->message);
  fr_text_format(text, ",\"line\":%" PRId64 ",\"column\":%" PRId64 ",\"code\":%d}", site->line,
                 site->column, (int)site->code);
}

static void write_kernel(fr_text *text, const void *item) {
  const fr_artifact_kernel *kernel = item;
  write_string(text, "{", "name", kernel->name);
  WRITE_LIST(text, "parameters", kernel->parameter_sizes, kernel->parameter_count, write_size);
  fr_text_format(text, ",\"site\":%" PRId64 ",\"device\":%" PRId64 "%s}", kernel->site,
                 kernel->device, kernel->can_fail ? ",\"can_fail\":true" : "");
}

// The NUL lets a driver read PTX where it lies.
static void write_image(fr_text *text, fr_text *images, const void *image, size_t size) {
  fr_text_format(text, ",\"offset\":%zu,\"size\":%zu}", images->size, size);
  fr_text_append(images, image, size);
  fr_text_append(images, "", 1);
  fr_text_pad(images, FR_ABI_ALIGNMENT, '\0');
}

static void write_gpu(fr_text *text, fr_text *images, const fr_artifact_gpu *gpu) {
  write_string(text, ",\"gpu\":{", "target", gpu->target);
  WRITE_LIST(text, "kernels", gpu->kernels, gpu->kernel_count, write_kernel);
  write_image(text, images, gpu->image, gpu->image_size);
}

void fr_manifest_write(fr_text *text, fr_text *images, const fr_artifact *artifact) {
  write_string(text, "{\"host\":{", "architecture", artifact->architecture);
  WRITE_LIST(text, "features", artifact->features, artifact->feature_count, write_name);
  write_image(text, images, artifact->host_code, artifact->host_code_size);
  if (artifact->gpu.target)
    write_gpu(text, images, &artifact->gpu);
  if (artifact->init_symbol)
    write_string(text, ",", "init", artifact->init_symbol);
  WRITE_LIST(text, "entries", artifact->entries, artifact->entry_count, write_entry);
  WRITE_LIST(text, "weights", artifact->weights, artifact->weight_count, write_spec);
  WRITE_LIST(text, "state", artifact->state_sizes, artifact->state_count, write_size);
  if (artifact->state_devices)
    WRITE_LIST(text, "state_devices", artifact->state_devices, artifact->state_count, write_size);
  WRITE_LIST(text, "sites", artifact->sites, artifact->site_count, write_site);
  write_string(text, ",", "width_report", artifact->width_report);
  if (artifact->alternative) {
    fr_text_format(text, ",\"alternative\":");
    fr_manifest_write(text, images, artifact->alternative);
  }
  fr_text_format(text, "}");
}
