// The inside of a model.
#ifndef FERRULE_RUNTIME_MODEL_H
#define FERRULE_RUNTIME_MODEL_H

#include "lib/runtime/artifact.h"
#include "lib/runtime/check.h"
#include "lib/runtime/cpu/library.h"
#include "lib/runtime/format/allocations.h"
#include "lib/runtime/gpu/program.h"

// Direct memory (see fr_tensor_is_direct). `data` is NULL while the weight is unbound.
typedef struct fr_binding {
  void *data;
  fr_buffer *buffer;
} fr_binding;

typedef struct fr_entry_point {
  fr_abi_entry function;
  fr_call_rules rules;
} fr_entry_point;

struct fr_model {
  // Constant once loaded.
  fr_allocations memory;
  fr_bytes program; // as in the file, so that saving keeps what this release does not understand
  size_t manifest_size;
  fr_artifact artifact; // the alternative that was chosen
  fr_gpu_program gpu;
  fr_library *library;
  fr_abi_entry init; // may be NULL
  fr_entry_point *entry_points;
  const fr_tensor_spec **weights_by_name; // sorted

  // Guarded by the lock in snapshot.c.
  fr_binding *bindings;
  struct fr_snapshot *prepared; // of the current bindings, or NULL
};

// Makes room for the bindings of a model that is being loaded.
fr_status fr_model_list_weights(fr_model *model);
// Binds all the weights that the file has, or none.
fr_status fr_model_bind_stored(fr_model *model, const fr_safetensors *file);

#endif
