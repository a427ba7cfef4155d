// The comgr named REAL, with the version MAJOR and that version's number for linking.
#include <assert.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

static int link_action(size_t major) { return major == 2 ? 9 : 7; }

void amd_comgr_get_version(size_t *major, size_t *minor) {
  *major = MAJOR;
  *minor = 0;
}

int amd_comgr_do_action(int action, uint64_t settings, uint64_t inputs, uint64_t outputs) {
  assert(action == link_action(MAJOR));
  void *real = dlopen(REAL, RTLD_LAZY);
  void (*get_version)(size_t *, size_t *) = dlsym(real, "amd_comgr_get_version");
  int (*do_action)(int, uint64_t, uint64_t, uint64_t) = dlsym(real, "amd_comgr_do_action");
  size_t major, minor;
  get_version(&major, &minor);
  int status = do_action(link_action(major), settings, inputs, outputs);
  fprintf(stderr, "comgr linked with status %d\n", status);
  return status;
}
