// Random views of one block of memory, against answers worked out byte by byte.
#include "lib/runtime/tensor.h"
#include "lib/runtime/overlap.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

enum { MEMORY = 4096, ROUNDS = 5000 };

static char memory[MEMORY];

static fr_tensor random_type(void) {
  static const fr_dtype dtypes[] = {FR_INT8, FR_FLOAT16, FR_FLOAT32, FR_INT64};
  fr_tensor type = {.dtype = dtypes[random_below(4)], .rank = (int32_t)random_below(5)};
  for (int32_t i = 0; i < type.rank; i++)
    type.sizes[i] = random_below(30) ? 1 + random_below(4) : 0;
  return type;
}

static fr_tensor random_view(fr_tensor view) {
  int64_t unit = random_below(4) ? (int64_t)fr_dtype_size(view.dtype) : 1;
  view.data = memory + (MEMORY / 2) + (unit * (random_below(9) - 4));
  view.strided = random_below(4) || fr_tensor_bytes(&view) > MEMORY / 4;
  for (int32_t i = 0; i < view.rank; i++)
    view.strides[i] = unit * (random_below(41) - 20);
  return view;
}

// Where in `memory` byte `index` of a dense copy comes from.
static int64_t locate(const fr_tensor *view, size_t index) {
  int64_t start = (char *)view->data - memory;
  if (!view->strided)
    return start + (int64_t)index;
  int64_t element = (int64_t)fr_dtype_size(view->dtype);
  int64_t offset = (int64_t)index % element;
  int64_t rest = (int64_t)index / element;
  for (int32_t i = FR_MAX_RANK - 1; i >= 0; i--) {
    if (i >= view->rank)
      continue;
    EXPECT(view->sizes[i] > 0);
    offset += rest % view->sizes[i] * view->strides[i];
    rest /= view->sizes[i];
  }
  return start + offset;
}

static void overlap_is_exact(void) {
  int interleaved = 0;
  for (int round = 0; round < ROUNDS; round++) {
    fr_tensor a = random_view(random_type());
    fr_tensor b = random_view(random_type());
    bool used[MEMORY] = {0};
    bool repeats = false;
    bool shares = false;
    for (size_t i = 0; i < fr_tensor_bytes(&a); i++) {
      repeats |= used[locate(&a, i)];
      used[locate(&a, i)] = true;
    }
    for (size_t i = 0; i < fr_tensor_bytes(&b); i++)
      shares |= used[locate(&b, i)];
    EXPECT(fr_tensors_overlap(&a, &b) == shares);
    EXPECT(fr_tensor_overlaps_itself(&a) || !repeats);
    interleaved += !shares && fr_extents_meet(fr_tensor_extent(&a), fr_tensor_extent(&b));
  }
  EXPECT(interleaved > ROUNDS / 20);

  // The halves of a matrix with more rows than the search has steps.
  fr_tensor left = view_of(memory, 1 << 24, 8, 16, 1);
  fr_tensor right = view_of(memory + (8 * sizeof(float)), 1 << 24, 8, 16, 1);
  EXPECT(!fr_tensors_overlap(&left, &right) && !fr_tensor_overlaps_itself(&left));
}

static void expect_copy(const fr_tensor *to, const fr_tensor *from) {
  for (size_t i = 0; i < MEMORY; i++)
    memory[i] = (char)(i + (i / 256));
  char expected[MEMORY];
  memcpy(expected, memory, MEMORY);
  for (size_t i = 0; i < fr_tensor_bytes(from); i++)
    expected[locate(to, i)] = memory[locate(from, i)];
  EXPECT_OK(fr_tensor_copy(to, from));
  EXPECT(memcmp(expected, memory, MEMORY) == 0);
}

static void copies_follow_strides(void) {
  for (int round = 0; round < ROUNDS; round++) {
    fr_tensor type = random_type();
    fr_tensor from = random_view(type);
    fr_tensor to = random_view(type);
    if (!fr_tensor_overlaps_itself(&to))
      expect_copy(&to, &from);
  }
  fr_tensor wide = matrix_of(memory, 7, 70);
  fr_tensor transposed = view_of(memory + (MEMORY / 2), 7, 70, 1, 7);
  expect_copy(&wide, &transposed);
  expect_copy(&transposed, &wide);
  transposed.sizes[0] = 6;
  EXPECT_ERROR(fr_tensor_copy(&wide, &transposed), "copy float32[6, 70] into float32[7, 70]");
}

int main(void) {
  overlap_is_exact();
  copies_follow_strides();
  fr_buffer *buffer;
  EXPECT_ERROR(fr_buffer_create((fr_device_ref){FR_DEVICE_GPU, 1}, 4, &buffer), "gpu:1");
  EXPECT_ERROR(fr_buffer_create((fr_device_ref){0}, SIZE_MAX, &buffer), "out of memory");
  return 0;
}
