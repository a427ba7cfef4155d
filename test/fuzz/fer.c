// Loads an artifact and calls its entry points.
//
// An input is tried as a whole file, and as a manifest, a NUL and weights, around which a file with
// true checksums is built. Native code is trusted and so is not fuzzed: the loader is replaced.
#include "lib/runtime/cpu/library.h"
#include "lib/runtime/format/checksum.h"
#include "lib/runtime/format/container.h"
#include "lib/runtime/model.h"
#include "test/fuzz/fuzz.h"

enum { IMAGE_BYTES = 64, MOST_OPERANDS = 8, MOST_BYTES = 1 << 12, SYMBOLIC_SIZE = 2 };

static int64_t failing_site;
static bool has_failed;

static void do_nothing(fr_abi_call *call) { (void)call; }
static void fail_at_a_site(fr_abi_call *call) {
  has_failed = true;
  call->fail(call, failing_site, 0, -1, 2, INT64_MIN);
}

fr_status fr_library_open(fr_bytes shared_object, fr_library **out) {
  require(shared_object.size <= 1 << 20, "the code lies inside the file");
  (void)fr_checksum(&shared_object, 1);
  *out = NULL;
  return FR_OK;
}

fr_status fr_library_find(fr_library *library, const char *symbol, fr_abi_entry *out) {
  (void)library;
  *out = strstr(symbol, "init") ? do_nothing : fail_at_a_site;
  return FR_OK;
}

void fr_library_close(fr_library *library) { (void)library; }

// False if it would be large.
static bool make_argument(const fr_tensor_spec *spec, void *memory, fr_tensor *out) {
  *out = (fr_tensor){.data = memory, .dtype = spec->dtype, .rank = spec->rank};
  double bytes = (double)fr_dtype_size(spec->dtype);
  for (int32_t i = 0; i < spec->rank; i++) {
    const fr_dimension *size = &spec->dimensions[i];
    out->sizes[i] = size->kind == FR_DIMENSION_CONSTANT ? size->size : SYMBOLIC_SIZE;
    bytes *= (double)out->sizes[i];
  }
  return bytes <= MOST_BYTES;
}

static void call(fr_model *model, size_t entry) {
  static char memory[MOST_OPERANDS][MOST_BYTES];
  const fr_signature *signature = fr_model_signature(model, entry);
  fr_tensor arguments[MOST_OPERANDS], results[MOST_OPERANDS];
  if (signature->argument_count > MOST_OPERANDS || signature->result_count > MOST_OPERANDS)
    return;
  for (size_t i = 0; i < signature->argument_count; i++)
    if (!make_argument(&signature->arguments[i], memory[i], &arguments[i]))
      return;
  failing_site = (int64_t)(entry % (model->artifact.site_count + 1));
  has_failed = false;
  fr_status status = fr_model_call(model, entry, arguments, signature->argument_count, results,
                                   signature->result_count, NULL);
  require(status || !has_failed, "a call of failing code fails");
  require(status || !signature->result_count, "so does one that gives no results");
  fr_status_destroy(status);
}

static void load(const void *file, size_t size) {
  fr_model *model;
  if (!accepted(fr_model_load_memory(file, size, 0, &model)))
    return;
  size_t entry;
  accepted(fr_model_find_entry(model, NULL, &entry));
  for (entry = 0; entry < fr_model_entry_count(model); entry++)
    call(model, entry);
  for (size_t i = 0; i < fr_model_weight_count(model); i++) {
    fr_tensor weight;
    if (accepted(fr_model_read_weight(model, fr_model_weight_spec(model, i)->name, &weight))) {
      require_inside_buffer(&weight);
      fr_buffer_release(weight.buffer);
    }
  }
  fr_model_destroy(model);
}

static void load_as_file(const char *data, size_t size) {
  fr_buffer *file = exact_copy(data, size);
  fr_container_header *header = fr_buffer_data(file);
  fr_bytes fields = {(const char *)header, offsetof(fr_container_header, header_checksum)};
  if (size >= sizeof *header)
    header->header_checksum = fr_checksum(&fields, 1);
  load(header, size);
  fr_buffer_release(file);
}

static void load_as_parts(const char *data, size_t size) {
  size_t manifest_size = strnlen(data, size), skipped = manifest_size + (manifest_size < size);
  fr_bytes weights = {data + skipped, size - skipped};
  fr_container_header header;
  size_t total = sizeof header + manifest_size + IMAGE_BYTES + weights.size;
  char *file = calloc(1, total);
  fr_bytes program = {memcpy(file + sizeof header, data, manifest_size),
                      manifest_size + IMAGE_BYTES};
  memcpy(file + total - weights.size, weights.data, weights.size);
  header = fr_container_describe(program, manifest_size, &weights, 1);
  load(memcpy(file, &header, sizeof header), total);
  free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  load_as_file((const char *)data, size);
  load_as_parts((const char *)data, size);
  return 0;
}
