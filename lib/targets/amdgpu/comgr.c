// ROCm's code object manager, loaded at run time: the build needs no ROCm.
#include "lib/targets/amdgpu/amdgpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// Data, sets of data and the settings of actions are all passed like this.
typedef struct handle {
  uint64_t value;
} handle;

enum { RELOCATABLE = 7, EXECUTABLE = 8 };

// Each returns 0 on success.
#define COMGR_SYMBOLS(X)                                                                           \
  X(create_data, int, handle *)                                                                    \
  X(release_data, handle)                                                                          \
  X(set_data, handle, size_t, const char *)                                                        \
  X(set_data_name, handle, const char *)                                                           \
  X(get_data, handle, size_t *, char *)                                                            \
  X(create_data_set, handle *)                                                                     \
  X(destroy_data_set, handle)                                                                      \
  X(data_set_add, handle, handle)                                                                  \
  X(action_data_get_data, handle, int, size_t, handle *)                                           \
  X(create_action_info, handle *)                                                                  \
  X(destroy_action_info, handle)                                                                   \
  X(action_info_set_isa_name, handle, const char *)                                                \
  X(do_action, int, handle, handle, handle)

#define FIELD(name, ...) int (*name)(__VA_ARGS__);
static struct {
  COMGR_SYMBOLS(FIELD)
  int link_action; // 0 if there is no comgr that serves
} comgr;

// Not every comgr may be called from two threads, and a child must not inherit half of a link.
static pthread_mutex_t linking = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&linking); }
static void unlock(void) { pthread_mutex_unlock(&linking); }

// HIP loads a comgr too, and one is enough for a process.
static void *open_library(void) {
  const char *rocm = secure_getenv("ROCM_PATH");
  char folder[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%s/lib/", rocm && *rocm ? rocm : "/opt/rocm");
  const struct {
    const char *folder;
    int flags;
  } places[] = {{"", RTLD_NOLOAD}, {folder, 0}, {"", 0}};
  for (size_t i = 0; i < FR_COUNT(places); i++) {
    for (int version = 3; version >= 2; version--) {
      char path[PATH_MAX + 32];
      (void)snprintf(path, sizeof path, "%slibamd_comgr.so.%d", places[i].folder, version);
      void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | places[i].flags);
      if (library)
        return library;
    }
  }
  return NULL;
}

static void load(void) {
  pthread_atfork(lock, unlock, unlock);
  void *library = open_library();
  if (!library)
    return;
  void (*get_version)(size_t *, size_t *) = dlsym(library, "amd_comgr_get_version");
  bool is_complete = get_version != NULL;
#define BIND(name, ...)                                                                            \
  comgr.name = dlsym(library, "amd_comgr_" #name);                                                 \
  is_complete &= comgr.name != NULL;
  COMGR_SYMBOLS(BIND)
  size_t major = 0, minor = 0;
  if (is_complete)
    get_version(&major, &minor);
  // Version 3 renumbered the actions, and a later one may again.
  comgr.link_action = major == 2 ? 9 : major == 3 ? 7 : 0;
}

static bool read_data(handle data, void **bytes, size_t *size) {
  char *copy = comgr.get_data(data, size, NULL) ? NULL : malloc(*size);
  if (copy && !comgr.get_data(data, size, copy)) {
    *bytes = copy;
    return true;
  }
  free(copy);
  return false;
}

static bool link_for(const char *isa, const void *object, size_t object_size, void **bytes,
                     size_t *size) {
  handle action = {0}, input = {0}, inputs = {0}, output = {0}, outputs = {0};
  bool is_linked =
      !comgr.create_action_info(&action) && !comgr.action_info_set_isa_name(action, isa) &&
      !comgr.create_data(RELOCATABLE, &input) && !comgr.set_data(input, object_size, object) &&
      !comgr.set_data_name(input, "kernels.o") && !comgr.create_data_set(&inputs) &&
      !comgr.data_set_add(inputs, input) && !comgr.create_data_set(&outputs) &&
      !comgr.do_action(comgr.link_action, action, inputs, outputs) &&
      !comgr.action_data_get_data(outputs, EXECUTABLE, 0, &output) &&
      read_data(output, bytes, size);
  // These refuse a handle that is still zero.
  comgr.release_data(output);
  comgr.destroy_data_set(outputs);
  comgr.destroy_data_set(inputs);
  comgr.release_data(input);
  comgr.destroy_action_info(action);
  return is_linked;
}

bool fr_comgr_link(const fr_gpu *gpu, const void *object, size_t object_size, void **bytes,
                   size_t *size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!comgr.link_action)
    return false;
  char isa[64];
  (void)snprintf(isa, sizeof isa, "%s--%s", gpu->triple, gpu->chip);
  lock();
  bool is_linked = link_for(isa, object, object_size, bytes, size);
  unlock();
  return is_linked;
}
