#include "lib/bridge/source.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/Parser/Parser.h>

MlirModule fr_parse_source(MlirContext context, MlirStringRef source, const char *file,
                           bool verify) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), file), {});
  const mlir::ParserConfig config(unwrap(context), verify);
  return wrap(mlir::parseSourceFile<mlir::ModuleOp>(sources, config).release());
}
