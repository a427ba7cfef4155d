// Plugins: shared libraries that add dialects, graph ops and passes to every tool and to Python.
// This header includes all that a plugin needs.
#ifndef FERRULE_PLUGIN_H
#define FERRULE_PLUGIN_H

#include "ferrule/conversion.h"
#include "ferrule/graph_ops.h"
#include "ferrule/pass.h"

FR_BEGIN_DECLS

// Changes with every release that plugins built for an earlier one would not work with.
#define FR_PLUGIN_VERSION 1

typedef struct fr_plugin {
  uint32_t version;
  fr_status (*load)(void);
} fr_plugin;

// A plugin has this line once. `load` registers what it adds, after Ferrule's own is registered.
#define FR_PLUGIN(load)                                                                            \
  FR_BEGIN_DECLS extern FR_API const fr_plugin fr_this_plugin;                                     \
  FR_END_DECLS const fr_plugin fr_this_plugin = {FR_PLUGIN_VERSION, load}

// Loads a plugin for the life of the process; loading it again does nothing. A plugin is native
// code: trust it as you would a program. What it registered before it failed stays registered.
// Any thread may call this.
FR_API fr_status fr_load_plugin(const char *path);
// The absolute path of each loaded plugin, in order; NULL past the end. It is never freed.
FR_API const char *fr_plugin_path(size_t index);

FR_END_DECLS
#endif
