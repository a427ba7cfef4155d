// A thread's temporary memory, which one call after another reuses, whatever the model.
#ifndef FERRULE_RUNTIME_WORKSPACE_H
#define FERRULE_RUNTIME_WORKSPACE_H

#include "ferrule/runtime.h"

typedef struct fr_workspace fr_workspace;

// The calling thread's workspace, or a new one if an outer call is using that.
fr_status fr_workspace_enter(fr_workspace **out);
// Ends the life of all that was allocated.
void fr_workspace_leave(fr_workspace *workspace);

// Both are aligned to FR_ABI_ALIGNMENT and uninitialised.
fr_status fr_workspace_allocate(fr_workspace *workspace, size_t bytes, void **out);
// Valid until the next request for scratch.
fr_status fr_workspace_scratch(fr_workspace *workspace, size_t bytes, void **out);

// Returns the calling thread's memory to the system, if there is much of it.
void fr_workspace_trim(void);

#endif
