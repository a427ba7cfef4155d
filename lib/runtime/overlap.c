#include "lib/runtime/overlap.h"

#include "lib/runtime/driver.h"
#include "lib/runtime/tensor.h"

#include <stdlib.h>

enum { MAX_TERMS = (2 * FR_MAX_RANK) + 2, SEARCH_STEPS = 1 << 18 };

// Stands for stride * i, for any i from 0 to `last`.
typedef struct term {
  int64_t stride, last;
} term;

// Sorted by falling stride.
typedef struct term_sum {
  term terms[MAX_TERMS];
  int count;
} term_sum;

static void insert_term(term_sum *sum, term added) {
  int at = sum->count++;
  for (; at > 0 && sum->terms[at - 1].stride < added.stride; at--)
    sum->terms[at] = sum->terms[at - 1];
  sum->terms[at] = added;
}

// The offsets of a tensor's bytes, counted from either end of its extent.
static void insert_tensor(term_sum *sum, const fr_tensor *tensor) {
  int64_t strides[FR_MAX_RANK];
  fr_tensor_strides(tensor, strides);
  for (int32_t i = 0; i < tensor->rank; i++)
    if (tensor->sizes[i] > 1)
      insert_term(sum, (term){llabs(strides[i]), tensor->sizes[i] - 1});
  insert_term(sum, (term){1, (int64_t)fr_dtype_size(tensor->dtype) - 1});
}

// Joins each term with a finer one that steps through its gaps, and drops those that add nothing.
static void simplify(term_sum *sum) {
  term_sum joined = {.count = 0};
  term finer = {1, 0};
  for (int i = sum->count - 1; i >= 0; i--) {
    term next = sum->terms[i];
    if (next.stride % finer.stride == 0 && next.stride / finer.stride <= finer.last + 1) {
      finer.last += next.last * (next.stride / finer.stride);
    } else {
      insert_term(&joined, finer);
      finer = next;
    }
  }
  insert_term(&joined, finer);
  *sum = joined;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

// Whether the terms from `first` on can add up to `target`; true once the steps run out.
static bool can_reach(const term_sum *sum, int first, int64_t target, int *steps) {
  if (first == sum->count)
    return target == 0;
  term head = sum->terms[first];
  int64_t rest = 0;
  int64_t divisor = head.stride;
  for (int i = first + 1; i < sum->count; i++) {
    rest += sum->terms[i].stride * sum->terms[i].last;
    if (sum->terms[i].last)
      divisor = greatest_common_divisor(divisor, sum->terms[i].stride);
  }
  if (target % divisor)
    return false;
  int64_t i = target / head.stride < head.last ? target / head.stride : head.last;
  for (; i >= 0 && target - (i * head.stride) <= rest; i--)
    if (--*steps < 0 || can_reach(sum, first + 1, target - (i * head.stride), steps))
      return true;
  return false;
}

fr_extent fr_tensor_extent(const fr_tensor *tensor) {
  uintptr_t start = (uintptr_t)tensor->data;
  size_t bytes = fr_tensor_bytes(tensor);
  if (bytes == 0)
    return (fr_extent){0, 0};
  if (!tensor->strided)
    return (fr_extent){start, start + bytes};
  fr_extent extent = {start, start + fr_dtype_size(tensor->dtype)};
  for (int32_t i = 0; i < tensor->rank; i++) {
    int64_t reach = (tensor->sizes[i] - 1) * tensor->strides[i];
    *(reach < 0 ? &extent.begin : &extent.end) += (uintptr_t)reach;
  }
  return extent;
}

// A byte is shared if an offset up from a's first byte meets one down from b's last.
bool fr_tensors_overlap(const fr_tensor *a, const fr_tensor *b) {
  fr_extent a_extent = fr_tensor_extent(a);
  fr_extent b_extent = fr_tensor_extent(b);
  if (!fr_extents_meet(a_extent, b_extent) || !fr_same_device(a->device, b->device))
    return false;
  term_sum sum = {.count = 0};
  insert_tensor(&sum, a);
  insert_tensor(&sum, b);
  simplify(&sum);
  int steps = SEARCH_STEPS;
  return can_reach(&sum, 0, (int64_t)(b_extent.end - 1 - a_extent.begin), &steps);
}

bool fr_tensor_overlaps_itself(const fr_tensor *tensor) {
  if (!tensor->strided || fr_tensor_bytes(tensor) == 0)
    return false;
  term_sum sum = {.count = 0};
  insert_tensor(&sum, tensor);
  int64_t reach = 0;
  for (int i = sum.count - 1; i >= 0; i--) {
    if (sum.terms[i].last && sum.terms[i].stride <= reach)
      return true;
    reach += sum.terms[i].stride * sum.terms[i].last;
  }
  return false;
}
