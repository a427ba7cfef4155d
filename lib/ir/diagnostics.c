// Emitting and collecting errors.
#include "ferrule/diagnostics.h"
#include "ferrule/builder.h"
#include "lib/bridge/dialect.h"
#include "lib/ir/arena.h"

#include <mlir-c/Diagnostics.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Once it is not empty, `chars` ends with a NUL that its count leaves out.
typedef struct text {
  fr_arena arena;
  FR_ARRAY(char) chars;
} text;

static char *extend(text *out, size_t length) {
  size_t start = out->chars.count;
  fr_array_reserve(&out->arena, (void *)&out->chars.items, &out->chars.capacity, start + length + 1,
                   1);
  out->chars.count += length;
  out->chars.items[out->chars.count] = '\0';
  return out->chars.items + start;
}

static void append(MlirStringRef part, void *out) {
  if (part.length)
    memcpy(extend(out, part.length), part.data, part.length);
}

// Releases `from`.
static const char *intern(MlirContext context, text *from) {
  MlirStringRef chars = {from->chars.items, from->chars.count};
  const char *kept = fr_string_of_attr(mlirStringAttrGet(context, chars));
  fr_arena_release(&from->arena);
  return kept;
}

FR_PRINTF(2, 0)
static const char *format_list(MlirContext context, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  text out = {0};
  int length = vsnprintf(NULL, 0, format, arguments);
  if (length > 0)
    vsnprintf(extend(&out, (size_t)length), (size_t)length + 1, format, again);
  va_end(again);
  return intern(context, &out);
}

// Declares `message`, in a function whose last named parameter is `format`.
#define FORMAT_MESSAGE(context)                                                                    \
  va_list arguments;                                                                               \
  va_start(arguments, format);                                                                     \
  const char *message = format_list(context, format, arguments);                                   \
  va_end(arguments)

const char *fr_format(MlirContext context, const char *format, ...) {
  FORMAT_MESSAGE(context);
  return message;
}

bool fr_op_error(MlirOperation op, const char *format, ...) {
  FORMAT_MESSAGE(mlirOperationGetContext(op));
  return fr_error_at(mlirOperationGetLocation(op), "%s: %s", fr_op_name(op), message);
}

bool fr_error_at(MlirLocation loc, const char *format, ...) {
  FORMAT_MESSAGE(mlirLocationGetContext(loc));
  mlirEmitError(loc, message);
  return false;
}

void fr_remark_at(MlirLocation loc, const char *format, ...) {
  FORMAT_MESSAGE(mlirLocationGetContext(loc));
  fr_bridge_emit_remark(loc, message);
}

const char *fr_type_text(MlirType type) {
  if (!type.ptr)
    return "no type";
  text out = {0};
  mlirTypePrint(type, append, &out);
  return intern(mlirTypeGetContext(type), &out);
}

const char *fr_attr_text(MlirAttribute attr) {
  if (!attr.ptr)
    return "no attribute";
  text out = {0};
  mlirAttributePrint(attr, append, &out);
  return intern(mlirAttributeGetContext(attr), &out);
}

static fr_source_line first_line_of_fusion(MlirLocation loc) {
  fr_arena scratch = {0};
  size_t count = mlirLocationFusedGetNumLocations(loc);
  MlirLocation *parts = FR_NEW(&scratch, MlirLocation, count);
  mlirLocationFusedGetLocations(loc, parts);
  fr_source_line line = {0};
  for (size_t i = 0; i < count && !line.file; i++)
    line = fr_source_line_of(parts[i]);
  fr_arena_release(&scratch);
  return line;
}

fr_source_line fr_source_line_of(MlirLocation loc) {
  if (mlirLocationIsAFileLineColRange(loc)) {
    MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(loc));
    return (fr_source_line){file.length ? file.data : "",
                            (unsigned)mlirLocationFileLineColRangeGetStartLine(loc),
                            (unsigned)mlirLocationFileLineColRangeGetStartColumn(loc)};
  }
  if (mlirLocationIsAName(loc))
    return fr_source_line_of(mlirLocationNameGetChildLoc(loc));
  if (mlirLocationIsACallSite(loc)) {
    fr_source_line callee = fr_source_line_of(mlirLocationCallSiteGetCallee(loc));
    return callee.file ? callee : fr_source_line_of(mlirLocationCallSiteGetCaller(loc));
  }
  return mlirLocationIsAFused(loc) ? first_line_of_fusion(loc) : (fr_source_line){0};
}

struct fr_capture {
  text errors; // its arena holds the capture too
  MlirContext context;
  MlirDiagnosticHandlerID handler;
  size_t count;
};

static MlirLogicalResult collect(MlirDiagnostic diagnostic, void *data) {
  if (mlirDiagnosticGetSeverity(diagnostic) != MlirDiagnosticError)
    return mlirLogicalResultFailure();
  fr_capture *capture = data;
  text *errors = &capture->errors;
  if (capture->count++)
    append(fr_str("\n"), errors);
  fr_source_line at = fr_source_line_of(mlirDiagnosticGetLocation(diagnostic));
  if (at.file)
    append(fr_str(fr_arena_format(&errors->arena, "%s:%u:%u: ", at.file, at.line, at.column)),
           errors);
  mlirDiagnosticPrint(diagnostic, append, errors);
  return mlirLogicalResultSuccess();
}

fr_capture *fr_capture_begin(MlirContext context) {
  fr_arena arena = {0};
  fr_capture *capture = FR_NEW(&arena, fr_capture, 1);
  capture->errors.arena = arena;
  capture->context = context;
  capture->handler = mlirContextAttachDiagnosticHandler(context, collect, capture, NULL);
  return capture;
}

fr_status fr_capture_end(fr_capture *capture, fr_code code) {
  mlirContextDetachDiagnosticHandler(capture->context, capture->handler);
  const char *message = capture->errors.chars.count ? capture->errors.chars.items : "";
  fr_status status = capture->count ? fr_status_create(code, "%s", message) : FR_OK;
  fr_arena arena = capture->errors.arena;
  fr_arena_release(&arena);
  return status;
}
