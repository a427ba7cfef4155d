// Everything that Ferrule registers.
#include "ferrule/compiler.h"
#include "ferrule/pass.h"

#include <pthread.h>

#define LIST(type, name) extern const type *const name[] __attribute__((weak))
extern const fr_dialect_def fr_graph_dialect __attribute__((weak));
extern const fr_pass_def fr_expand_math __attribute__((weak));
extern const fr_pass_def fr_expand_half_floats __attribute__((weak));
LIST(fr_pass_def, fr_graph_passes);
LIST(fr_pipeline_def, fr_graph_pipelines);

static fr_status register_all(void) {
  if (&fr_graph_dialect)
    FR_TRY(fr_register_dialect(&fr_graph_dialect));
  if (&fr_expand_math)
    FR_TRY(fr_register_pass(&fr_expand_math));
  if (&fr_expand_half_floats)
    FR_TRY(fr_register_pass(&fr_expand_half_floats));
  for (size_t i = 0; fr_graph_passes && fr_graph_passes[i]; i++)
    FR_TRY(fr_register_pass(fr_graph_passes[i]));
  for (size_t i = 0; fr_graph_pipelines && fr_graph_pipelines[i]; i++)
    FR_TRY(fr_register_pipeline(fr_graph_pipelines[i]));
  return FR_OK;
}

static fr_status outcome;
static void initialize_once(void) { outcome = register_all(); }

fr_status fr_initialize(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_once);
  return outcome ? fr_status_create(fr_status_code(outcome), "%s", fr_status_message(outcome))
                 : FR_OK;
}
