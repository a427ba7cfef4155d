#include "lib/runtime/workspace.h"

#include "lib/runtime/abi.h"
#include "lib/runtime/buffer.h"
#include "lib/runtime/cpu/pool.h"
#include "lib/runtime/driver.h"
#include "lib/runtime/text.h"

#include <pthread.h>
#include <stdlib.h>

static const size_t smallest_block = (size_t)64 << 10;
static const size_t always_kept = (size_t)32 << 20;
static const size_t never_kept = (size_t)1 << 30;
// Between those two, memory goes once this many calls in a row have used under a quarter of it.
enum { PATIENCE = 256 };

typedef struct block {
  struct block *next;
  fr_buffer *memory;
} block;

// A call fills the blocks in order. A block that is too small for the request that reaches it is
// replaced, so a repeated call allocates nothing.
struct fr_workspace {
  block *first;
  block **unused; // the link to the first block that this call has not reached
  char *free;
  size_t free_bytes;
  size_t used, capacity;
  int small_calls;
  fr_buffer *scratch;
};

// Holds the thread's workspace while no call is using it.
static pthread_key_t idle_workspace;
static bool has_key;

static void release_blocks(fr_workspace *workspace) {
  while (workspace->first) {
    block *first = workspace->first;
    workspace->first = first->next;
    fr_buffer_release(first->memory);
    free(first);
  }
  workspace->capacity = 0;
  workspace->small_calls = 0;
}

static void destroy(void *pointer) {
  fr_workspace *workspace = pointer;
  release_blocks(workspace);
  fr_buffer_release(workspace->scratch);
  free(workspace);
}

__attribute__((constructor)) static void create_key(void) {
  has_key = pthread_key_create(&idle_workspace, destroy) == 0;
}

static fr_workspace *find_idle(void) {
  return has_key ? pthread_getspecific(idle_workspace) : NULL;
}

fr_status fr_workspace_enter(fr_workspace **out) {
  fr_workspace *workspace = find_idle();
  if (workspace)
    pthread_setspecific(idle_workspace, NULL);
  else
    workspace = calloc(1, sizeof *workspace);
  *out = workspace;
  if (!workspace)
    return fr_status_out_of_memory();
  workspace->unused = &workspace->first;
  workspace->free = NULL;
  workspace->free_bytes = 0;
  workspace->used = 0;
  return FR_OK;
}

void fr_workspace_leave(fr_workspace *workspace) {
  if (workspace->capacity > always_kept) {
    bool small = workspace->used < workspace->capacity / 4;
    workspace->small_calls = small ? workspace->small_calls + 1 : 0;
    if (workspace->small_calls >= PATIENCE || workspace->capacity > never_kept)
      release_blocks(workspace);
  }
  if (!has_key || find_idle() || pthread_setspecific(idle_workspace, workspace) != 0)
    destroy(workspace);
}

void fr_workspace_trim(void) {
  fr_workspace *workspace = find_idle();
  if (workspace && workspace->capacity > always_kept)
    release_blocks(workspace);
}

static fr_status enlarge(fr_workspace *workspace, block *small, size_t bytes) {
  workspace->capacity -= small->memory ? small->memory->size : 0;
  fr_buffer_release(small->memory);
  // Headroom serves sizes that creep up from call to call, and many small requests in one call.
  size_t size = bytes < never_kept ? bytes + (bytes / 8) : bytes;
  size_t least = smallest_block + (workspace->used < always_kept ? workspace->used : always_kept);
  FR_TRY(fr_cpu_driver.allocate(FR_HOST, size > least ? size : least, FR_LIFETIME_LONG,
                                &small->memory));
  workspace->capacity += small->memory->size;
  return FR_OK;
}

static fr_status open_next_block(fr_workspace *workspace, size_t bytes) {
  if (!*workspace->unused)
    *workspace->unused = calloc(1, sizeof(block));
  block *next = *workspace->unused;
  if (!next)
    return fr_status_out_of_memory();
  if (!next->memory || next->memory->size < bytes)
    FR_TRY(enlarge(workspace, next, bytes));
  workspace->unused = &next->next;
  workspace->free = next->memory->data;
  workspace->free_bytes = next->memory->size;
  return FR_OK;
}

fr_status fr_workspace_allocate(fr_workspace *workspace, size_t bytes, void **out) {
  bytes = fr_round_up(bytes, FR_ABI_ALIGNMENT);
  if (!workspace->free || bytes > workspace->free_bytes)
    FR_TRY(open_next_block(workspace, bytes));
  *out = workspace->free;
  workspace->free += bytes;
  workspace->free_bytes -= bytes;
  workspace->used += bytes;
  return FR_OK;
}

fr_status fr_workspace_scratch(fr_workspace *workspace, size_t bytes, void **out) {
  FR_TRY(fr_scratch_reserve(&workspace->scratch, bytes));
  *out = workspace->scratch->data;
  return FR_OK;
}
