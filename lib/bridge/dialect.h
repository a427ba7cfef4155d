// What lib/ir hands to the bridge to make a dialect out of checked tables.
#ifndef FERRULE_BRIDGE_DIALECT_H
#define FERRULE_BRIDGE_DIALECT_H

#include "ferrule/dialect.h"

FR_BEGIN_DECLS

// Its address is the op's identity in every context.
typedef struct fr_bridge_op {
  const fr_op_def *def;
  const char *full_name;
  const char *const *attribute_names;
  size_t attribute_count;
  // Runs before anything else looks at the op.
  bool (*verify_structure)(const struct fr_bridge_op *row, MlirOperation op);
  // For a row without syntax of its own.
  bool (*default_parse)(const struct fr_bridge_op *row, fr_parser *parser);
  void (*default_print)(const struct fr_bridge_op *row, fr_printer *printer, MlirOperation op);
} fr_bridge_op;

typedef struct fr_bridge_dialect {
  const fr_dialect_def *def;
  const fr_bridge_op *const *ops;
  size_t op_count;
  // For types and attributes without syntax of their own.
  const fr_param_def *default_syntax;
} fr_bridge_dialect;

// On success `dialect` is borrowed for the life of the process.
fr_status fr_bridge_add_dialect(const fr_bridge_dialect *dialect);

// Whether `attr` belongs to a dialect that was defined in C.
bool fr_bridge_owns_attr(MlirAttribute attr);
void fr_bridge_emit_remark(MlirLocation loc, const char *text);

FR_END_DECLS
#endif
