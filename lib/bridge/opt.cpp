// MLIR's opt driver, with the dialects and passes that were registered from C.
#include "lib/bridge/bridge.hpp"
#include "lib/bridge/passes.hpp"

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/PrettyStackTrace.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

using namespace mlir;
using namespace ferrule;

namespace {

template <typename Entries> void describe(raw_ostream &out, StringRef title, const Entries &all) {
  constexpr unsigned summaryColumn = 36;
  auto line = [&](const Twine &name, StringRef summary) -> raw_ostream & {
    return out << llvm::left_justify(name.str(), summaryColumn) << " " << summary;
  };
  if (!all.empty())
    out << title << ":\n";
  for (const auto &[flag, def] : all) {
    line("  --" + flag, def->summary) << "\n";
    for (const fr_option_def *option = def->options; option && option->name; option++)
      line(Twine("      ") + option->name + "=" + StringRef(option->fallback), option->summary)
          << "\n";
  }
  if (!all.empty())
    out << "\n";
}

} // namespace

int fr_opt_main(int argc, char **argv) {
  const RegisteredPasses &ours = registeredPasses();
  DialectRegistry registry;
  addAllDialects(registry);

  std::string overview;
  llvm::raw_string_ostream out(overview);
  out << "Runs passes on MLIR text or bytecode.\n\n";
  describe(out, "Ferrule's pipelines", ours.pipelines);
  describe(out, "Ferrule's passes", ours.passes);

  StringRef tool = llvm::sys::path::filename(argv[0]);
  llvm::cl::SetVersionPrinter([tool](raw_ostream &version) {
    version << tool << " (Ferrule " FERRULE_VERSION ", MLIR " LLVM_VERSION_STRING ")\n";
  });
  llvm::setBugReportMsg("This is a bug in Ferrule or in a pass that it ran. To report it, run "
                        "again with --mlir-pass-pipeline-crash-reproducer=FILE.\n");
  auto [input, output] = registerAndParseCLIOptions(argc, argv, overview, registry);
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
