// Turning a plan into a host function and its kernels.
#ifndef FERRULE_PASSES_FUSION_EMIT_H
#define FERRULE_PASSES_FUSION_EMIT_H

#include "dialects/kernel/kernel.h"
#include "lib/ir/size_terms.h"
#include "lib/passes/fusion/plan.h"

// Where the host code of one region goes.
typedef struct fr_host {
  fr_plan *plan;
  const fr_region *region;
  const struct fr_host *outer;
  bool is_in_loop;
  MlirSymbolTable symbols;
  size_t *kernel_count; // in the module
  fr_builder module;    // for kernels
  fr_builder prologue;  // for sizes and checks: before the launches that follow a symbol's birth
  fr_builder body;
  fr_map sizes;       // from a size or an atom, as an attribute, to its value
  MlirValue *outputs; // for each of the function's results that is not a mutable argument's
} fr_host;

// emit_sizes.c
// Floor division, minimum or maximum of two emitted operands.
MlirValue fr_emit_atom(fr_builder *b, fr_atom atom, MlirValue x, MlirValue y);
MlirValue fr_host_size(fr_host *host, fr_size size);
bool fr_is_symbol_defined(const fr_host *host, const char *name);
void fr_define_symbol(fr_host *host, const char *name, MlirValue value);
void fr_define_step(fr_host *host, fr_size step, MlirValue value);

// A kernel under construction. It gains a parameter for each host value that it asks for.
typedef struct fr_kernel_writer {
  fr_host *host;
  fr_group *group;
  MlirOperation op;
  fr_builder top;        // before the kernel's loop
  fr_builder *loops;     // where the group's loops go
  fr_variable step;      // of the scan that the kernel runs, if it has a value
  MlirValue destination; // the group's
  FR_ARRAY(MlirValue) arguments;
  fr_map parameters;
} fr_kernel_writer;

// emit_kernel.c
// The destination is the first parameter.
fr_kernel_writer fr_begin_kernel(fr_host *host, const char *name, MlirValue destination);
void fr_launch_kernel(const fr_kernel_writer *w);
MlirValue fr_kernel_parameter(fr_kernel_writer *w, MlirValue on_host);
// Emits the kernel and its launch. `destination` is a flat buffer.
void fr_emit_group(fr_host *host, fr_group *group, MlirValue destination);
// Emits the loop of a reduction or a product, and gives the element its value.
void fr_emit_reduction(fr_kernel_writer *w, fr_builder row, fr_element *element);
// Emits only its loops, as part of a larger kernel.
void fr_emit_group_in(fr_kernel_writer *w, fr_builder *b, fr_group *group, MlirValue destination);
void fr_emit_copy(fr_host *host, MlirValue to, MlirValue from, fr_size count);

// emit_elements.c
MlirValue fr_emit_index(fr_kernel_writer *w, fr_scope *scope, fr_size index);
MlirValue fr_emit_offset(fr_kernel_writer *w, fr_scope *scope, fr_size offset);
// Checks, once, the index that a gather or scatter reads.
MlirValue fr_emit_variable(fr_kernel_writer *w, fr_variable *variable);
// In the dtype's compute type.
MlirValue fr_emit_element(fr_kernel_writer *w, fr_element *element);
MlirValue fr_emit_load(fr_builder *b, MlirValue buffer, MlirValue offset, MlirValue mask);
void fr_emit_store(fr_builder *b, MlirValue value, MlirValue buffer, MlirValue offset);
MlirValue fr_widen_to_i64(fr_builder *b, MlirValue value, fr_dtype dtype);

// calls.c
void fr_emit_call(fr_host *host, const fr_tensor_plan *call);

// emit_control.c
bool fr_emit_control(fr_host *host, const fr_control *control);

// emit_sort.c
void fr_emit_sort(fr_host *host, const fr_tensor_plan *sort, MlirValue destination);

// emit_host.c
MlirValue fr_allocate_flat(fr_host *host, const fr_shape *shape);
// The host of `region`, whose code goes to the end of `body`.
fr_host fr_enter_region(const fr_host *outer, const fr_region *region, fr_builder body);
// Its checks, its tensors, and the copies of its results. Afterwards it can compute no size.
bool fr_emit_region(fr_host *host);
// In place of that, for a region whose work a kernel does.
void fr_emit_only_checks(fr_host *host);
// Puts the host function in place of the plan's function.
bool fr_emit_host_function(fr_plan *plan, MlirSymbolTable symbols, size_t *kernel_count);

#endif
