// Giving back the memory that compiling has touched, before a large model's weights need theirs.
#include "python/ext/compiler/compiler.h"

#include <link.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The wheel has LLVM inside libferrule.
static bool holds_llvm(const char *path) {
  const char *name = strrchr(path, '/');
  return name &&
         (strstr(name, "/libLLVM") || strstr(name, "/libMLIR") || strstr(name, "/libferrule.so"));
}

// Segments that were never writable are the file's own pages, which come back on their next use.
static int evict_llvm(struct dl_phdr_info *library, size_t Py_UNUSED(size), void *Py_UNUSED(data)) {
  if (!holds_llvm(library->dlpi_name))
    return 0;
  uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
  for (size_t i = 0; i < library->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
    uintptr_t start = library->dlpi_addr + segment->p_vaddr;
    uintptr_t first = (start + page - 1) / page * page;
    uintptr_t end = (start + segment->p_filesz) / page * page;
    if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
      madvise((void *)first, end - first, MADV_DONTNEED);
  }
  return 0;
}

PyObject *shrink(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  malloc_trim(0);
  dl_iterate_phdr(evict_llvm, NULL);
  Py_RETURN_NONE;
}
