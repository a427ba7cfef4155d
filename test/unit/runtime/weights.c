#include "lib/runtime/file.h"
#include "lib/runtime/text.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

#include <glob.h>

static const float ones[] = {1, 1, 1};
static const float counting[] = {1, 2, 3, 4, 5, 6};

static fr_status bind(fr_model *model, const char *name, fr_tensor value) {
  return fr_model_bind_weight(model, name, &value);
}

static fr_tensor floats(const float *data) { return vector_of(FR_FLOAT32, data, WEIGHT_SIZE); }

// 1 + scale + 2 * shift
static fr_tensor apply(fr_model *model) {
  fr_tensor y;
  EXPECT_OK(CALL(model, NULL, &y, floats(ones)));
  return y;
}

static void mistakes_name_the_weight(fr_model *model) {
  fr_tensor y;
  EXPECT_ERROR(CALL(model, NULL, &y, floats(ones)), "missing weights: 'scale', 'shift'");
  EXPECT_ERROR(fr_model_read_weight(model, "shift", &y), "'shift' is not bound");
  EXPECT_ERROR(bind(model, "bias", floats(ones)), "no weight named 'bias'");
  EXPECT_ERROR(with_code(FR_CODE_SHAPE, bind(model, "scale", vector_of(FR_FLOAT32, ones, 2))),
               "weight 'scale': expected float32[3], got float32[2]: axis 0 has size 2, not 3");
  EXPECT_ERROR(with_code(FR_CODE_DTYPE, bind(model, "scale", vector_of(FR_INT32, ones, 3))),
               "int32");
  EXPECT_OK(bind(model, "scale", floats((float[]){-1, 0, 0})));
  EXPECT_ERROR(fr_model_prepare(model), "missing weights: 'shift'");
  EXPECT_OK(bind(model, "shift", floats(ones)));
  EXPECT_ERROR(fr_model_prepare(model), "bad size -1");
  EXPECT_ERROR(CALL(model, NULL, &y, floats(ones)), "bad size -1");
  EXPECT_OK(bind(model, "scale", floats(counting)));
}

static void init_runs_once_for_each_change(fr_model *model) {
  uint64_t before = fr_launch_count();
  EXPECT_FLOATS(apply(model), 4, 5, 6);
  EXPECT_FLOATS(apply(model), 4, 5, 6);
  EXPECT(fr_launch_count() == before + 1);
  fr_tensor every_other = floats(counting);
  every_other.strided = true;
  every_other.strides[0] = 2 * sizeof(float);
  EXPECT_OK(bind(model, "scale", every_other));
  EXPECT_FLOATS(apply(model), 4, 6, 8);
  EXPECT(fr_launch_count() == before + 2);
}

static void count_release(void *count) { ++*(int *)count; }

static void memory_is_borrowed(fr_model *model) {
  int releases = 0;
  float memory[] = {10, 20, 30};
  fr_tensor value = floats(memory);
  EXPECT_OK(
      fr_buffer_wrap(value.device, memory, sizeof memory, count_release, &releases, &value.buffer));
  EXPECT_OK(bind(model, "scale", value));
  fr_buffer_release(value.buffer);
  EXPECT_FLOATS(apply(model), 13, 23, 33);
  fr_tensor bound;
  EXPECT_OK(fr_model_read_weight(model, "scale", &bound));
  EXPECT(bound.data == memory && bound.read_only);
  fr_buffer_release(bound.buffer);

  fr_call_options options = {.struct_size = sizeof options, .outputs = &value};
  EXPECT_ERROR(CALL_WITH(&options, model, NULL, &bound, floats(ones)), "overlap weight 'scale'");
  EXPECT(releases == 0);
  EXPECT_OK(bind(model, "scale", floats(counting)));
  EXPECT(releases == 1);
}

static void saving_embeds_the_weights(fr_model *model) {
  EXPECT_OK(fr_model_save(model, "layer.fer"));
  fr_model *loaded;
  EXPECT_OK(fr_model_load_file("layer.fer", 0, &loaded));
  // Saving over the mapped file leaves the loaded model as it was.
  EXPECT_OK(bind(model, "scale", floats(ones)));
  EXPECT_OK(fr_model_save(model, "layer.fer"));
  EXPECT_FLOATS(apply(loaded), 4, 5, 6);
  fr_tensor shift;
  EXPECT_OK(fr_model_read_weight(loaded, "shift", &shift));
  fr_model_destroy(loaded);
  EXPECT((uintptr_t)shift.data % 64 == 0);
  EXPECT_FLOATS(shift, 1, 1, 1);

  fr_buffer *file;
  EXPECT_OK(fr_file_map("layer.fer", &file));
  fr_text bytes = {0};
  fr_text_append(&bytes, fr_buffer_data(file), fr_buffer_size(file));
  fr_buffer_release(file);
  bytes.data[bytes.size - 1] ^= (char)0x80;
  EXPECT_ERROR(fr_model_load_memory(bytes.data, bytes.size, 0, &loaded), "checksum of its weights");
  EXPECT_OK(fr_model_load_memory(bytes.data, bytes.size, FR_LOAD_SKIP_WEIGHT_CHECKSUM, &loaded));
  fr_text_release(&bytes);
  EXPECT_FLOATS(apply(loaded), 4, 4, 0);
  fr_model_destroy(loaded);

  EXPECT_ERROR(with_code(FR_CODE_IO, fr_model_save(model, "no/such.fer")), "cannot write no/such");
  EXPECT_ERROR(fr_model_save(model, "."), "Is a directory");
  EXPECT_ERROR(with_code(FR_CODE_IO, fr_model_load_file("absent.fer", 0, &loaded)), "cannot open");
  glob_t leftovers;
  EXPECT(glob(".ferrule*", 0, NULL, &leftovers) == GLOB_NOMATCH);
}

// The data is `counting`, and starts `skew` bytes past an aligned address.
static const char *write_safetensors(const char *header, int skew) {
  fr_text file = {0};
  fr_text_format(&file, "%8s%s", "", header);
  fr_text_pad(&file, 8, ' ');
  fr_text_format(&file, "%*s", skew, "");
  uint64_t length = file.size - 8;
  memcpy(file.data, &length, 8);
  fr_text_append(&file, counting, sizeof counting);
  EXPECT_OK(fr_file_replace("w.safetensors", &(fr_bytes){file.data, file.size}, 1));
  fr_text_release(&file);
  return "w.safetensors";
}

#define STORED(name, dtype, shape, range)                                                          \
  "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" range "]}"
#define SCALE STORED("scale", "F32", "3", "0,12")

static void safetensors_are_bound(fr_model *model, int skew) {
  const char *path = write_safetensors(
      "{\"__metadata__\":{\"format\":\"pt\"}," SCALE
      "," STORED("shift", "F32", "3", "12,24") "," STORED("other", "F8_E4M3", "0", "24,24") "}",
      skew);
  EXPECT_OK(fr_model_bind_safetensors(model, path));
  EXPECT_FLOATS(apply(model), 10, 13, 16);

  fr_safetensors *file;
  fr_tensor shift;
  EXPECT_OK(fr_safetensors_open(path, &file));
  EXPECT(fr_safetensors_count(file) == 3 && !fr_safetensors_name(file, 3));
  EXPECT_TEXT(fr_safetensors_name(file, 1), "shift");
  EXPECT_ERROR(fr_safetensors_read(file, 2, &shift), "tensor 'other': Ferrule has no dtype F8");
  EXPECT_OK(fr_safetensors_read(file, 1, &shift));
  fr_safetensors_close(file);
  EXPECT((uintptr_t)shift.data % sizeof(float) == 0);
  EXPECT_FLOATS(shift, 4, 5, 6);
}

static void bad_safetensors_bind_nothing(fr_model *model) {
  static const char *const cases[][2] = {
      {"{" SCALE "," STORED("shift", "F32", "1,3", "12,24") "}", "weight 'shift': expected"},
      {"{" SCALE "," STORED("shift", "F16", "3", "12,18") "}", "got float16[3]"},
      {"{" STORED("shift", "F32", "3", "16,28") "}", "truncated"},
      {"{" STORED("shift", "F32", "3", "0,8") "}", "it has 8 bytes, but its shape needs 12"},
      {"{" STORED("shift", "F32", "-3", "0,12") "}", "invalid"},
      {"{" STORED("shift", "F32", "3", "12") "}", "invalid"},
      {"{" STORED("shift", "F32", "4294967296,4294967296", "0,0") "}", "too large"},
      {"{" STORED("net.shift", "F32", "3", "0,12") "}", "like 'net.shift', not 'scale'"},
      {"{}", "no tensors"},
      {"{" SCALE, "bad JSON"},
      {"[]", "w.safetensors: not a safetensors file"},
  };
  EXPECT_OK(bind(model, "scale", floats(ones)));
  for (size_t i = 0; i < FR_COUNT(cases); i++)
    EXPECT_ERROR(fr_model_bind_safetensors(model, write_safetensors(cases[i][0], 0)), cases[i][1]);
  write_file("pointer", "version https://git-lfs.github.com/spec/v1", 42);
  EXPECT_ERROR(fr_model_bind_safetensors(model, "pointer"), "git lfs pull");
  EXPECT_FLOATS(apply(model), 10, 12, 14);
}

int main(void) {
  enter_temporary_folder();
  fr_model *model;
  EXPECT_OK(load_sample(sample_weighted(), &model));
  mistakes_name_the_weight(model);
  init_runs_once_for_each_change(model);
  memory_is_borrowed(model);
  saving_embeds_the_weights(model);
  safetensors_are_bound(model, 0);
  safetensors_are_bound(model, 3);
  bad_safetensors_bind_nothing(model);
  fr_model_destroy(model);
  return 0;
}
