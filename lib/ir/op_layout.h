// What the strings in an op's row say, read once when its dialect is registered.
#ifndef FERRULE_IR_OP_LAYOUT_H
#define FERRULE_IR_OP_LAYOUT_H

#include "lib/bridge/dialect.h"

// The operands, results, regions or successors of an op. The last name stands for all past the
// others.
typedef struct fr_slots {
  const char **names;
  size_t name_count;
  size_t min, max; // SIZE_MAX for any number
} fr_slots;

// One of the kinds that a row can give an attribute.
typedef struct fr_attr_kind {
  const char *name;
  const char *description; // completes "must be ..."
  bool (*holds)(MlirAttribute attr);
  // The value, in the default syntax. Both NULL: the attribute's name stands alone.
  bool (*parse)(fr_parser *parser, MlirAttribute *out);
  void (*print)(fr_printer *printer, MlirAttribute attr);
} fr_attr_kind;

// NULL if there is none.
const fr_attr_kind *fr_attr_kind_named(const char *name);

typedef struct fr_attr_slot {
  const char *name;
  const fr_attr_kind *kind;
  bool optional;
} fr_attr_slot;

typedef struct fr_op_layout {
  fr_bridge_op row; // first, so that the bridge's pointer leads back here
  fr_slots operands, results, regions, successors;
  const fr_attr_slot *attributes; // row.attribute_count of them
  const struct fr_syntax *syntax; // NULL unless the row has a syntax string
} fr_op_layout;

static inline const fr_op_layout *fr_layout_of(const fr_bridge_op *row) {
  return (const fr_op_layout *)row;
}

static inline const char *fr_slot_name(const fr_slots *slots, size_t index) {
  return slots->names[index < slots->name_count ? index : slots->name_count - 1];
}

// Whether slot `index` may stand for none, or for several.
static inline bool fr_slot_varies(const fr_slots *slots, size_t index) {
  return index >= slots->min;
}

// Appends a row to a registered dialect, with the checks of fr_register_dialect.
fr_status fr_extend_dialect(const char *dialect, const fr_op_def *op);

// Each gives NULL, or what is wrong. `attributes` is a dictionary.
const char *fr_check_op_inputs(const fr_op_layout *layout, size_t operands,
                               MlirAttribute attributes);
// For a row with `infer`: checks the inputs, and stores layout->results.min types.
const char *fr_infer_results(const fr_op_layout *layout, fr_values operands,
                             MlirAttribute attributes, MlirType *results);

bool fr_verify_structure(const fr_bridge_op *row, MlirOperation op);
bool fr_parse_default_op(const fr_bridge_op *row, fr_parser *parser);
void fr_print_default_op(const fr_bridge_op *row, fr_printer *printer, MlirOperation op);
// `(%x: type) {...}`, without the parentheses if there are no arguments.
bool fr_parse_region_with_arguments(fr_parser *parser);
void fr_print_region_with_arguments(fr_printer *printer, MlirOperation op, size_t index);
// Whether MLIR's parser would take a following `: type` as part of this value of that kind.
bool fr_swallows_type(const fr_attr_kind *kind, MlirAttribute attr);
// `<a, b>`, for types and attributes.
extern const fr_param_def fr_default_parameter_syntax;

// Whether the text is a letter or an underscore, then any number of those and digits.
bool fr_is_identifier(const char *text);

#endif
