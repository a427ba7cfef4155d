// Which kernels are launched where, and which buffers never change between calls.
#ifndef FERRULE_PASSES_KERNEL_LAUNCHES_H
#define FERRULE_PASSES_KERNEL_LAUNCHES_H

#include "dialects/kernel/kernel.h"
#include "lib/ir/inspect.h"

// A kernel or a function, with the launches or calls of it.
typedef struct fr_callee {
  MlirOperation op;
  fr_op_list sites;
} fr_callee;

typedef struct fr_call_graph {
  MlirOperation module;
  FR_ARRAY(fr_callee *) callees; // in the module's order
  fr_map by_name;
} fr_call_graph;

fr_call_graph fr_find_calls(fr_arena *arena, MlirOperation module);
// NULL unless `op` is a launch or a call.
fr_callee *fr_callee_of(const fr_call_graph *graph, MlirOperation op);
bool fr_launch_writes(const fr_call_graph *graph, MlirOperation launch, size_t operand);
// Whether anything stores to `buffer` or a view of it, launches included.
bool fr_is_written(const fr_call_graph *graph, MlirValue buffer);
// Removes a parameter that the kernel does not use, and its argument in each launch.
void fr_drop_parameter(fr_arena *arena, const fr_callee *kernel, size_t index);
void fr_drop_unused_parameters(fr_arena *arena, const fr_callee *kernel);
// Erases the ops inside `root` that only compute a value which nothing uses.
void fr_erase_dead_ops(fr_arena *arena, MlirOperation root);

typedef struct fr_gpu_use {
  int32_t index;
  MlirOperation op; // the first that names it
} fr_gpu_use;
typedef FR_ARRAY(fr_gpu_use) fr_gpu_uses;

// Each GPU that a kernel.device names.
fr_gpu_uses fr_find_gpus(fr_arena *arena, MlirOperation module);

// Turns each softmax reduction in `root`, or `root` itself, into plain ones.
void fr_expand_softmax_sums(fr_arena *arena, MlirOperation root);
// What to subtract from scores with this peak, which may be -inf.
MlirValue fr_softmax_shift(fr_builder *b, MlirValue peak);
// What to divide the weighted sum by, given the weights' total and a `count` that is 0 without any.
MlirValue fr_softmax_divisor(fr_builder *b, MlirOperation reduce, MlirValue total, MlirValue count);

// A builder before the return of the module's init function, which it adds if there is none.
fr_builder fr_init_builder(MlirOperation module, MlirLocation loc);

// Adds to `invariant` the launches of a host function that depend on weights and constants alone,
// and the allocations that only such launches write.
void fr_find_invariants(fr_arena *arena, const fr_call_graph *graph, MlirOperation function,
                        fr_map *invariant);
// Whether `value` is the same in every call, by those findings.
bool fr_is_invariant(const fr_map *invariant, MlirValue value);

#endif
