#include "lib/runtime/check.h"

#include "lib/runtime/driver.h"
#include "lib/runtime/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct position {
  size_t operand;
  int32_t axis;
} position;

// A later use of a symbol, and the argument that first has it.
struct fr_equal_sizes {
  position first, later;
};

static const fr_tensor_spec *spec_of(const fr_signature *signature, size_t operand) {
  return operand < signature->argument_count
             ? &signature->arguments[operand]
             : &signature->results[operand - signature->argument_count];
}

fr_operand_name fr_name_operand(const fr_signature *signature, size_t index) {
  bool is_argument = index < signature->argument_count;
  const char *given = spec_of(signature, index)->name;
  fr_operand_name name;
  (void)snprintf(name.text, sizeof name.text, "%s %zu%s%.200s%s",
                 is_argument ? "argument" : "output",
                 is_argument ? index : index - signature->argument_count, *given ? " ('" : "",
                 given, *given ? "')" : "");
  return name;
}

fr_status fr_blame_operand(const fr_signature *signature, size_t index, fr_status status) {
  return fr_status_prefix(status, "%s", fr_name_operand(signature, index).text);
}

static bool find_symbol(const fr_signature *signature, const char *symbol, position *at) {
  for (at->operand = 0; at->operand < signature->argument_count; at->operand++) {
    const fr_tensor_spec *spec = &signature->arguments[at->operand];
    for (at->axis = 0; at->axis < spec->rank; at->axis++)
      if (spec->dimensions[at->axis].kind == FR_DIMENSION_SYMBOL &&
          strcmp(spec->dimensions[at->axis].text, symbol) == 0)
        return true;
  }
  return false;
}

fr_status fr_call_rules_derive(fr_allocations *owner, const fr_signature *signature,
                               fr_call_rules *out) {
  size_t operands = signature->argument_count + signature->result_count;
  size_t dimensions = 0;
  for (size_t i = 0; i < operands; i++)
    dimensions += (size_t)spec_of(signature, i)->rank;
  *out = (fr_call_rules){.equal_sizes =
                             fr_allocations_add(owner, dimensions, sizeof(struct fr_equal_sizes)),
                         .first_gpu = -1};
  if (!out->equal_sizes)
    return fr_status_out_of_memory();
  for (size_t i = 0; i < operands; i++) {
    const fr_tensor_spec *spec = spec_of(signature, i);
    out->has_mutable_arguments |= spec->is_mutable;
    if (out->first_gpu < 0 && spec->device.kind == FR_DEVICE_GPU)
      out->first_gpu = spec->device.index;
    for (int32_t axis = 0; axis < spec->rank; axis++) {
      position first;
      if (spec->dimensions[axis].kind == FR_DIMENSION_SYMBOL &&
          find_symbol(signature, spec->dimensions[axis].text, &first) &&
          (first.operand != i || first.axis != axis))
        out->equal_sizes[out->equal_size_count++] = (struct fr_equal_sizes){first, {i, axis}};
    }
  }
  return FR_OK;
}

// `axis` is the one whose size is wrong, if the dtype and the rank are right.
__attribute__((cold)) static fr_status wrong_type(const fr_tensor *tensor,
                                                  const fr_tensor_spec *spec, int32_t axis) {
  fr_text text = {0};
  fr_text_format(&text, "expected ");
  fr_text_spec_type(&text, spec);
  fr_text_format(&text, ", got ");
  fr_text_tensor_type(&text, tensor);
  if (tensor->dtype != spec->dtype) {
    fr_text_format(&text, ": the dtype differs");
    return fr_text_into_status(&text, FR_CODE_DTYPE);
  }
  if (tensor->rank != spec->rank)
    fr_text_format(&text, ": the rank is %d, not %d", tensor->rank, spec->rank);
  else
    fr_text_format(&text, ": axis %d has size %" PRId64 ", not %" PRId64, axis, tensor->sizes[axis],
                   spec->dimensions[axis].size);
  return fr_text_into_status(&text, FR_CODE_SHAPE);
}

fr_status fr_check_against_spec(const fr_tensor *tensor, const fr_tensor_spec *spec) {
  FR_TRY(fr_tensor_check(tensor));
  if (!fr_same_device(tensor->device, spec->device))
    return fr_status_create(FR_CODE_DEVICE,
                            "it is on device %s, but must be on %s; move it with .to(device), or "
                            "in C with fr_tensor_copy",
                            fr_name_device(tensor->device).text, fr_name_device(spec->device).text);
  if (tensor->dtype != spec->dtype || tensor->rank != spec->rank)
    return wrong_type(tensor, spec, 0);
  for (int32_t axis = 0; axis < spec->rank; axis++)
    if (spec->dimensions[axis].kind == FR_DIMENSION_CONSTANT &&
        spec->dimensions[axis].size != tensor->sizes[axis])
      return wrong_type(tensor, spec, axis);
  return FR_OK;
}

static fr_status check_equal_sizes(const fr_operands *operands, position first, position later) {
  const fr_tensor *tensor = fr_operand(operands, later.operand);
  const fr_tensor *source = fr_operand(operands, first.operand);
  if (!tensor || !source || tensor->sizes[later.axis] == source->sizes[first.axis])
    return FR_OK;
  int64_t size = source->sizes[first.axis];
  const fr_signature *signature = operands->signature;
  return fr_status_create(
      FR_CODE_SHAPE, "size '%s' is %" PRId64 " in axis %d of %s, but %" PRId64 " in axis %d of %s",
      signature->arguments[first.operand].dimensions[first.axis].text, size, first.axis,
      fr_name_operand(signature, first.operand).text, tensor->sizes[later.axis], later.axis,
      fr_name_operand(signature, later.operand).text);
}

fr_status fr_check_operands(const fr_operands *operands, const fr_call_rules *rules) {
  for (size_t i = 0; i < fr_operand_count(operands); i++) {
    const fr_tensor *tensor = fr_operand(operands, i);
    if (!tensor)
      continue;
    fr_status status = fr_check_against_spec(tensor, spec_of(operands->signature, i));
    if (!status && fr_operand_is_written(operands, i))
      status = fr_tensor_check_writable(tensor);
    if (status)
      return fr_blame_operand(operands->signature, i, status);
  }
  for (size_t i = 0; i < rules->equal_size_count; i++)
    FR_TRY(check_equal_sizes(operands, rules->equal_sizes[i].first, rules->equal_sizes[i].later));
  return FR_OK;
}
