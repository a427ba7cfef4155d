// A call: check the operands, give generated code dense memory for them, run it, write back.
#include "lib/runtime/buffer.h"
#include "lib/runtime/cpu/copy.h"
#include "lib/runtime/gpu/memory.h"
#include "lib/runtime/gpu/services.h"
#include "lib/runtime/snapshot.h"
#include "lib/runtime/tensor.h"

#include <string.h>

typedef struct call {
  fr_execution execution; // first, so that generated code's pointer leads here
  const fr_artifact_entry *entry;
  fr_operands operands;
  fr_tensor *results; // the dtype of each is FR_DTYPE_NONE until generated code asks for it
  void **memory;      // for each operand, what generated code uses in its place
} call;

// Blames the entry point as a whole.
static fr_status refuse(const fr_artifact *artifact, const fr_artifact_entry *entry,
                        fr_status status) {
  if (!status)
    return FR_OK;
  return fr_site_locate(artifact, entry->site,
                        fr_status_prefix(status, "%s", entry->signature.name));
}

static fr_status shares_memory(const call *c, size_t written, const char *kind, const char *other) {
  return fr_status_create(
      FR_CODE_ARGUMENT, "%s is written by the call, so it must not overlap %s%s%s; pass a copy",
      fr_name_operand(c->operands.signature, written).text, kind, other, *kind ? "'" : "");
}

static fr_status check_overlap_of(const call *c, size_t written, const fr_extent *extents,
                                  const fr_snapshot *snapshot) {
  const fr_operands *operands = &c->operands;
  const fr_tensor *tensor = fr_operand(operands, written);
  for (size_t i = 0; i < fr_operand_count(operands); i++)
    if (fr_extents_meet(extents[written], extents[i]) && i != written &&
        fr_tensors_overlap(tensor, fr_operand(operands, i)))
      return shares_memory(c, written, "", fr_name_operand(operands->signature, i).text);
  for (size_t i = 0; snapshot && i < snapshot->weight_count; i++) {
    if (!fr_extents_meet(extents[written], snapshot->extents[i]))
      continue;
    const fr_tensor_spec *spec = &c->execution.artifact->weights[i];
    fr_tensor weight = fr_tensor_from_spec(spec, snapshot->weights[i]);
    if (fr_tensors_overlap(tensor, &weight))
      return shares_memory(c, written, "weight '", spec->name);
  }
  return FR_OK;
}

static fr_status check_overlaps(call *c, const fr_snapshot *snapshot) {
  size_t count = fr_operand_count(&c->operands);
  void *memory;
  FR_TRY(fr_workspace_allocate(c->execution.workspace, count * sizeof(fr_extent), &memory));
  fr_extent *extents = memory;
  for (size_t i = 0; i < count; i++) {
    const fr_tensor *tensor = fr_operand(&c->operands, i);
    extents[i] = tensor ? fr_tensor_extent(tensor) : (fr_extent){0, 0};
  }
  for (size_t i = 0; i < count; i++)
    if (fr_operand_is_written(&c->operands, i))
      FR_TRY(check_overlap_of(c, i, extents, snapshot));
  return FR_OK;
}

typedef enum direction { TO_DENSE, FROM_DENSE } direction;

static fr_status copy_operand(call *c, size_t index, direction way) {
  const fr_tensor *tensor = fr_operand(&c->operands, index);
  fr_tensor dense = fr_tensor_dense_at(tensor, c->memory[index]);
  fr_execution_expect(&c->execution, (int64_t)fr_tensor_bytes(tensor)); // about a cycle a byte
  const fr_tensor *to = way == TO_DENSE ? &dense : tensor;
  const fr_tensor *from = way == TO_DENSE ? tensor : &dense;
  return tensor->device.kind == FR_DEVICE_CPU ? fr_cpu_copy(to, from)
                                              : fr_execution_copy_on_gpu(&c->execution, to, from);
}

static fr_status stage_operands(call *c) {
  size_t count = fr_operand_count(&c->operands);
  size_t arguments = c->operands.signature->argument_count;
  fr_workspace *workspace = c->execution.workspace;
  void *pointers;
  FR_TRY(fr_workspace_allocate(workspace, (count + arguments) * sizeof(void *), &pointers));
  c->memory = (void **)pointers;
  const int64_t **sizes = (const int64_t **)(c->memory + count);
  for (size_t i = 0; i < count; i++) {
    const fr_tensor *tensor = fr_operand(&c->operands, i);
    if (i < arguments)
      sizes[i] = c->operands.arguments[i].sizes;
    c->memory[i] = tensor ? tensor->data : NULL;
    if (!tensor || (tensor->data && fr_tensor_is_direct(tensor)))
      continue;
    fr_status status =
        tensor->device.kind == FR_DEVICE_CPU
            ? fr_workspace_allocate(workspace, fr_tensor_bytes(tensor), &c->memory[i])
            : fr_execution_stage_on_gpu(&c->execution, tensor, &c->memory[i]);
    if (!status && i < arguments)
      status = copy_operand(c, i, TO_DENSE);
    if (status)
      return fr_blame_operand(c->operands.signature, i, status);
  }
  c->execution.context.abi.arguments = c->memory;
  c->execution.context.abi.argument_sizes = sizes;
  return FR_OK;
}

static fr_status write_back(call *c) {
  for (size_t i = 0; i < fr_operand_count(&c->operands); i++) {
    const fr_tensor *tensor = fr_operand(&c->operands, i);
    if (tensor && fr_operand_is_written(&c->operands, i) && c->memory[i] != tensor->data)
      FR_TRY(copy_operand(c, i, FROM_DENSE));
  }
  return FR_OK;
}

// Sizes that are expressions, or depend on data, are known only now.
static fr_status adopt_output(const fr_tensor *supplied, const int64_t *sizes, fr_tensor *result) {
  fr_dimension dimensions[FR_MAX_RANK];
  for (int32_t i = 0; i < supplied->rank; i++)
    dimensions[i] = (fr_dimension){FR_DIMENSION_CONSTANT, sizes[i], NULL};
  fr_tensor_spec actual = {"",    supplied->dtype, supplied->device,
                           false, supplied->rank,  dimensions};
  FR_TRY(fr_check_against_spec(supplied, &actual));
  *result = *supplied;
  fr_buffer_retain(result->buffer);
  return FR_OK;
}

static void *output(fr_abi_call *abi, int64_t index, const int64_t *sizes) {
  call *c = (call *)abi;
  const fr_signature *signature = c->operands.signature;
  if ((size_t)index >= signature->result_count || c->results[index].dtype != FR_DTYPE_NONE)
    fr_execution_abandon(
        &c->execution, fr_status_create(FR_CODE_INTERNAL, "the compiled code made a stray result"));
  size_t operand = signature->argument_count + (size_t)index;
  const fr_tensor *supplied = fr_operand(&c->operands, operand);
  const fr_tensor_spec *spec = &signature->results[index];
  fr_tensor *result = &c->results[index];
  fr_status status = supplied
                         ? adopt_output(supplied, sizes, result)
                         : fr_tensor_create(spec->device, spec->dtype, spec->rank, sizes, result);
  if (c->execution.gpus && !status && !supplied)
    status = fr_execution_join_streams(&c->execution);
  if (status)
    fr_execution_abandon(&c->execution, refuse(c->execution.artifact, c->entry,
                                               fr_blame_operand(signature, operand, status)));
  return supplied ? c->memory[operand] : result->data;
}

static fr_status prepare_gpu_operands(call *c, bool has_weights) {
  bool has_buffers = has_weights;
  for (size_t i = 0; i < fr_operand_count(&c->operands); i++) {
    const fr_tensor *tensor = fr_operand(&c->operands, i);
    if (!tensor || tensor->device.kind == FR_DEVICE_CPU)
      continue;
    fr_status status = fr_check_gpu_memory(tensor);
    if (status)
      return fr_blame_operand(c->operands.signature, i, status);
    has_buffers |= tensor->buffer != NULL;
  }
  return has_buffers ? fr_execution_join_streams(&c->execution) : FR_OK;
}

static fr_status run(call *c, const fr_entry_point *point, const fr_snapshot *snapshot) {
  const fr_artifact *artifact = c->execution.artifact;
  if (point->rules.first_gpu >= 0)
    FR_TRY(refuse(artifact, c->entry, prepare_gpu_operands(c, snapshot != NULL)));
  bool writes_operands = point->rules.has_mutable_arguments || c->operands.outputs;
  if (writes_operands)
    FR_TRY(refuse(artifact, c->entry, check_overlaps(c, snapshot)));
  FR_TRY(refuse(artifact, c->entry, stage_operands(c)));

  fr_abi_call *abi = &c->execution.context.abi;
  abi->weights = snapshot ? snapshot->weights : NULL;
  abi->state = snapshot ? snapshot->state : NULL;
  abi->output = output;
  FR_TRY(fr_execution_run(&c->execution, point->function));
  for (size_t i = 0; i < c->operands.signature->result_count; i++)
    if (c->results[i].dtype == FR_DTYPE_NONE)
      return fr_status_create(FR_CODE_INTERNAL, "the compiled code did not make result %zu", i);
  return writes_operands ? write_back(c) : FR_OK;
}

__attribute__((cold)) static fr_status wrong_argument_count(const fr_signature *signature,
                                                            size_t given) {
  fr_text text = {0};
  size_t count = signature->argument_count;
  fr_text_format(&text, "expected %zu argument%s ", count, count == 1 ? "" : "s");
  fr_text_spec_list(&text, signature->arguments, count);
  fr_text_format(&text, ", got %zu", given);
  return fr_text_into_status(&text, FR_CODE_ARGUMENT);
}

static fr_status check_counts(const call *c, size_t arguments, size_t results) {
  const fr_signature *signature = c->operands.signature;
  if (arguments != signature->argument_count)
    return wrong_argument_count(signature, arguments);
  if (results != signature->result_count)
    return fr_status_create(FR_CODE_ARGUMENT, "it has %zu results, but there is room for %zu",
                            signature->result_count, results);
  if ((arguments && !c->operands.arguments) || (results && !c->results))
    return fr_status_create(FR_CODE_ARGUMENT, "the array of arguments or of results is NULL");
  if (results &&
      (c->results == c->operands.outputs || (arguments && c->results == c->operands.arguments)))
    return fr_status_create(FR_CODE_ARGUMENT, "the results need an array of their own");
  return FR_OK;
}

static bool is_from_earlier_release(const fr_call_options *options) {
  size_t size = options->struct_size;
  return size < sizeof *options && size >= offsetof(fr_call_options, use_stream) &&
         size % sizeof(void *) == 0;
}

// Accepts the options of a later release, as long as what this one lacks is left zero.
static fr_status check_options(const fr_call_options *options) {
  if (options->struct_size == 0 && !options->outputs && !options->before_long_work &&
      !options->after_long_work && !options->use_stream && !options->profile &&
      !options->should_stop)
    return FR_OK;
  bool known = options->struct_size >= sizeof *options;
  for (size_t i = sizeof *options; known && i < options->struct_size; i++)
    known = ((const char *)options)[i] == 0;
  return known ? FR_OK
               : fr_status_create(FR_CODE_ARGUMENT,
                                  "fr_call_options.struct_size is %zu, but this runtime's is %zu",
                                  options->struct_size, sizeof *options);
}

static void release_snapshot(void *snapshot) { fr_snapshot_release(snapshot); }

// The caller's graph has their addresses.
static fr_status hold_for_replays(call *c, fr_snapshot *snapshot) {
  const fr_signature *signature = c->operands.signature;
  for (size_t i = 0; i < signature->argument_count; i++)
    FR_TRY(fr_execution_hold(&c->execution, c->operands.arguments[i].buffer));
  for (size_t i = 0; i < signature->result_count; i++)
    FR_TRY(fr_execution_hold(&c->execution, c->results[i].buffer));
  if (!snapshot)
    return FR_OK;
  fr_buffer *reference;
  FR_TRY(fr_buffer_wrap(FR_HOST, snapshot, 0, release_snapshot, snapshot, &reference));
  snapshot->references++;
  fr_status status = fr_execution_hold(&c->execution, reference);
  fr_buffer_release(reference);
  return status;
}

static fr_status execute(call *c, fr_model *model, const fr_entry_point *point,
                         const fr_call_options *options) {
  FR_TRY(fr_execution_begin(&c->execution, &model->artifact, &model->gpu, options));
  size_t result_count = c->operands.signature->result_count;
  for (size_t i = 0; i < result_count; i++) {
    c->results[i].dtype = FR_DTYPE_NONE;
    c->results[i].buffer = NULL;
  }
  fr_snapshot *snapshot = NULL;
  fr_status status = FR_OK;
  if (options->use_stream && point->rules.first_gpu >= 0)
    status = fr_execution_adopt_stream(&c->execution, point->rules.first_gpu, options->stream);
  bool is_captured = c->execution.gpus && fr_execution_is_captured(&c->execution);
  // The init function must run now and once, not in each replay.
  if (!status && is_captured)
    status = fr_model_prepare(model);
  if (!status)
    status = fr_snapshot_prepare(model, &c->execution, &snapshot);
  if (!status)
    status = run(c, point, snapshot);
  if (!status && is_captured)
    status = hold_for_replays(c, snapshot);
  status = fr_execution_outcome(&c->execution, status);
  fr_execution_end(&c->execution);
  fr_snapshot_release(snapshot);
  for (size_t i = 0; status && i < result_count; i++) {
    fr_buffer_release(c->results[i].buffer);
    c->results[i].buffer = NULL;
  }
  return status;
}

fr_status fr_model_call(fr_model *model, size_t entry, const fr_tensor *arguments,
                        size_t argument_count, fr_tensor *results, size_t result_count,
                        const fr_call_options *options) {
  static const fr_call_options defaults;
  fr_call_options completed;
  if (!options) {
    options = &defaults;
  } else if (is_from_earlier_release(options)) {
    completed = defaults;
    options = memcpy(&completed, options, options->struct_size);
  } else {
    FR_TRY(check_options(options));
  }
  const fr_artifact *artifact = &model->artifact;
  if (entry >= artifact->entry_count)
    return fr_status_create(FR_CODE_ARGUMENT, "there is no entry point %zu: the model has %zu",
                            entry, artifact->entry_count);
  if (model->gpu.obstacle)
    return fr_model_check_devices(model);
  const fr_entry_point *point = &model->entry_points[entry];
  call c; // not cleared, since the jump buffer is large
  c.entry = &artifact->entries[entry];
  c.operands = (fr_operands){&c.entry->signature, arguments, options->outputs};
  c.results = results;
  FR_TRY(refuse(artifact, c.entry, check_counts(&c, argument_count, result_count)));
  FR_TRY(refuse(artifact, c.entry, fr_check_operands(&c.operands, &point->rules)));
  return execute(&c, model, point, options);
}
