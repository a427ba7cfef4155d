// ferrule-run: calls one entry point of a compiled model on .npy files.
#include "ferrule/profile.h"
#include "lib/runtime/buffer.h"
#include "lib/runtime/tensor.h"
#include "tools/ferrule-run/npy.h"
#include "tools/ferrule-run/options.h"
#include "tools/ferrule-run/print.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAILED = 1, MISUSED = 2 };

static fr_status load_model(const run_options *options, fr_model **out) {
  unsigned flags = options->signature ? FR_LOAD_SKIP_WEIGHT_CHECKSUM : 0;
  fr_status status = fr_model_load_file(options->model, flags, out);
  if (fr_status_code(status) == FR_CODE_FORMAT &&
      (ends_with(options->model, ".mlir") || ends_with(options->model, ".mlirbc")))
    status =
        fr_status_note(status, "compile it first: ferrule-compile %s -o model.fer", options->model);
  for (size_t i = 0; i < options->weights.count && !status; i++)
    status = fr_model_bind_safetensors(*out, options->weights.items[i]);
  return status;
}

static fr_status check_file_count(const fr_signature *signature, const char *flag, word_list files,
                                  const char *what, size_t wanted) {
  if (files.count == 0 || files.count == wanted)
    return FR_OK;
  return fr_status_create(FR_CODE_ARGUMENT, "%s has %zu %s%s, but %s names %zu file%s",
                          signature->name, wanted, what, wanted == 1 ? "" : "s", flag, files.count,
                          files.count == 1 ? "" : "s");
}

static fr_status check_file_counts(const run_options *options, const fr_signature *signature) {
  size_t mutable_count = 0;
  for (size_t i = 0; i < signature->argument_count; i++)
    mutable_count += signature->arguments[i].is_mutable;
  FR_TRY(
      check_file_count(signature, "--output", options->outputs, "result", signature->result_count));
  return check_file_count(signature, "--updated", options->updated, "mutable argument",
                          mutable_count);
}

// On failure the tensor has no buffer.
static fr_status replace_by_copy(fr_tensor *tensor, fr_device_ref device) {
  fr_tensor old = *tensor;
  fr_status status = fr_tensor_clone(&old, device, tensor);
  fr_buffer_release(old.buffer);
  return status;
}

static fr_status read_arguments(word_list paths, const fr_signature *signature,
                                fr_tensor *arguments) {
  for (size_t i = 0; i < paths.count; i++) {
    FR_TRY(npy_read(paths.items[i], &arguments[i]));
    const fr_tensor_spec *spec = i < signature->argument_count ? &signature->arguments[i] : NULL;
    if (spec && (spec->is_mutable || spec->device.kind != FR_DEVICE_CPU))
      FR_TRY(replace_by_copy(&arguments[i], spec->device));
  }
  return FR_OK;
}

// The results follow the arguments in `tensors`.
static fr_status fetch_from_gpus(const fr_signature *signature, fr_tensor *tensors) {
  for (size_t i = 0; i < signature->argument_count + signature->result_count; i++) {
    bool written = i >= signature->argument_count || signature->arguments[i].is_mutable;
    if (written && tensors[i].device.kind != FR_DEVICE_CPU)
      FR_TRY(replace_by_copy(&tensors[i], FR_HOST));
  }
  return FR_OK;
}

static fr_status deliver(const run_options *options, const fr_signature *signature,
                         const fr_tensor *arguments, const fr_tensor *results) {
  for (size_t i = 0; i < signature->result_count; i++) {
    if (options->outputs.count) {
      FR_TRY(npy_write(options->outputs.items[i], &results[i]));
    } else {
      printf("output %zu: ", i);
      print_tensor(&results[i]);
    }
  }
  for (size_t i = 0, updated = 0; i < signature->argument_count; i++) {
    if (!signature->arguments[i].is_mutable)
      continue;
    if (options->updated.count) {
      FR_TRY(npy_write(options->updated.items[updated++], &arguments[i]));
    } else if (!options->outputs.count) {
      printf("updated argument %zu: ", i);
      print_tensor(&arguments[i]);
    }
  }
  return FR_OK;
}

// A first call pays for starting threads and touching memory, so the profile is of a second one.
// That has arguments of its own, since the first may have changed some.
static fr_status profile(const run_options *options, fr_model *model, size_t entry,
                         fr_tensor *tensors) {
  const fr_signature *signature = fr_model_signature(model, entry);
  size_t inputs = options->inputs.count;
  FR_TRY(read_arguments(options->inputs, signature, tensors));
  fr_call_options recorded = {.struct_size = sizeof recorded};
  FR_TRY(fr_profile_create(&recorded.profile));
  char *table = NULL;
  fr_status status = fr_model_call(model, entry, tensors, inputs, tensors + inputs,
                                   signature->result_count, &recorded);
  if (!status && options->profile)
    status = fr_profile_table(recorded.profile, &table);
  if (table)
    fputs(table, stderr);
  if (!status && options->trace.count)
    status = fr_profile_save_trace(recorded.profile, options->trace.items[0]);
  free(table);
  fr_profile_destroy(recorded.profile);
  return status;
}

static void release_tensors(fr_tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++) {
    fr_buffer_release(tensors[i].buffer);
    tensors[i].buffer = NULL;
  }
}

static fr_status call(fr_allocations *memory, const run_options *options, fr_model *model,
                      size_t entry) {
  const fr_signature *signature = fr_model_signature(model, entry);
  FR_TRY(check_file_counts(options, signature));
  FR_TRY(fr_model_check_devices(model));
  size_t input_count = options->inputs.count;
  size_t tensor_count = input_count + signature->result_count;
  fr_tensor *tensors = fr_allocations_add(memory, tensor_count, sizeof *tensors);
  if (!tensors)
    return fr_status_out_of_memory();
  fr_tensor *results = tensors + input_count;
  fr_status status = read_arguments(options->inputs, signature, tensors);
  if (!status) {
    status = fr_model_prepare(model);
    if (fr_status_code(status) == FR_CODE_ARGUMENT)
      status = fr_status_note(status, "pass a safetensors file that has them with --weights");
  }
  if (!status)
    status =
        fr_model_call(model, entry, tensors, input_count, results, signature->result_count, NULL);
  if (!status && (options->profile || options->trace.count)) {
    release_tensors(tensors, tensor_count);
    status = profile(options, model, entry, tensors);
  }
  if (!status)
    status = fetch_from_gpus(signature, tensors);
  if (!status)
    status = deliver(options, signature, tensors, results);
  release_tensors(tensors, tensor_count);
  return status;
}

static fr_status use_model(fr_allocations *memory, const run_options *options, fr_model *model) {
  const char *name = options->entry.count ? options->entry.items[0] : NULL;
  size_t entry = 0;
  if (name || !options->signature)
    FR_TRY(fr_model_find_entry(model, name, &entry));
  if (!options->signature)
    return call(memory, options, model, entry);
  for (size_t i = 0; i < fr_model_entry_count(model); i++)
    if (!name || i == entry)
      print_signature(fr_model_signature(model, i));
  print_weights(model);
  return FR_OK;
}

static fr_status run(fr_allocations *memory, const run_options *options) {
  fr_status status = FR_OK;
  if (options->help) {
    fputs(usage, stdout);
  } else if (options->version) {
    puts("ferrule-run " FERRULE_VERSION);
  } else {
    fr_model *model;
    status = load_model(options, &model);
    if (!status)
      status = use_model(memory, options, model);
    fr_model_destroy(model);
  }
  if (!status && (fflush(stdout) != 0 || ferror(stdout)))
    return fr_status_create(FR_CODE_IO, "cannot write to standard output: %s", strerror(errno));
  return status;
}

int main(int count, char **words) {
  fr_allocations memory = {0};
  run_options options;
  fr_status status = parse_options(&memory, count, words, &options);
  int code = status ? MISUSED : FAILED;
  status = status ? fr_status_note(status, "see ferrule-run --help") : run(&memory, &options);
  fr_allocations_release(&memory);
  if (!status)
    return 0;
  fprintf(stderr, "ferrule-run: error: %s\n", fr_status_message(status));
  fr_status_destroy(status);
  return code;
}
