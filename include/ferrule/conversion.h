// Dialect conversion: rewrite until only legal ops remain, changing types on the way.
#ifndef FERRULE_CONVERSION_H
#define FERRULE_CONVERSION_H

#include "ferrule/dialect.h"

FR_BEGIN_DECLS

typedef struct fr_converter fr_converter;

// Like fr_rule. `operands` already have their converted types; those of `op` may not.
typedef struct fr_conversion_rule {
  const char *root;
  bool (*apply)(fr_builder *b, MlirOperation op, fr_values operands, fr_converter *converter);
} fr_conversion_rule;

typedef struct fr_conversion {
  // Dialects ("llvm") and ops ("func.call"), separated by commas. An op's entry overrides its
  // dialect's. Ops that are named nowhere may stay.
  const char *legal;
  const char *illegal;
  const char *legal_if_types_are; // legal once no operand, result or argument needs converting
  const char *legal_if;           // legal where `is_legal` says so
  bool (*is_legal)(MlirOperation op, void *data);

  // The new type, `type` itself if it stays, or null if it cannot be converted. May be NULL.
  MlirType (*convert_type)(MlirType type, void *data);
  // Bridges converted and unconverted code. If it is NULL or gives null, an
  // unrealized_conversion_cast does.
  MlirValue (*materialize)(fr_builder *b, MlirValue value, MlirType type, void *data);
  // Also converts the types that pass through func, scf and cf ops.
  bool convert_control_flow;

  const fr_conversion_rule *rules;
  size_t rule_count;
  void *data;
} fr_conversion;

// Converts everything inside `op`. An illegal op that remains is an error at its location.
FR_API bool fr_apply_conversion(MlirOperation op, const fr_conversion *conversion);

FR_API void *fr_converter_data(fr_converter *converter);
FR_API MlirType fr_convert_type(fr_converter *converter, MlirType type);
// Moves the blocks of `from` to the end of `to`, and converts their argument types.
FR_API bool fr_convert_region(fr_converter *converter, MlirRegion from, MlirRegion to);

FR_END_DECLS
#endif
