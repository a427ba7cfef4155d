// Loading a model, and what it says about itself.
#include "lib/runtime/model.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/cpu/features.h"
#include "lib/runtime/file.h"
#include "lib/runtime/format/container.h"
#include "lib/runtime/format/manifest.h"
#include "lib/runtime/format/safetensors.h"
#include "lib/runtime/snapshot.h"

#include <stdlib.h>

static fr_status read_program(fr_model *model, const fr_container *container) {
  size_t size = container->program.size;
  char *program = fr_allocations_add(&model->memory, size, 1);
  if (!program)
    return fr_status_out_of_memory();
  memcpy(program, container->program.data, size);
  model->program = (fr_bytes){program, size};
  model->manifest_size = container->manifest_size;
  fr_bytes manifest = {program, model->manifest_size};
  fr_bytes images = {program + manifest.size, size - manifest.size};
  return fr_manifest_read(&model->memory, manifest, images, &model->artifact);
}

static fr_status load_code(fr_model *model) {
  const fr_artifact *artifact = &model->artifact;
  FR_TRY(fr_check_host_features(artifact));
  FR_TRY(
      fr_library_open((fr_bytes){artifact->host_code, artifact->host_code_size}, &model->library));
  if (artifact->init_symbol)
    FR_TRY(fr_library_find(model->library, artifact->init_symbol, &model->init));
  model->entry_points =
      fr_allocations_add(&model->memory, artifact->entry_count, sizeof(fr_entry_point));
  if (!model->entry_points)
    return fr_status_out_of_memory();
  for (size_t i = 0; i < artifact->entry_count; i++) {
    fr_entry_point *point = &model->entry_points[i];
    FR_TRY(fr_library_find(model->library, artifact->entries[i].symbol, &point->function));
    FR_TRY(fr_call_rules_derive(&model->memory, &artifact->entries[i].signature, &point->rules));
  }
  return FR_OK;
}

static fr_status fill_model(fr_model *model, fr_buffer *file, unsigned flags) {
  fr_container container;
  FR_TRY(fr_container_open(fr_buffer_bytes(file), !(flags & FR_LOAD_SKIP_WEIGHT_CHECKSUM),
                           &container));
  FR_TRY(read_program(model, &container));
  FR_TRY(fr_gpu_program_open(&model->artifact, &model->gpu));
  FR_TRY(load_code(model));
  FR_TRY(fr_model_list_weights(model));
  if (!container.weights.size)
    return FR_OK;
  fr_safetensors *weights;
  FR_TRY(fr_safetensors_open_part(file, container.weights, &weights));
  fr_status status = fr_model_bind_stored(model, weights);
  fr_safetensors_close(weights);
  return status;
}

// Takes `file`.
static fr_status load(fr_buffer *file, unsigned flags, fr_model **out) {
  fr_model *model = calloc(1, sizeof *model);
  fr_status status = model ? fill_model(model, file, flags) : fr_status_out_of_memory();
  fr_buffer_release(file);
  if (status)
    fr_model_destroy(model);
  else
    *out = model;
  return status;
}

// A bad thread count is reported here, not by whichever call first happens to be large.
static fr_status check_settings(unsigned flags) {
  if (flags & ~(unsigned)FR_LOAD_SKIP_WEIGHT_CHECKSUM)
    return fr_status_create(FR_CODE_ARGUMENT, "unknown load flags in %#x", flags);
  int threads;
  return fr_thread_count(&threads);
}

fr_status fr_model_load_file(const char *path, unsigned flags, fr_model **out) {
  *out = NULL;
  FR_TRY(check_settings(flags));
  fr_buffer *file;
  FR_TRY(fr_file_map(path, &file));
  return fr_status_prefix(load(file, flags, out), "%s", path);
}

fr_status fr_model_load_memory(const void *bytes, size_t size, unsigned flags, fr_model **out) {
  *out = NULL;
  FR_TRY(check_settings(flags));
  if (size && !bytes)
    return fr_status_create(FR_CODE_ARGUMENT, "the artifact's bytes are NULL");
  fr_buffer *copy;
  FR_TRY(fr_buffer_create(FR_HOST, size, &copy));
  if (size)
    memcpy(copy->data, bytes, size);
  return load(copy, flags, out);
}

void fr_model_destroy(fr_model *model) {
  if (!model)
    return;
  fr_snapshot_release(model->prepared);
  for (size_t i = 0; model->bindings && i < model->artifact.weight_count; i++)
    fr_buffer_release(model->bindings[i].buffer);
  fr_gpu_program_close(&model->gpu);
  fr_library_close(model->library);
  fr_allocations_release(&model->memory);
  free(model);
  fr_workspace_trim();
}

fr_status fr_model_check_devices(const fr_model *model) {
  return fr_status_copy(model->gpu.obstacle);
}

size_t fr_model_entry_count(const fr_model *model) { return model->artifact.entry_count; }

const fr_signature *fr_model_signature(const fr_model *model, size_t entry) {
  return entry < model->artifact.entry_count ? &model->artifact.entries[entry].signature : NULL;
}

size_t fr_model_weight_count(const fr_model *model) { return model->artifact.weight_count; }

const fr_tensor_spec *fr_model_weight_spec(const fr_model *model, size_t weight) {
  return weight < model->artifact.weight_count ? &model->artifact.weights[weight] : NULL;
}

const char *fr_model_width_report(const fr_model *model) { return model->artifact.width_report; }

fr_status fr_model_find_entry(const fr_model *model, const char *name, size_t *entry) {
  const fr_artifact *artifact = &model->artifact;
  *entry = 0;
  if (!name && artifact->entry_count == 1)
    return FR_OK;
  for (; *entry < artifact->entry_count; ++*entry)
    if (strcmp(artifact->entries[*entry].signature.name, name ? name : "main") == 0)
      return FR_OK;
  fr_text text = {0};
  fr_text_format(&text, "the model has no entry point named '%s'; %s", name ? name : "main",
                 artifact->entry_count ? "choose one of " : "it has none at all");
  for (size_t i = 0; i < artifact->entry_count; i++)
    fr_text_format(&text, "%s'%s'", i ? ", " : "", artifact->entries[i].signature.name);
  return fr_text_into_status(&text, FR_CODE_ARGUMENT);
}
