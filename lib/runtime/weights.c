// Binding weights from memory and files, and saving them with the model.
#include "lib/runtime/buffer.h"
#include "lib/runtime/driver.h"
#include "lib/runtime/file.h"
#include "lib/runtime/format/container.h"
#include "lib/runtime/format/safetensors.h"
#include "lib/runtime/gpu/memory.h"
#include "lib/runtime/snapshot.h"
#include "lib/runtime/tensor.h"

#include <stdlib.h>

static int compare_names(const void *x, const void *y) {
  return strcmp((*(const fr_tensor_spec *const *)x)->name,
                (*(const fr_tensor_spec *const *)y)->name);
}

fr_status fr_model_list_weights(fr_model *model) {
  size_t count = model->artifact.weight_count;
  model->bindings = fr_allocations_add(&model->memory, count, sizeof(fr_binding));
  model->weights_by_name =
      (const fr_tensor_spec **)fr_allocations_add(&model->memory, count, sizeof(void *));
  if (!model->bindings || !model->weights_by_name)
    return fr_status_out_of_memory();
  for (size_t i = 0; i < count; i++)
    model->weights_by_name[i] = &model->artifact.weights[i];
  qsort((void *)model->weights_by_name, count, sizeof(void *), compare_names);
  return FR_OK;
}

static bool has_weight(const fr_model *model, const char *name, size_t *index) {
  const fr_tensor_spec *wanted = &(fr_tensor_spec){.name = name};
  const void *found = name ? bsearch((const void *)&wanted, (const void *)model->weights_by_name,
                                     model->artifact.weight_count, sizeof(void *), compare_names)
                           : NULL;
  *index = found ? (size_t)(*(const fr_tensor_spec *const *)found - model->artifact.weights) : 0;
  return found != NULL;
}

static fr_status find_weight(const fr_model *model, const char *name, size_t *index) {
  if (has_weight(model, name, index))
    return FR_OK;
  return fr_status_create(FR_CODE_ARGUMENT, "the model has no weight named '%s'", name ? name : "");
}

// A weight at `data`. Where the model cannot run, all weights stay on the host.
static fr_tensor weight_at(const fr_model *model, size_t weight, void *data) {
  fr_tensor tensor = fr_tensor_from_spec(&model->artifact.weights[weight], data);
  if (model->gpu.obstacle)
    tensor.device = FR_HOST;
  return tensor;
}

static fr_status make_binding(const fr_model *model, size_t weight, const fr_tensor *value,
                              fr_binding *out) {
  fr_tensor_spec spec = model->artifact.weights[weight];
  spec.device = value->device;
  FR_TRY(fr_status_prefix(fr_check_against_spec(value, &spec), "weight '%s'", spec.name));
  fr_device_ref device = weight_at(model, weight, NULL).device;
  if (value->data && fr_same_device(value->device, device) && fr_tensor_is_direct(value)) {
    FR_TRY(fr_status_prefix(fr_check_gpu_memory(value), "weight '%s'", spec.name));
    *out = (fr_binding){value->data, fr_buffer_retain(value->buffer)};
    return FR_OK;
  }
  fr_tensor copy;
  FR_TRY(fr_status_prefix(fr_tensor_clone(value, device, &copy), "weight '%s'", spec.name));
  *out = (fr_binding){copy.data, copy.buffer};
  return FR_OK;
}

fr_status fr_model_bind_weight(fr_model *model, const char *name, const fr_tensor *value) {
  size_t index;
  FR_TRY(find_weight(model, name, &index));
  fr_binding binding = {0};
  FR_TRY(make_binding(model, index, value, &binding));
  fr_exchange_bindings(model, index, &binding, 1);
  fr_buffer_release(binding.buffer);
  return FR_OK;
}

fr_status fr_model_read_weight(fr_model *model, const char *name, fr_tensor *out) {
  out->buffer = NULL;
  size_t index;
  FR_TRY(find_weight(model, name, &index));
  fr_binding binding = fr_read_binding(model, index);
  if (!binding.data)
    return fr_status_create(FR_CODE_ARGUMENT, "weight '%s' is not bound", name);
  *out = weight_at(model, index, binding.data);
  out->buffer = binding.buffer;
  out->read_only = true;
  return FR_OK;
}

static fr_status make_stored_bindings(const fr_model *model, const fr_safetensors *file,
                                      fr_binding *bindings) {
  const fr_artifact *artifact = &model->artifact;
  bool found = false;
  for (size_t i = 0; i < fr_safetensors_count(file); i++) {
    size_t weight;
    if (!has_weight(model, fr_safetensors_name(file, i), &weight) || bindings[weight].data)
      continue;
    fr_tensor value;
    FR_TRY(fr_safetensors_read(file, i, &value));
    fr_status status = make_binding(model, weight, &value, &bindings[weight]);
    fr_buffer_release(value.buffer);
    FR_TRY(status);
    found = true;
  }
  if (found || !artifact->weight_count)
    return FR_OK;
  if (!fr_safetensors_count(file))
    return fr_status_create(FR_CODE_ARGUMENT, "the file has no tensors");
  return fr_status_create(
      FR_CODE_ARGUMENT,
      "the file has none of the model's weights: its names are like '%s', not '%s'",
      fr_safetensors_name(file, 0), artifact->weights[0].name);
}

fr_status fr_model_bind_stored(fr_model *model, const fr_safetensors *file) {
  size_t count = model->artifact.weight_count;
  fr_binding *bindings = calloc(count + 1, sizeof *bindings);
  if (!bindings)
    return fr_status_out_of_memory();
  fr_status status = make_stored_bindings(model, file, bindings);
  if (!status)
    fr_exchange_bindings(model, 0, bindings, count);
  for (size_t i = 0; i < count; i++)
    fr_buffer_release(bindings[i].buffer);
  free(bindings);
  return status;
}

fr_status fr_model_bind_safetensors(fr_model *model, const char *path) {
  fr_safetensors *file;
  FR_TRY(fr_safetensors_open(path, &file));
  fr_status status = fr_model_bind_stored(model, file);
  fr_safetensors_close(file);
  return fr_status_prefix(status, "%s", path);
}

// The pieces of a saved file. Padding and data for each weight follow these.
enum { HEADER_PIECE, PROGRAM_PIECE, TABLE_PIECE, FIXED_PIECES };

static fr_status save_snapshot(const fr_model *model, const fr_snapshot *snapshot,
                               const char *path) {
  static const char padding[FR_ABI_ALIGNMENT];
  fr_bytes *pieces = calloc(FIXED_PIECES + (2 * snapshot->weight_count), sizeof *pieces);
  if (!pieces)
    return fr_status_out_of_memory();
  size_t count = FIXED_PIECES;
  fr_safetensors_header table = {0};
  for (size_t i = 0; i < snapshot->weight_count; i++) {
    const fr_tensor_spec *spec = &model->artifact.weights[i];
    fr_tensor weight = fr_tensor_from_spec(spec, snapshot->weights[i]);
    if (!weight.data)
      continue;
    pieces[count++] = (fr_bytes){padding, fr_safetensors_add(&table, spec->name, &weight)};
    pieces[count++] = (fr_bytes){weight.data, fr_tensor_bytes(&weight)};
  }
  fr_status status = fr_safetensors_finish(&table);
  if (!status) {
    pieces[TABLE_PIECE] = (fr_bytes){table.text.data, table.text.size};
    pieces[PROGRAM_PIECE] = model->program;
    fr_container_header header = fr_container_describe(model->program, model->manifest_size,
                                                       pieces + TABLE_PIECE, count - TABLE_PIECE);
    pieces[HEADER_PIECE] = (fr_bytes){(const char *)&header, sizeof header};
    status = fr_file_replace(path, pieces, count);
  }
  fr_text_release(&table.text);
  free(pieces);
  return status;
}

// The snapshot is the caller's alone.
static fr_status download_weights(const fr_model *model, fr_snapshot *snapshot) {
  for (size_t i = 0; i < snapshot->weight_count; i++) {
    fr_tensor weight = weight_at(model, i, snapshot->weights[i]);
    if (!weight.data || weight.device.kind == FR_DEVICE_CPU)
      continue;
    fr_tensor copy;
    FR_TRY(fr_tensor_clone(&weight, FR_HOST, &copy));
    fr_buffer_release(snapshot->buffers[i]);
    snapshot->weights[i] = copy.data;
    snapshot->buffers[i] = copy.buffer;
  }
  return FR_OK;
}

fr_status fr_model_save(fr_model *model, const char *path) {
  fr_snapshot *snapshot;
  FR_TRY(fr_snapshot_take(model, &snapshot));
  fr_status status = download_weights(model, snapshot);
  if (!status)
    status = save_snapshot(model, snapshot, path);
  fr_snapshot_release(snapshot);
  return status;
}
