// Custom syntax for ops, types and attributes.
//
// fr_parse_* functions emit an error and return false when the text does not match.
// fr_accept_* functions consume a token only if it is there, and never emit one.
#ifndef FERRULE_SYNTAX_H
#define FERRULE_SYNTAX_H

#include "ferrule/builder.h"

FR_BEGIN_DECLS

typedef struct fr_parser fr_parser;
typedef struct fr_printer fr_printer;

FR_API MlirContext fr_parser_context(fr_parser *parser);
// Emits an error at the current token and returns false.
FR_API bool fr_parser_error(fr_parser *parser, const char *format, ...) FR_PRINTF(2, 3);

// `token` is a keyword or one of ( ) [ ] { } < > , : = -> + - * / ? | ...
FR_API bool fr_accept(fr_parser *parser, const char *token);
FR_API bool fr_parse(fr_parser *parser, const char *token);
// Text that these give is NUL-terminated and lives as long as the context.
FR_API bool fr_accept_identifier(fr_parser *parser, const char **out);
FR_API bool fr_accept_string(fr_parser *parser, const char **out);
FR_API bool fr_parse_symbol_name(fr_parser *parser, const char **out); // @name
// Takes a leading minus too. A number past 64 bits is an error that fails the whole parse.
FR_API bool fr_accept_int(fr_parser *parser, int64_t *out);
FR_API bool fr_parse_int(fr_parser *parser, int64_t *out);
// With a decimal point, or as its bits in hexadecimal.
FR_API bool fr_parse_float(fr_parser *parser, double *out);
FR_API bool fr_parse_type(fr_parser *parser, MlirType *out);
FR_API bool fr_parse_attribute(fr_parser *parser, MlirAttribute *out);
// "2x?x" as in a tensor type, with mlirShapedTypeGetDynamicSize() for "?".
FR_API bool fr_parse_dimensions(fr_parser *parser, int64_t sizes[FR_MAX_RANK], size_t *rank);

// Types and attributes only.
FR_API void fr_parser_add_parameter(fr_parser *parser, MlirAttribute parameter);

// Ops only. An operand is parsed first and resolved later, once its type is known; the handle is
// valid until the op's `parse` returns. The op's operands are in the order of their resolution.
typedef size_t fr_use;
FR_API bool fr_accept_use(fr_parser *parser, fr_use *out); // %name
FR_API bool fr_parse_use(fr_parser *parser, fr_use *out);
FR_API bool fr_resolve_use(fr_parser *parser, fr_use use, MlirType type);
// Parses `%name` and declares it as the next argument of the next region that is parsed.
FR_API bool fr_parse_region_argument(fr_parser *parser, MlirType type);
// The same for `%name: type`.
FR_API bool fr_parse_typed_region_argument(fr_parser *parser);
// Adds the op's next region; it has a block even if the braces are empty.
FR_API bool fr_parse_region(fr_parser *parser);
// Parses `^name` and adds it as the op's next successor.
FR_API bool fr_parse_successor(fr_parser *parser);
FR_API void fr_parser_add_result(fr_parser *parser, MlirType type);
FR_API void fr_parser_add_attribute(fr_parser *parser, const char *name, MlirAttribute value);
// Optional `{name = value}`, or `attributes {name = value}` where a region could follow.
FR_API bool fr_parse_other_attributes(fr_parser *parser, bool with_keyword);

FR_API void fr_print(fr_printer *printer, const char *format, ...) FR_PRINTF(2, 3);
FR_API void fr_print_string(fr_printer *printer, const char *text); // quoted and escaped
FR_API void fr_print_symbol_name(fr_printer *printer, const char *name);
FR_API void fr_print_float(fr_printer *printer, double value); // reads back exactly
FR_API void fr_print_type(fr_printer *printer, MlirType type);
FR_API void fr_print_attribute(fr_printer *printer, MlirAttribute attr);

// Ops only.
FR_API void fr_print_value(fr_printer *printer, MlirValue value);
FR_API void fr_print_successor(fr_printer *printer, MlirBlock block);
// `%name: type`, with its location when those are printed.
FR_API void fr_print_region_argument(fr_printer *printer, MlirValue argument);
// Leaves out the entry block's label and arguments.
FR_API void fr_print_region(fr_printer *printer, MlirRegion region);
// The attributes that the op's row does not declare, after a space.
FR_API void fr_print_other_attributes(fr_printer *printer, MlirOperation op, bool with_keyword);

FR_END_DECLS
#endif
