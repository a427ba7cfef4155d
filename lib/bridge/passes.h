// The passes and pipelines that were registered from C.
#ifndef FERRULE_BRIDGE_PASSES_H
#define FERRULE_BRIDGE_PASSES_H

#include "ferrule/pass.h"

FR_BEGIN_DECLS

// Registering or running a pass does this too.
void fr_bridge_register_upstream_passes(void);

// In the order of their flags; NULL past the end.
const fr_pass_def *fr_bridge_pass_at(size_t index);
const fr_pipeline_def *fr_bridge_pipeline_at(size_t index);

// Expands the pipelines in `passes`, and gives each pass as text that runs it alone: with all its
// options, and inside its anchor.
fr_status fr_bridge_split_passes(const char *passes, void (*visit)(const char *pass, void *data),
                                 void *data);

// fr_run_passes, which asks `should_stop`, if it is not NULL, before each pass.
fr_status fr_bridge_run_passes(MlirOperation module, const char *passes, bool verify_each,
                               const char **failed_pass, bool (*should_stop)(void *context),
                               void *context);

FR_END_DECLS
#endif
