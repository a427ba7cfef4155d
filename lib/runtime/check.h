// Checks what a caller passes against a signature.
#ifndef FERRULE_RUNTIME_CHECK_H
#define FERRULE_RUNTIME_CHECK_H

#include "ferrule/runtime.h"
#include "lib/runtime/format/allocations.h"

// A call's operands are its arguments, then the outputs that the caller may have supplied.
typedef struct fr_operands {
  const fr_signature *signature;
  const fr_tensor *arguments;
  const fr_tensor *outputs; // may be NULL
} fr_operands;

static inline size_t fr_operand_count(const fr_operands *operands) {
  const fr_signature *signature = operands->signature;
  return signature->argument_count + (operands->outputs ? signature->result_count : 0);
}

// NULL for an output that was not supplied.
static inline const fr_tensor *fr_operand(const fr_operands *operands, size_t index) {
  size_t arguments = operands->signature->argument_count;
  if (index < arguments)
    return &operands->arguments[index];
  const fr_tensor *output = operands->outputs ? &operands->outputs[index - arguments] : NULL;
  return output && output->dtype != FR_DTYPE_NONE ? output : NULL;
}

static inline bool fr_operand_is_written(const fr_operands *operands, size_t index) {
  const fr_signature *signature = operands->signature;
  return index >= signature->argument_count || signature->arguments[index].is_mutable;
}

// What can be worked out from a signature once, at load.
typedef struct fr_call_rules {
  struct fr_equal_sizes *equal_sizes;
  size_t equal_size_count;
  bool has_mutable_arguments;
  int32_t first_gpu; // that an argument or result is on, or -1
} fr_call_rules;

fr_status fr_call_rules_derive(fr_allocations *owner, const fr_signature *signature,
                               fr_call_rules *out);

// The tensor is valid, and has the spec's device, dtype, rank and constant sizes.
fr_status fr_check_against_spec(const fr_tensor *tensor, const fr_tensor_spec *spec);
// Every operand matches its spec, equal symbols have equal sizes, and what is written is writable.
fr_status fr_check_operands(const fr_operands *operands, const fr_call_rules *rules);

// Takes `status` and returns it with the operand's position and name in front.
fr_status fr_blame_operand(const fr_signature *signature, size_t index, fr_status status);
// "argument 0 ('x')" or "output 1", cut short if the name is very long.
typedef struct fr_operand_name {
  char text[256];
} fr_operand_name;
fr_operand_name fr_name_operand(const fr_signature *signature, size_t index);

#endif
