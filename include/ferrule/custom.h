// Hand-written kernels inside a graph. Part of libferrule.
#ifndef FERRULE_CUSTOM_H
#define FERRULE_CUSTOM_H

#include "ferrule/graph.h"

FR_BEGIN_DECLS

// Calls the one public function of a module of the kernel dialect, given as text or bytecode.
//
// The function takes buffers and returns nothing. A parameter marked kernel.read_only takes the
// next of `operands`, and one marked kernel.result has the next of `result_types`. Any other takes
// an operand, and its new value is a result too. `out` has room for a value for each parameter
// that is not read-only. A weak operand takes its parameter's dtype.
FR_API fr_status fr_graph_custom(fr_graph *graph, const char *module, size_t module_size,
                                 const fr_value *operands, size_t operand_count,
                                 const fr_tensor_type *result_types, size_t result_type_count,
                                 fr_value *out, size_t out_count);

FR_END_DECLS
#endif
