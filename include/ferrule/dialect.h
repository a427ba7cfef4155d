// Defining a dialect: each op, type and attribute is one row of a table.
//
// Tables are borrowed for the life of the process. Callbacks may run on several threads at once.
#ifndef FERRULE_DIALECT_H
#define FERRULE_DIALECT_H

#include "ferrule/builder.h"
#include "ferrule/diagnostics.h"
#include "ferrule/syntax.h"

FR_BEGIN_DECLS

typedef enum fr_trait {
  FR_PURE = 1 << 0,           // no effects and cannot fail: may be merged, moved and removed
  FR_MAY_FAIL = 1 << 1,       // no effects, but may fail: merged and removed, never speculated
  FR_READS = 1 << 2,          // reads memory
  FR_WRITES = 1 << 3,         // writes memory
  FR_ALLOCATES = 1 << 4,      // its results are new memory: removed if unused, never merged
  FR_RECURSIVE = 1 << 5,      // has the effects of the ops in its regions
  FR_TERMINATOR = 1 << 6,     // ends a block
  FR_COMMUTATIVE = 1 << 7,    // its operands may be reordered
  FR_CONSTANT = 1 << 8,       // pure; no operands; folds to its `value` attribute
  FR_ISOLATED = 1 << 9,       // its regions use no value from outside
  FR_SYMBOL = 1 << 10,        // named by its `sym_name` attribute
  FR_NO_TERMINATOR = 1 << 11, // each region is one block, which needs no terminator
} fr_trait; // An op with none of the first six has unknown effects, and stays where it is.

// A rewrite for ops named `root`, or for all ops if that is NULL. `apply` matches first, changes
// IR only through `b` and only once it cannot fail, and says whether it did.
typedef struct fr_rule {
  const char *root;
  bool (*apply)(fr_builder *b, MlirOperation op);
} fr_rule;

typedef struct fr_rules {
  const fr_rule *items;
  size_t count;
} fr_rules;
#define FR_RULES(array) {(array), FR_COUNT(array)}

// What an op with one result folds to: an existing value or a constant. Both null: no fold.
typedef struct fr_folded {
  MlirValue value;
  MlirAttribute constant;
} fr_folded;

struct fr_symbols;

typedef struct fr_op_def {
  const char *name; // without the dialect's prefix
  const char *summary;
  const char *description; // further Markdown for the dialect's reference
  // Names, separated by commas. The last may end in "..." (any number) or "?" (optional).
  // Counts are checked before `verify` runs, and so is that each region has a block.
  const char *operands;
  const char *results;
  const char *regions;
  // Likewise, for a terminator. The one written "name(operand)" receives that operand, which must
  // be the last and end in "...", as its block's arguments.
  const char *successors;
  // "name: kind", separated by commas, with "?" after an optional name. The kinds, checked
  // before `verify` runs: int, ints, float, bool, unit, string, keyword, symbol, type, array, any.
  const char *attributes;
  unsigned traits; // a union of fr_trait

  // What follows the op's name, as in "$x, $y (by $n)? : type($x, $y) -> type($result)".
  //   $name          an operand, attribute, region or successor
  //   type($a, $b)   one type for these operands and results; for a lone "..." name, one each
  //   ( ... )?       present only with the optional or "..." name inside
  // Words and punctuation stand for themselves, and spaces are printed as they are written.
  const char *syntax;
  // For what `syntax` cannot say. Both start after the op's name, before any space. With none of
  // the three: `%a, %b name = value, name = value : types -> types`, then regions by name.
  bool (*parse)(fr_parser *parser);
  void (*print)(fr_printer *printer, MlirOperation op);

  // Stores the type of each result and gives NULL, or else what is wrong (fr_format makes such
  // text). `attributes` is a dictionary; it and the operands match the row. With this, `syntax`
  // and fr_emit_inferred need no result types, and the verifier checks those that an op has.
  const char *(*infer)(fr_values operands, MlirAttribute attributes, MlirType *results);
  // Emits an error and returns false. Runs after the ops in its regions were verified.
  bool (*verify)(MlirOperation op);
  // Checks references to symbols, with a cached table: see fr_lookup_symbol.
  bool (*verify_symbols)(MlirOperation op, struct fr_symbols *symbols);
  // `constants` has each operand's constant value, or null.
  fr_folded (*fold)(MlirOperation op, const MlirAttribute *constants);
  // One step towards the canonical form, with the contract of fr_rule.
  bool (*canonicalize)(fr_builder *b, MlirOperation op);
  const void *data; // the dialect's own; see fr_op_def_of
} fr_op_def;

// A type or attribute: a name and a list of attributes as parameters.
typedef struct fr_param_def {
  const char *name; // without the dialect's prefix
  const char *summary;
  // Both handle what follows the name, angle brackets included. Without them: `<a, b>`.
  // `parse` hands over each parameter with fr_parser_add_parameter.
  bool (*parse)(fr_parser *parser);
  void (*print)(fr_printer *printer, const MlirAttribute *parameters, size_t count);
  // NULL if the parameters are valid, else what is wrong (fr_format makes such text).
  const char *(*verify)(MlirContext context, const MlirAttribute *parameters, size_t count);
} fr_param_def;

// Ops come in several tables so that each family can live in its own file.
typedef struct fr_op_table {
  const fr_op_def *items;
  size_t count;
} fr_op_table;
#define FR_OP_TABLE(array) {(array), FR_COUNT(array)}

typedef struct fr_dialect_def {
  const char *name;
  const char *summary;
  const char *depends;                   // dialects to load with it, separated by commas
  const fr_op_table *const *ops;         // ends with NULL
  const fr_param_def *const *types;      // ends with NULL; may be NULL
  const fr_param_def *const *attributes; // likewise
  // Makes the constant that a fold returned. A null op means that it cannot.
  MlirOperation (*materialize_constant)(fr_builder *b, MlirAttribute value, MlirType type);
  bool inlinable; // its ops may be inlined into a caller
  // A sentence for the reference on what a row's `data` says, or NULL. May be NULL.
  const char *(*describe)(const fr_op_def *op);
} fr_dialect_def;

// Makes the dialect known to every context made afterwards; earlier ones can load it by name.
// Reports a mistake in its tables. The dialects that it depends on must be registered first.
FR_API fr_status fr_register_dialect(const fr_dialect_def *dialect);
// The reference of a dialect that was defined in C, as Markdown: its types, attributes and ops, and
// the passes whose flags start with its name. The caller frees *out.
FR_API fr_status fr_dialect_reference(const char *name, char **out);

// A context that knows upstream's dialects and all registered ones. It starts no threads.
// The caller destroys it with mlirContextDestroy.
FR_API MlirContext fr_context_create(void);
// Ops can be built only once their dialect is loaded. `names` are separated by commas.
FR_API fr_status fr_load_dialects(MlirContext context, const char *names);

// Parses and verifies text or bytecode; locations name `file`. The caller destroys *out.
FR_API fr_status fr_parse_module(MlirContext context, const char *text, size_t size,
                                 const char *file, MlirModule *out);
FR_API fr_status fr_parse_unverified_module(MlirContext context, const char *text, size_t size,
                                            const char *file, MlirModule *out);
// Checks `op` and everything inside it.
FR_API fr_status fr_verify(MlirOperation op);

// The row of an op that was defined in C; NULL for any other, and for a null op.
FR_API const fr_op_def *fr_op_def_of(MlirOperation op);
// The op that defines symbol `reference`, as seen from `op`; null if there is none.
FR_API MlirOperation fr_lookup_symbol(struct fr_symbols *symbols, MlirOperation op,
                                      MlirAttribute reference);

// The parameters must be valid. These load the dialect if need be, and give null if the context
// does not know it.
FR_API MlirType fr_type_get(MlirContext context, const fr_param_def *def,
                            const MlirAttribute *parameters, size_t count);
FR_API MlirAttribute fr_attr_get(MlirContext context, const fr_param_def *def,
                                 const MlirAttribute *parameters, size_t count);
// False for null.
FR_API bool fr_type_is(MlirType type, const fr_param_def *def);
FR_API bool fr_attr_is(MlirAttribute attr, const fr_param_def *def);
FR_API size_t fr_type_parameter_count(MlirType type);
FR_API size_t fr_attr_parameter_count(MlirAttribute attr);
FR_API MlirAttribute fr_type_parameter(MlirType type, size_t index);
FR_API MlirAttribute fr_attr_parameter(MlirAttribute attr, size_t index);

FR_END_DECLS
#endif
