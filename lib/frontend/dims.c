// Sizes as they cross the API: constants or text.
#include "ferrule/compiler.h"
#include "lib/frontend/graph_state.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A context never frees what it has interned, so the shared one is replaced now and then.
enum { USES_OF_A_CONTEXT = 20000 };

fr_status fr_graph_context_create(MlirContext *out) {
  FR_TRY(fr_initialize());
  *out = fr_context_create();
  fr_status status = fr_load_dialects(*out, "graph");
  if (status)
    mlirContextDestroy(*out);
  return status;
}

bool fr_size_from_text(MlirContext context, const char *text, fr_size *out) {
  // The line break ends any comment, so that the text cannot close the brackets itself.
  const char *wrapped = fr_format(context, "#graph.sizes<%s\n>", text);
  fr_capture *capture = fr_capture_begin(context);
  MlirAttribute sizes = mlirAttributeParseGet(context, fr_str(wrapped));
  fr_status_destroy(fr_capture_end(capture, FR_CODE_ARGUMENT));
  if (!fr_attr_is(sizes, &fr_sizes_def) || fr_sizes_count(sizes) != 1 ||
      fr_sizes_device(sizes).kind != FR_DEVICE_CPU)
    return false;
  *out = fr_sizes_at(sizes, 0);
  return true;
}

fr_dim fr_dim_of(MlirContext context, fr_size size) {
  return fr_size_is_constant(size) ? (fr_dim){.value = size.constant}
                                   : (fr_dim){.text = fr_size_text(context, size)};
}

static fr_status write_size(MlirContext context, const char *text, bool is_name, char **out) {
  fr_size size;
  if (is_name)
    size = fr_size_symbol(context, text);
  else if (!fr_size_from_text(context, text, &size))
    return fr_status_create(FR_CODE_ARGUMENT, FR_NOT_A_SIZE, text);
  *out = strdup(fr_size_text(context, size));
  return *out ? FR_OK : fr_status_create(FR_CODE_MEMORY, "out of memory for a size's text");
}

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;
static void lock_shared(void) { pthread_mutex_lock(&shared_lock); }
static void unlock_shared(void) { pthread_mutex_unlock(&shared_lock); }
static void survive_fork(void) { pthread_atfork(lock_shared, unlock_shared, unlock_shared); }

static fr_status write_in_shared_context(const char *text, bool is_name, char **out) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static MlirContext shared;
  static size_t uses;
  *out = NULL;
  if (!text || !*text)
    return fr_status_create(FR_CODE_ARGUMENT, "a size or a symbol's name must not be empty");

  pthread_once(&once, survive_fork);
  lock_shared();
  fr_status status = uses ? FR_OK : fr_graph_context_create(&shared);
  if (!status) {
    status = write_size(shared, text, is_name, out);
    uses = (uses + 1) % USES_OF_A_CONTEXT;
    if (!uses)
      mlirContextDestroy(shared);
  }
  unlock_shared();
  return status;
}

fr_status fr_dim_canonicalize(const char *text, char **out) {
  return write_in_shared_context(text, false, out);
}

fr_status fr_dim_quote(const char *name, char **out) {
  return write_in_shared_context(name, true, out);
}
