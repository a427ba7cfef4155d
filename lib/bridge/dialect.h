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
  // The successor that receives the operands from `first_forwarded` on; SIZE_MAX if none does.
  size_t forwarded_to, first_forwarded;
  // Runs before anything else looks at the op.
  bool (*verify_structure)(const struct fr_bridge_op *row, MlirOperation op);
  // For a row without `parse` and `print` of its own.
  bool (*parse)(const struct fr_bridge_op *row, fr_parser *parser);
  void (*print)(const struct fr_bridge_op *row, fr_printer *printer, MlirOperation op);
  struct fr_bridge_op *next; // see fr_bridge_next_op
} fr_bridge_op;

typedef struct fr_bridge_dialect {
  const fr_dialect_def *def;
  fr_bridge_op *first_op;
  // For types and attributes without syntax of their own.
  const fr_param_def *default_syntax;
} fr_bridge_dialect;

// On success `dialect` is borrowed for the life of the process.
fr_status fr_bridge_add_dialect(fr_bridge_dialect *dialect);
// NULL if no dialect of that name was defined in C.
fr_bridge_dialect *fr_bridge_find_dialect(const char *name);

// The row after `row`, or the first if that is NULL. Other threads may append to the list.
static inline fr_bridge_op *fr_bridge_next_op(const fr_bridge_dialect *dialect,
                                              const fr_bridge_op *row) {
  return __atomic_load_n(row ? &row->next : &dialect->first_op, __ATOMIC_ACQUIRE);
}
// NULL unless the context has loaded an op of that name that was defined in C.
const fr_bridge_op *fr_bridge_find_op(MlirContext context, const char *name);

// What the op that is being parsed has so far. The operands last until the parser goes on.
fr_values fr_bridge_parsed_operands(fr_parser *parser);
MlirAttribute fr_bridge_parsed_attributes(fr_parser *parser);
// Fails the parse with an error about the op as a whole, as fr_op_error would give.
bool fr_bridge_parsed_op_error(fr_parser *parser, const char *message);

// Whether `attr` belongs to a dialect that was defined in C.
bool fr_bridge_owns_attr(MlirAttribute attr);
void fr_bridge_emit_remark(MlirLocation loc, const char *text);

FR_END_DECLS
#endif
