// Runs a compiled model with the runtime alone, which needs neither LLVM nor a compiler. The model
// takes one float32 matrix and gives one float32 tensor, as the one that embed.c saves does.
//
//   cc deploy.c -o deploy $(pkg-config --cflags --libs ferrule-rt)
//   ./deploy lengths.fer 3 4 12     the numbers are one row
#include <ferrule/runtime.h>

#include <stdio.h>
#include <stdlib.h>

static fr_status read_row(int count, char **words, float *row) {
  for (int i = 0; i < count; i++) {
    char *end;
    row[i] = strtof(words[i], &end);
    if (end == words[i] || *end)
      return fr_status_create(FR_CODE_ARGUMENT, "'%s' is not a number", words[i]);
  }
  return FR_OK;
}

static fr_status print(const fr_tensor *result) {
  if (result->dtype != FR_FLOAT32 || result->device.kind != FR_DEVICE_CPU)
    return fr_status_create(FR_CODE_DTYPE, "the result is not float32 on the CPU");
  int64_t count = 1;
  for (int32_t axis = 0; axis < result->rank; axis++)
    count *= result->sizes[axis];
  for (int64_t i = 0; i < count; i++)
    printf("%g\n", ((const float *)result->data)[i]);
  return FR_OK;
}

static fr_status call(fr_model *model, const fr_tensor *input) {
  size_t entry;
  fr_tensor result;
  FR_TRY(fr_model_find_entry(model, NULL, &entry));
  // The runtime checks the argument against the model's signature.
  FR_TRY(fr_model_call(model, entry, input, 1, &result, 1, NULL));
  fr_status status = print(&result);
  fr_buffer_release(result.buffer);
  return status;
}

static fr_status run(const char *path, int count, char **words) {
  fr_tensor input;
  FR_TRY(fr_tensor_create((fr_device_ref){0}, FR_FLOAT32, 2, (int64_t[]){1, count}, &input));
  fr_model *model = NULL;
  fr_status status = read_row(count, words, input.data);
  if (!status)
    status = fr_model_load_file(path, 0, &model);
  if (!status)
    status = call(model, &input);
  fr_model_destroy(model);
  fr_buffer_release(input.buffer);
  return status;
}

int main(int argc, char **argv) {
  fr_status status = argc > 2 ? run(argv[1], argc - 2, argv + 2)
                              : fr_status_create(FR_CODE_ARGUMENT, "give a .fer file and numbers");
  if (!status)
    return 0;
  fprintf(stderr, "deploy: %s\n", fr_status_message(status));
  fr_status_destroy(status);
  return 1;
}
