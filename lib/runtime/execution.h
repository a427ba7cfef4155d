// One run of generated code, and the services of abi.h that it calls on.
#ifndef FERRULE_RUNTIME_EXECUTION_H
#define FERRULE_RUNTIME_EXECUTION_H

#include "lib/runtime/gpu/program.h"
#include "lib/runtime/site.h"
#include "lib/runtime/workspace.h"

#include <setjmp.h>
#include <stdatomic.h>

// What generated code receives. Each range of tasks on the pool has its own, so that failing
// needs no lock and the first failure in task order is known.
typedef struct fr_code_context {
  fr_abi_call abi;
  const fr_artifact_site *sites;
  bool failed;
  fr_failure failure;
} fr_code_context;

typedef struct fr_execution {
  fr_code_context context;
  const fr_artifact *artifact;
  const fr_call_options *options;
  fr_workspace *workspace;
  const fr_gpu_program *program;
  struct fr_gpu_use *gpus; // those used so far
  int64_t cycles_until_pause;
  bool is_long;          // the caller has been told so
  int64_t next_question; // when `should_stop` is due
  atomic_bool stopping;
  // If set, long launches run in short pieces, and any thread calls this after each.
  void (*after_piece)(void *context);
  void *piece_context;
  uint64_t launches;
  fr_status status;
  sigjmp_buf exit;
} fr_execution;

// `options` is not NULL. If this succeeds, fr_execution_end must follow.
fr_status fr_execution_begin(fr_execution *execution, const fr_artifact *artifact,
                             const fr_gpu_program *program, const fr_call_options *options);
// `status`, or if that is FR_OK, whether the work was asked to stop after its last poll.
fr_status fr_execution_outcome(const fr_execution *execution, fr_status status);
void fr_execution_end(fr_execution *execution);

// The caller has set the data pointers of context.abi, and `output` if there are results.
fr_status fr_execution_run(fr_execution *execution, fr_abi_entry function);
// Leaves the running generated code; fr_execution_run returns `status`.
_Noreturn void fr_execution_abandon(fr_execution *execution, fr_status status);
// Unless `status` is FR_OK, abandons the code with it, at that site.
void fr_execution_require(fr_execution *execution, int64_t site, fr_status status);
// Generated code passes a negative size for one that overflowed.
size_t fr_execution_checked_bytes(fr_execution *execution, int64_t site, int64_t bytes);

// Announces work that is about to be done. INT64_MAX is always long.
void fr_execution_expect(fr_execution *execution, int64_t cycles);

#endif
