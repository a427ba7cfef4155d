// Reporting errors at the user's line.
#ifndef FERRULE_DIAGNOSTICS_H
#define FERRULE_DIAGNOSTICS_H

#include "ferrule/status.h"

#include <mlir-c/IR.h>

FR_BEGIN_DECLS

// Emits "dialect.op: message" at the op's location. Returns false, for `return fr_op_error(...)`.
FR_API bool fr_op_error(MlirOperation op, const char *format, ...) FR_PRINTF(2, 3);
FR_API bool fr_error_at(MlirLocation loc, const char *format, ...) FR_PRINTF(2, 3);
FR_API void fr_remark_at(MlirLocation loc, const char *format, ...) FR_PRINTF(2, 3);

// Text for messages. It is interned, so it lives as long as the context.
FR_API const char *fr_type_text(MlirType type);
FR_API const char *fr_attr_text(MlirAttribute attr);
FR_API const char *fr_format(MlirContext context, const char *format, ...) FR_PRINTF(2, 3);

typedef struct fr_source_line {
  const char *file; // NULL if the location names none; lives as long as the context
  unsigned line;
  unsigned column;
} fr_source_line;

// The innermost file position in `loc`, looking through names, call sites and fusions.
FR_API fr_source_line fr_source_line_of(MlirLocation loc);

// Collects a context's errors, in place of printing them, until it is ended.
typedef struct fr_capture fr_capture;
FR_API fr_capture *fr_capture_begin(MlirContext context);
// Frees `capture`. FR_OK if there was no error; else "file:line:column: message" for each.
FR_API fr_status fr_capture_end(fr_capture *capture, fr_code code);

FR_END_DECLS
#endif
