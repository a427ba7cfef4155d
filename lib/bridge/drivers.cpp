#include "lib/bridge/drivers.h"
#include "lib/bridge/bridge.hpp"
#include "lib/bridge/passes.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/PrettyStackTrace.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/ToolOutputFile.h>
#include <mlir/Support/FileUtilities.h>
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

LogicalResult complain(const Twine &message) {
  llvm::errs() << message << "\n";
  return failure();
}

// What MlirOptMain does with file names, and the screening.
LogicalResult runOnFile(StringRef from, StringRef to, DialectRegistry &registry,
                        const MlirOptMainConfig &config, fr_bridge_screen *screen) {
  if (from == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::errs() << "(reading standard input; end it with Ctrl-D)\n";
  std::string error;
  const std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(from, &error);
  if (!input)
    return complain(error);
  const std::string name = input->getBufferIdentifier().str();
  size_t skipped = 0;
  if (fr_status status =
          screen(input->getBufferStart(), input->getBufferSize(), name.c_str(), &skipped)) {
    error = fr_status_message(status);
    fr_status_destroy(status);
    return complain(error);
  }
  const std::unique_ptr<llvm::ToolOutputFile> output = openOutputFile(to, &error);
  if (!output)
    return complain(error);
  auto text = llvm::MemoryBuffer::getMemBuffer(input->getBuffer().drop_front(skipped), name);
  if (failed(MlirOptMain(output->os(), std::move(text), registry, config)))
    return failure();
  output->keep();
  return success();
}

} // namespace

int fr_bridge_run_opt(int argc, char **argv, fr_bridge_screen *screen) {
  hideOptionsOfLLVM();
  fr_bridge_register_upstream_passes();
  DialectRegistry registry;
  addAllDialects(registry);
  llvm::setBugReportMsg("This is a bug in Ferrule or in a pass that it ran. ferrule-reduce makes "
                        "a small test of it.\n");
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "Runs passes on MLIR text or bytecode.\n", registry);
  const MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  const llvm::InitLLVM crashReports(argc, argv);
  return asMainReturnCode(runOnFile(input, output, registry, config, screen));
}

int fr_bridge_run_language_server(int argc, char **argv) {
  hideOptionsOfLLVM();
  DialectRegistry registry;
  addAllDialects(registry);
  return asMainReturnCode(MlirLspServerMain(argc, argv, registry));
}

const char *fr_bridge_mlir_version(void) { return LLVM_VERSION_STRING; }
