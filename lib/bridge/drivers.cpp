#include "lib/bridge/drivers.h"
#include "lib/bridge/bridge.hpp"
#include "lib/bridge/passes.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/PrettyStackTrace.h>
#include <mlir/Tools/mlir-lsp-server/MlirLspServerMain.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

using namespace mlir;
using namespace ferrule;

namespace {

// libLLVM brings hundreds of options for its back ends. They still work, and --help-hidden has
// them.
void hideOptionsOfLLVM() {
  for (auto &entry : llvm::cl::getRegisteredOptions())
    if (entry.second->getOptionHiddenFlag() == llvm::cl::NotHidden &&
        !entry.second->ArgStr.starts_with("help"))
      entry.second->setHiddenFlag(llvm::cl::Hidden);
}

} // namespace

int fr_bridge_run_opt(int argc, char **argv) {
  hideOptionsOfLLVM();
  fr_bridge_register_upstream_passes();
  DialectRegistry registry;
  addAllDialects(registry);
  llvm::setBugReportMsg("This is a bug in Ferrule or in a pass that it ran. ferrule-reduce makes "
                        "a small test of it.\n");
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "Runs passes on MLIR text or bytecode.\n", registry);
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}

int fr_bridge_run_language_server(int argc, char **argv) {
  hideOptionsOfLLVM();
  DialectRegistry registry;
  addAllDialects(registry);
  return asMainReturnCode(MlirLspServerMain(argc, argv, registry));
}

const char *fr_bridge_mlir_version(void) { return LLVM_VERSION_STRING; }
