#ifndef FERRULE_RUNTIME_CPU_FEATURES_H
#define FERRULE_RUNTIME_CPU_FEATURES_H

#include "lib/runtime/artifact.h"

// Fails, naming what is missing, unless this machine can run the artifact's host code.
fr_status fr_check_host_features(const fr_artifact *artifact);

#endif
