#include "lib/bridge/subtarget.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

bool fr_each_cpu_feature(const char *triple, const char *cpu, const char *features,
                         void (*visit)(const char *feature, void *data), void *data) {
  const llvm::Triple parsed(triple);
  std::string error;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(parsed, error);
  if (!target)
    return false;
  // Asking for an unknown CPU by name would print a warning.
  const std::unique_ptr<llvm::MCSubtargetInfo> info(target->createMCSubtargetInfo(parsed, "", ""));
  if (!info->isCPUStringValid(cpu))
    return false;
  info->setDefaultFeatures(cpu, cpu, features);
  for (const llvm::SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
    visit(feature.Key, data);
  return true;
}
