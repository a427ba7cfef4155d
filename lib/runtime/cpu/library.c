// The loader remembers libraries by path, and answers a path that it has seen with the earlier
// library. So no path is used twice here. Keeping each descriptor open would also do that, but a
// process may load more models than it may have descriptors.
#include "lib/runtime/cpu/library.h"

#include "lib/runtime/file.h"
#include "lib/runtime/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static fr_status cannot_load(const char *reason) {
  return fr_status_create(FR_CODE_IO, "cannot load the model's code: %s", reason);
}

// Closes `descriptor`, which is negative if the file could not be made.
static fr_status write_and_load(int descriptor, const fr_text *path, fr_bytes code,
                                fr_library **out) {
  if (descriptor < 0)
    return cannot_load(strerror(errno));
  fr_status status = FR_OK;
  if (path->failed || !fr_file_write_all(descriptor, &code, 1)) {
    status = cannot_load(strerror(errno));
  } else {
    *out = dlopen(path->data, RTLD_NOW | RTLD_LOCAL);
    if (!*out)
      status = cannot_load(dlerror());
  }
  close(descriptor);
  return status;
}

static fr_status load_from_memory_file(fr_bytes code, uint64_t serial, fr_library **out) {
  // To a debugger that opens the path, "self" would be the debugger.
  char process[32] = "";
  if (readlink("/proc/self", process, sizeof process - 1) < 0)
    return cannot_load("/proc is not mounted");
  int descriptor = memfd_create("ferrule-model", MFD_CLOEXEC);
  // The serial number is spelled in binary, in path components that lead nowhere.
  fr_text path = {0};
  fr_text_format(&path, "/proc/%s/fd/", process);
  for (; serial; serial >>= 1)
    fr_text_format(&path, serial & 1 ? "./" : "/");
  fr_text_format(&path, "%d", descriptor);
  fr_status status = write_and_load(descriptor, &path, code, out);
  fr_text_release(&path);
  return status;
}

static fr_status load_from_temporary_file(fr_bytes code, uint64_t serial, fr_library **out) {
  fr_text path = {0};
  fr_text_format(&path, "%s/ferrule-%" PRIu64 "-XXXXXX", fr_temporary_folder(), serial);
  int descriptor = path.failed ? -1 : mkostemp(path.data, O_CLOEXEC);
  fr_status status = write_and_load(descriptor, &path, code, out);
  if (descriptor >= 0)
    unlink(path.data);
  fr_text_release(&path);
  return status;
}

fr_status fr_library_open(fr_bytes shared_object, fr_library **out) {
  static _Atomic uint64_t loads;
  uint64_t serial = ++loads;
  *out = NULL;
  if (shared_object.size < 4 || memcmp(shared_object.data, "\177ELF", 4) != 0)
    return fr_status_create(FR_CODE_FORMAT, "the model's code is not an ELF file");
  fr_status status = load_from_memory_file(shared_object, serial, out);
  if (!status)
    return FR_OK;
  // Some systems have no /proc, or do not let memory files be executed.
  fr_status_destroy(status);
  return load_from_temporary_file(shared_object, serial, out);
}

fr_status fr_library_find(fr_library *library, const char *symbol, fr_abi_entry *out) {
  *out = (fr_abi_entry)dlsym(library, symbol);
  if (!*out)
    return fr_status_create(FR_CODE_FORMAT, "the model's code has no symbol '%s'", symbol);
  return FR_OK;
}

void fr_library_close(fr_library *library) {
  if (library)
    dlclose(library);
}
