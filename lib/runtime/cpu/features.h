#ifndef FERRULE_RUNTIME_CPU_FEATURES_H
#define FERRULE_RUNTIME_CPU_FEATURES_H

#include "lib/runtime/artifact.h"

extern const char fr_host_architecture[];

// `name` is LLVM's. False for one that fr_artifact_testable_feature does not list.
bool fr_host_has_feature(const char *name);
// Fails, naming what is missing, unless this machine can run the artifact's host code.
fr_status fr_check_host_features(const fr_artifact *artifact);

#endif
