// Members that this reader does not know are ignored, so that later releases can add some.
#include "lib/runtime/format/manifest.h"

#include "lib/runtime/abi.h"
#include "lib/runtime/driver.h"
#include "lib/runtime/format/json.h"
#include "lib/runtime/tensor.h"

// After the first failure, reading goes on with harmless values.
typedef struct reader {
  fr_allocations *owner;
  fr_status status;
} reader;

static bool require(reader *r, bool condition, const char *what) {
  if (!condition && !r->status)
    r->status = fr_status_create(FR_CODE_FORMAT, "'%s' is missing or invalid", what);
  return condition;
}

static const fr_json *member(reader *r, const fr_json *object, const char *key, fr_json_kind kind) {
  static const fr_json absent = {.string = ""};
  const fr_json *found = fr_json_member(object, key, kind);
  require(r, found != NULL, key);
  return found ? found : &absent;
}

static const char *read_string(reader *r, const fr_json *object, const char *key) {
  return member(r, object, key, FR_JSON_STRING)->string;
}

static int64_t read_integer(reader *r, const fr_json *object, const char *key) {
  return member(r, object, key, FR_JSON_INTEGER)->integer;
}

static bool read_flag(const fr_json *object, const char *key) {
  const fr_json *flag = fr_json_member(object, key, FR_JSON_BOOL);
  return flag && flag->integer;
}

static void *allocate(reader *r, size_t count, size_t size) {
  void *items = fr_allocations_add(r->owner, count, size);
  if (!items && !r->status)
    r->status = fr_status_out_of_memory();
  return items;
}

static void *read_list(reader *r, const fr_json *object, const char *key, size_t size,
                       void (*read_item)(reader *, const fr_json *, void *), size_t *count) {
  const fr_json *list = member(r, object, key, FR_JSON_ARRAY);
  char *items = allocate(r, list->count, size);
  *count = 0;
  for (const fr_json *item = list->first; items && item; item = item->next)
    read_item(r, item, items + ((*count)++ * size));
  return items;
}

static void read_feature(reader *r, const fr_json *json, void *item) {
  require(r, json->kind == FR_JSON_STRING, "features");
  *(const char **)item = json->string;
}

static void read_state_size(reader *r, const fr_json *json, void *item) {
  require(r, json->kind == FR_JSON_INTEGER && json->integer >= 0, "state");
  *(int64_t *)item = json->integer;
}

static void read_dimension(reader *r, const fr_json *json, void *item) {
  fr_dimension *dimension = item;
  if (json->kind == FR_JSON_STRING) {
    *dimension = (fr_dimension){FR_DIMENSION_SYMBOL, 0, json->string};
  } else if (json->kind == FR_JSON_OBJECT) {
    *dimension = (fr_dimension){FR_DIMENSION_EXPRESSION, 0, read_string(r, json, "expression")};
  } else {
    require(r, json->kind == FR_JSON_INTEGER && json->integer >= 0, "shape");
    *dimension = (fr_dimension){FR_DIMENSION_CONSTANT, json->integer, NULL};
  }
}

static void read_spec(reader *r, const fr_json *json, void *item) {
  fr_tensor_spec *spec = item;
  spec->name = read_string(r, json, "name");
  spec->dtype = fr_dtype_from_name(read_string(r, json, "dtype"));
  require(r, spec->dtype != FR_DTYPE_NONE, "dtype");
  require(r, fr_parse_device(read_string(r, json, "device"), &spec->device), "device");
  spec->is_mutable = read_flag(json, "mutable");
  size_t rank;
  spec->dimensions = read_list(r, json, "shape", sizeof(fr_dimension), read_dimension, &rank);
  spec->rank = require(r, rank <= FR_MAX_RANK, "shape") ? (int32_t)rank : 0;
}

static void read_weight(reader *r, const fr_json *json, void *item) {
  read_spec(r, json, item);
  const fr_tensor_spec *spec = item;
  for (int32_t i = 0; i < spec->rank; i++)
    require(r, spec->dimensions[i].kind == FR_DIMENSION_CONSTANT, "shape");
  fr_tensor weight = fr_tensor_from_spec(spec, NULL);
  if (!r->status)
    r->status = fr_check_sizes(weight.rank, weight.sizes);
}

static void read_entry(reader *r, const fr_json *json, void *item) {
  fr_artifact_entry *entry = item;
  fr_signature *signature = &entry->signature;
  signature->name = read_string(r, json, "name");
  signature->arguments = read_list(r, json, "arguments", sizeof(fr_tensor_spec), read_spec,
                                   &signature->argument_count);
  signature->results =
      read_list(r, json, "results", sizeof(fr_tensor_spec), read_spec, &signature->result_count);
  entry->symbol = read_string(r, json, "symbol");
  entry->site = read_integer(r, json, "site");
}

static void read_site(reader *r, const fr_json *json, void *item) {
  fr_artifact_site *site = item;
  site->file = read_string(r, json, "file");
  site->line = read_integer(r, json, "line");
  site->column = read_integer(r, json, "column");
  site->message = read_string(r, json, "message");
  int64_t code = read_integer(r, json, "code");
  site->code = code > FR_CODE_OK && code <= FR_CODE_INTERNAL ? (fr_code)code : FR_CODE_INTERNAL;
}

static void read_state_device(reader *r, const fr_json *json, void *item) {
  require(r,
          json->kind == FR_JSON_INTEGER && json->integer >= FR_ABI_HOST &&
              json->integer <= INT32_MAX,
          "state_devices");
  *(int64_t *)item = json->integer;
}

static void read_parameter_size(reader *r, const fr_json *json, void *item) {
  require(r,
          json->kind == FR_JSON_INTEGER && (json->integer == 4 || json->integer == 8 ||
                                            json->integer == FR_ABI_TENSOR_MAP_BYTES),
          "parameters");
  *(int64_t *)item = json->integer;
}

static void read_kernel(reader *r, const fr_json *json, void *item) {
  fr_artifact_kernel *kernel = item;
  kernel->name = read_string(r, json, "name");
  kernel->site = read_integer(r, json, "site");
  kernel->parameter_sizes = read_list(r, json, "parameters", sizeof(int64_t), read_parameter_size,
                                      &kernel->parameter_count);
  kernel->can_fail = read_flag(json, "can_fail");
  kernel->device = read_integer(r, json, "device");
  require(r, kernel->device >= 0 && kernel->device <= INT32_MAX, "device");
}

static const char *read_image(reader *r, const fr_json *json, fr_bytes images, size_t *size) {
  size_t offset = (size_t)read_integer(r, json, "offset");
  *size = (size_t)read_integer(r, json, "size");
  return require(r, offset <= images.size && *size <= images.size - offset, "size")
             ? images.data + offset
             : NULL;
}

static void read_host(reader *r, const fr_json *host, fr_bytes images, fr_artifact *out) {
  out->architecture = read_string(r, host, "architecture");
  out->features = (const char *const *)read_list(r, host, "features", sizeof(char *), read_feature,
                                                 &out->feature_count);
  out->host_code = read_image(r, host, images, &out->host_code_size);
}

static void read_gpu(reader *r, const fr_json *gpu, fr_bytes images, fr_artifact_gpu *out) {
  out->target = read_string(r, gpu, "target");
  out->kernels =
      read_list(r, gpu, "kernels", sizeof(fr_artifact_kernel), read_kernel, &out->kernel_count);
  const char *image = read_image(r, gpu, images, &out->image_size);
  const char *end = image ? image + out->image_size : NULL;
  require(r, end && end < images.data + images.size && *end == '\0', "size");
  out->image = image;
}

static void read_state(reader *r, const fr_json *root, fr_artifact *out) {
  out->state_sizes =
      read_list(r, root, "state", sizeof(int64_t), read_state_size, &out->state_count);
  if (!fr_json_member(root, "state_devices", FR_JSON_ARRAY))
    return;
  size_t count;
  out->state_devices =
      read_list(r, root, "state_devices", sizeof(int64_t), read_state_device, &count);
  require(r, count == out->state_count, "state_devices");
}

static void read_artifact(reader *r, const fr_json *root, fr_bytes images, fr_artifact *out) {
  *out = (fr_artifact){0};
  read_host(r, member(r, root, "host", FR_JSON_OBJECT), images, out);
  const fr_json *gpu = fr_json_member(root, "gpu", FR_JSON_OBJECT);
  if (gpu)
    read_gpu(r, gpu, images, &out->gpu);
  const fr_json *init = fr_json_member(root, "init", FR_JSON_STRING);
  out->init_symbol = init ? init->string : NULL;
  out->entries =
      read_list(r, root, "entries", sizeof(fr_artifact_entry), read_entry, &out->entry_count);
  out->weights =
      read_list(r, root, "weights", sizeof(fr_tensor_spec), read_weight, &out->weight_count);
  read_state(r, root, out);
  out->sites = read_list(r, root, "sites", sizeof(fr_artifact_site), read_site, &out->site_count);
  out->width_report = read_string(r, root, "width_report");

  const fr_json *alternative = fr_json_member(root, "alternative", FR_JSON_OBJECT);
  fr_artifact *next = alternative ? allocate(r, 1, sizeof *next) : NULL;
  if (next)
    read_artifact(r, alternative, images, next);
  out->alternative = next;
}

fr_status fr_manifest_read(fr_allocations *owner, fr_bytes manifest, fr_bytes images,
                           fr_artifact *out) {
  const fr_json *root = NULL;
  reader r = {owner, fr_json_parse(owner, manifest.data, manifest.size, &root)};
  read_artifact(&r, r.status ? NULL : root, images, out);
  return fr_status_prefix(r.status, "the artifact's manifest");
}
