// Fails each allocation of the runtime in turn. The linker sends its calls of malloc here.
#include "lib/runtime/file.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

#include <errno.h>

static long until_failure = -1;

static bool fails_now(void) {
  bool is_next = until_failure == 0;
  until_failure -= until_failure >= 0;
  if (!is_next)
    return false;
  errno = ENOMEM;
  return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__wrap_malloc(size_t size) { return fails_now() ? NULL : __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) {
  return fails_now() ? NULL : __real_calloc(count, size);
}
void *__wrap_realloc(void *old, size_t size) {
  return fails_now() ? NULL : __real_realloc(old, size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)

static const float counting[] = {1, 2, 3, 4, 5, 6};
static fr_model *layer;

static fr_status call_layer(fr_model *model) {
  fr_tensor x = vector_of(FR_FLOAT32, counting, WEIGHT_SIZE), y;
  FR_TRY(fr_model_call(model, 0, &x, 1, &y, 1, NULL));
  EXPECT_FLOATS(y, 6, 10, 14);
  return FR_OK;
}

static fr_status bind_call_and_save(void) {
  fr_tensor scale = vector_of(FR_FLOAT32, counting, WEIGHT_SIZE), shift = scale;
  shift.data = (void *)(counting + 1);
  FR_TRY(fr_model_bind_weight(layer, "scale", &scale));
  FR_TRY(fr_model_bind_weight(layer, "shift", &shift));
  FR_TRY(call_layer(layer));
  return fr_model_save(layer, "layer.fer");
}

static fr_status load_and_call(void) {
  fr_model *model;
  FR_TRY(fr_model_load_file("layer.fer", 0, &model));
  fr_status status = call_layer(model);
  fr_model_destroy(model);
  return status;
}

static fr_status bind_shards_and_call(void) {
  FR_TRY(fr_model_bind_safetensors(layer, "."));
  return call_layer(layer);
}

static void write_shards(void) {
  static const char index[] = "{\"weight_map\":{\"scale\":\"shard\"}}";
  static const char header[] =
      "{\"scale\":{\"dtype\":\"F32\",\"shape\":[3],\"data_offsets\":[0,12]}}";
  uint64_t length = strlen(header);
  fr_bytes pieces[] = {{(char *)&length, sizeof length}, {header, length}, {(char *)counting, 12}};
  EXPECT_OK(fr_file_replace("shard", pieces, FR_COUNT(pieces)));
  write_file("model.safetensors.index.json", index, strlen(index));
}

static void fail_each_allocation(fr_status (*work)(void)) {
  for (long place = 0;; place++) {
    until_failure = place;
    fr_status status = work();
    bool was_reached = until_failure < 0;
    until_failure = -1;
    if (status)
      EXPECT_ERROR(with_code(FR_CODE_MEMORY, status), "memory");
    EXPECT_OK(work());
    if (!was_reached) {
      EXPECT(place > 3);
      return;
    }
  }
}

int main(void) {
  enter_temporary_folder();
  write_shards();
  EXPECT_OK(load_sample(sample_weighted(), &layer));
  fail_each_allocation(bind_call_and_save);
  fail_each_allocation(load_and_call);
  fail_each_allocation(bind_shards_and_call);
  fr_model_destroy(layer);
  return 0;
}
