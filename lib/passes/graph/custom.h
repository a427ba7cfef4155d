// A graph.custom, and the function that it calls.
#ifndef FERRULE_PASSES_GRAPH_CUSTOM_H
#define FERRULE_PASSES_GRAPH_CUSTOM_H

#include "dialects/kernel/declarations.h"
#include "lib/passes/graph/passes.h"

// What a parameter of the callee holds before the call and after it. Either may be null.
typedef struct fr_custom_parameter {
  MlirValue operand, result;
} fr_custom_parameter;

typedef struct fr_custom_call {
  MlirOperation op, callee;
  size_t count;
  fr_custom_parameter *parameters;
  fr_shape *shapes;
  fr_size_demands open; // what its sizes must satisfy at run time
} fr_custom_call;

// custom.c
// Gives NULL, or why `op` cannot call `callee`.
const char *fr_read_custom_call(fr_arena *arena, MlirOperation op, MlirOperation callee,
                                fr_custom_call *out);
// The function or kernel of the module that the `callee` of `op` names; null if there is none.
MlirOperation fr_find_callee(MlirOperation op);
void fr_check_demands(fr_builder *b, const fr_size_demands *demands);

// raise.c
// Replaces the call by graph ops if its callee runs only elementwise loops. Says whether it did.
bool fr_raise_custom_call(fr_arena *arena, const fr_custom_call *call);

#endif
