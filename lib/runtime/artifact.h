// What a .fer file describes. docs/runtime.md gives the format.
//
// The FR_API functions here are exported for libferrule alone and are not part of the public API.
#ifndef FERRULE_RUNTIME_ARTIFACT_H
#define FERRULE_RUNTIME_ARTIFACT_H

#include "ferrule/runtime.h"

// A place in the user's source, and what to say when something fails there.
typedef struct fr_artifact_site {
  const char *file; // NULL or "" if unknown
  int64_t line, column;
  fr_code code;
  // {0} to {3} stand for a failure's values, {0u} to {3u} for the same read as unsigned, and {{
  // for a brace. NULL or "" for a site that is only a location.
  const char *message;
} fr_artifact_site;

typedef struct fr_artifact_entry {
  fr_signature signature;
  const char *symbol; // an fr_abi_entry in the host code
  int64_t site;       // where the function was defined, or -1
} fr_artifact_entry;

typedef struct fr_artifact_kernel {
  const char *name;
  int64_t site;
  const int64_t *parameter_sizes; // 4, 8 or FR_ABI_TENSOR_MAP_BYTES each
  size_t parameter_count;
  // Then the runtime adds a last parameter: a device pointer to an fr_failure that starts zeroed.
  // The first thread to fail swaps its site + 1 into the first field, and writes the values.
  bool can_fail;
  int64_t device; // the GPU that it is launched on
} fr_artifact_kernel;

typedef struct fr_artifact_gpu {
  const char *target; // "sm_86" or "gfx942"; NULL if there is no GPU code
  const void *image;  // PTX or a code object. In a file, a NUL follows it.
  size_t image_size;
  const fr_artifact_kernel *kernels;
  size_t kernel_count;
} fr_artifact_gpu;

typedef struct fr_artifact {
  const char *architecture;    // "x86_64" or "aarch64"
  const char *const *features; // LLVM's names, without a sign: "avx2"
  size_t feature_count;
  const void *host_code; // an ELF shared object that imports nothing
  size_t host_code_size;
  const char *init_symbol; // NULL if there is none
  const fr_artifact_entry *entries;
  size_t entry_count;
  const fr_tensor_spec *weights; // every dimension is a constant
  size_t weight_count;
  const int64_t *state_sizes;   // in bytes
  const int64_t *state_devices; // as in abi.h; NULL if all state is on the host
  size_t state_count;
  const fr_artifact_site *sites;
  size_t site_count;
  const char *width_report; // may be NULL
  fr_artifact_gpu gpu;
  // NULL, or the same entry points and weights compiled for another GPU target. Loading picks the
  // one that suits the devices best.
  const struct fr_artifact *alternative;
} fr_artifact;

// The bytes of a .fer file without weights; fr_model_save adds those. The caller frees *bytes
// with free().
FR_API fr_status fr_artifact_encode(const fr_artifact *artifact, void **bytes, size_t *size);

// The features of `architecture` that a runtime can test for, by index; NULL past the last. They
// include all that LLVM uses without being asked, so an artifact lists those of them that its
// target has. Loading refuses any other name.
FR_API const char *fr_artifact_testable_feature(const char *architecture, size_t index);

#endif
