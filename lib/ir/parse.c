#include "ferrule/dialect.h"
#include "lib/bridge/source.h"
#include "lib/ir/limits.h"

static fr_status parse(MlirContext context, const char *text, size_t size, const char *file,
                       bool verify, MlirModule *out) {
  out->ptr = NULL;
  size_t skipped;
  FR_TRY(fr_screen_text(text, size, file, &skipped));
  fr_capture *capture = fr_capture_begin(context);
  *out = fr_parse_source(context, mlirStringRefCreate(size ? text + skipped : "", size - skipped),
                         file, verify);
  fr_status status = fr_capture_end(capture, FR_CODE_FORMAT);
  if (status && out->ptr) {
    mlirModuleDestroy(*out);
    out->ptr = NULL;
  }
  return status || out->ptr ? status
                            : fr_status_create(FR_CODE_FORMAT, "%s: not an MLIR module", file);
}

fr_status fr_parse_module(MlirContext context, const char *text, size_t size, const char *file,
                          MlirModule *out) {
  return parse(context, text, size, file, true, out);
}

fr_status fr_parse_unverified_module(MlirContext context, const char *text, size_t size,
                                     const char *file, MlirModule *out) {
  return parse(context, text, size, file, false, out);
}

fr_status fr_verify(MlirOperation op) {
  fr_capture *capture = fr_capture_begin(mlirOperationGetContext(op));
  mlirOperationVerify(op);
  return fr_capture_end(capture, FR_CODE_ARGUMENT);
}
