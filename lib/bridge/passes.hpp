// The passes and pipelines that were registered from C.
#ifndef FERRULE_BRIDGE_PASSES_HPP
#define FERRULE_BRIDGE_PASSES_HPP

#include "ferrule/pass.h"

#include <llvm/ADT/StringRef.h>

#include <map>

namespace ferrule {

struct RegisteredPasses {
  std::map<llvm::StringRef, const fr_pass_def *> passes;
  std::map<llvm::StringRef, const fr_pipeline_def *> pipelines;
};

// The first call also registers upstream's passes with MLIR.
RegisteredPasses &registeredPasses();

} // namespace ferrule
#endif
