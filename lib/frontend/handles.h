// Exported for the Python package alone, and not part of the public API.
#ifndef FERRULE_FRONTEND_HANDLES_H
#define FERRULE_FRONTEND_HANDLES_H

#include "ferrule/graph.h"

// Makes a new graph's handles count from 1, so that equal calls give equal handles in any process.
// It is then for the caller to keep the values of different graphs apart.
FR_API void fr_graph_unmark_handles(fr_graph *graph);

#endif
