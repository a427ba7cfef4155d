// The graph dialect for passes: building its ops, reading its types, and adding ops to it.
//
// Unlike ferrule/graph.h, nothing here promotes dtypes: the ops are those of the dialect's
// reference.
#ifndef FERRULE_GRAPH_OPS_H
#define FERRULE_GRAPH_OPS_H

#include "ferrule/builder.h"
#include "ferrule/graph.h"

FR_BEGIN_DECLS

// These four emit an error and give null if they fail. They give null for a null operand too, so
// only the last value of a sequence needs a test.

// Builds graph.`name`, which has one result, and infers its type.
FR_API MlirValue fr_graph_emit(fr_builder *b, const char *name, fr_values in, fr_attrs attrs);
// For the ops that take a dtype or sizes from their result, such as cast and reshape.
FR_API MlirValue fr_graph_emit_as(fr_builder *b, const char *name, const fr_tensor_type *result,
                                  fr_values in, fr_attrs attrs);
// A constant of rank 0 with the dtype and the device of `like`. The dtype must hold `value`,
// though a float may round it.
FR_API MlirValue fr_graph_emit_scalar(fr_builder *b, MlirValue like, double value);
// Calls a hand-written kernel, as fr_graph_custom does. `module` is its text, which is added to the
// enclosing module once; so a pass that calls this must run on modules. The function writes one
// parameter, of type `result`.
FR_API MlirValue fr_graph_emit_custom(fr_builder *b, const char *module,
                                      const fr_tensor_type *result, fr_values in);
// Emits an error in the same way, and gives null.
FR_API MlirValue fr_graph_refuse(fr_builder *b, fr_code code, const char *format, ...)
    FR_PRINTF(3, 4);

// False if `value` is null or no tensor that graph ops take. The text lives as long as the context.
FR_API bool fr_graph_read_type(MlirValue value, fr_tensor_type *out);

// An op with one result. It has either `element` or `lower`, which may run on several threads at
// once, and must build the same ops whenever their arguments are alike.
typedef struct fr_graph_op_def {
  const char *name; // without "graph."
  const char *summary;
  const char *operands;   // as for fr_op_def
  const char *attributes; // likewise; only with `lower`
  unsigned accepts;       // the dtypes of the first operand, as a union of fr_dtype_kind; 0 for all

  // An elementwise op: one to three operands of one dtype, which broadcast. Builds an element of
  // the result from one of each, out of arith and math ops that cannot trap.
  MlirValue (*element)(fr_builder *b, const fr_scalar *in);
  unsigned cost; // roughly how many instructions that takes; fusion does not repeat costly ops

  // Any other op: builds the result out of graph ops, with the functions above. The op's type rule
  // and verifier are derived from this. `attributes` is a dictionary.
  MlirValue (*lower)(fr_builder *b, fr_values in, MlirAttribute attributes);
} fr_graph_op_def;

// Adds graph.`name`. `op` is borrowed for the life of the process. Any thread may call this.
FR_API fr_status fr_register_graph_op(const fr_graph_op_def *op);
// The ops that were added, in order; NULL past the end.
FR_API const fr_graph_op_def *fr_added_graph_op(size_t index);

// Applies an added op while building a graph. One with `element` promotes its operands, as
// fr_graph_elementwise does. Attributes belong to fr_graph_context.
FR_API fr_status fr_graph_apply(fr_graph *graph, const char *name, const fr_value *operands,
                                size_t count, fr_attrs attrs, fr_value *out);
// The graph keeps it.
FR_API MlirContext fr_graph_context(const fr_graph *graph);

FR_END_DECLS
#endif
