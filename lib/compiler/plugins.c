// Loading plugins.
#include "ferrule/compiler.h"
#include "ferrule/plugin.h"
#include "lib/bridge/passes.h"
#include "lib/ir/arena.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A plugin's tables have the layout of the headers that it was built with.
_Static_assert(FR_PLUGIN_VERSION == 1 && sizeof(fr_op_def) == 18 * sizeof(void *) &&
                   sizeof(fr_param_def) == 5 * sizeof(void *) &&
                   sizeof(fr_dialect_def) == 9 * sizeof(void *) &&
                   sizeof(fr_pass_def) == 9 * sizeof(void *) &&
                   sizeof(fr_pipeline_def) == 4 * sizeof(void *) &&
                   sizeof(fr_conversion) == 11 * sizeof(void *) &&
                   sizeof(fr_graph_op_def) == 8 * sizeof(void *) &&
                   sizeof(fr_op_spec) == 7 * sizeof(void *),
               "a change to these needs a new FR_PLUGIN_VERSION");

// Recursive, since a plugin may load those that it builds on.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static fr_arena kept;
static fr_map
    outcomes; // each plugin that was called -> the status that it failed with, else itself
static FR_ARRAY(const char *) paths;

static fr_status explain_unloadable(const char *path) {
  const char *reason = dlerror();
  fr_status status =
      fr_status_create(FR_CODE_FORMAT, "cannot load the plugin %s: %s", path, reason);
  return strstr(reason, "undefined symbol")
             ? fr_status_note(status, "link it with `pkg-config --libs ferrule`, and check that "
                                      "it was built for this release of Ferrule")
             : status;
}

static fr_status check_plugin(const fr_plugin *plugin, const char *path) {
  if (!plugin || !plugin->load)
    return fr_status_create(FR_CODE_FORMAT, "%s is no plugin: it lacks FR_PLUGIN(...)", path);
  if (plugin->version != FR_PLUGIN_VERSION)
    return fr_status_create(FR_CODE_UNSUPPORTED,
                            "%s was built for plugin version %u, but Ferrule " FERRULE_VERSION
                            " has version %d: build it again with this release's headers",
                            path, plugin->version, FR_PLUGIN_VERSION);
  return FR_OK;
}

static bool is_op(MlirContext context, const char *name) {
  fr_status_destroy(
      fr_load_dialects(context, fr_format(context, "%.*s", (int)strcspn(name, "."), name)));
  return mlirContextIsRegisteredOperation(context, fr_str(name));
}

// With a misspelt anchor or root, a pass would silently do nothing.
static fr_status check_names(MlirContext context, const fr_pass_def *pass) {
  fr_status unknown = fr_load_dialects(context, pass->depends);
  if (unknown)
    return fr_status_note(unknown, "--%s depends on it", pass->flag);
  if (pass->anchor && !is_op(context, pass->anchor))
    return fr_status_create(FR_CODE_ARGUMENT, "the anchor of --%s, '%s', is no op", pass->flag,
                            pass->anchor);
  for (size_t i = 0; i < pass->rules.count; i++)
    if (pass->rules.items[i].root && !is_op(context, pass->rules.items[i].root))
      return fr_status_create(FR_CODE_ARGUMENT, "the root of a rule of --%s, '%s', is no op",
                              pass->flag, pass->rules.items[i].root);
  return FR_OK;
}

// Its passes are checked at the end, since it may register them before its dialects.
static fr_status call_plugin(const fr_plugin *plugin) {
  fr_arena arena = {0};
  fr_map earlier = {0};
  const fr_pass_def *pass;
  for (size_t i = 0; (pass = fr_bridge_pass_at(i)); i++)
    fr_map_put(&arena, &earlier, pass, pass);
  fr_status status = plugin->load();
  MlirContext context = fr_context_create();
  for (size_t i = 0; !status && (pass = fr_bridge_pass_at(i)); i++)
    if (!fr_map_get(&earlier, pass))
      status = check_names(context, pass);
  mlirContextDestroy(context);
  fr_arena_release(&arena);
  return status;
}

static fr_status load(const char *path, const char *absolute) {
  void *library = dlopen(absolute, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return explain_unloadable(path);
  const fr_plugin *plugin = dlsym(library, "fr_this_plugin");
  fr_status status = check_plugin(plugin, path);
  if (status) {
    dlclose(library);
    return status;
  }
  if (!fr_map_get(&outcomes, plugin)) {
    fr_map_put(&kept, &outcomes, plugin, plugin);
    status = call_plugin(plugin);
    if (status)
      fr_map_put(&kept, &outcomes, plugin, status);
    else
      FR_PUSH(&kept, paths, fr_arena_format(&kept, "%s", absolute));
  }
  void *outcome = fr_map_get(&outcomes, plugin);
  return outcome == plugin ? FR_OK
                           : fr_status_create(fr_status_code(outcome), "plugin %s: %s", path,
                                              fr_status_message(outcome));
}

fr_status fr_load_plugin(const char *path) {
  FR_TRY(fr_initialize());
  // Given a bare name, dlopen would search the system's folders rather than this one.
  char *absolute = path ? realpath(path, NULL) : NULL;
  if (!absolute)
    return fr_status_create(FR_CODE_IO, "cannot load the plugin '%s': %s", path ? path : "",
                            strerror(path ? errno : ENOENT));
  pthread_mutex_lock(&lock);
  fr_status status = load(path, absolute);
  pthread_mutex_unlock(&lock);
  free(absolute);
  return status;
}

const char *fr_plugin_path(size_t index) {
  pthread_mutex_lock(&lock);
  const char *path = index < paths.count ? paths.items[index] : NULL;
  pthread_mutex_unlock(&lock);
  return path;
}
