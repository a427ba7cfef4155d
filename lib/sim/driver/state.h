// The simulated driver's objects. One lock guards them all, and kernels run under it, on the thread
// that waits for them.
#ifndef FERRULE_SIM_DRIVER_STATE_H
#define FERRULE_SIM_DRIVER_STATE_H

#include "lib/sim/driver/api.h"
#include "lib/sim/machine/launch.h"

enum {
  SIM_MOST_DEVICES = 16,
  SIM_MOST_THREADS = 1024,
  SIM_DEEPEST_BLOCK = 64,
  SIM_DEFAULT_SHARED_LIMIT = 48 << 10
};

typedef enum sim_object_kind {
  SIM_STREAM,
  SIM_EVENT,
  SIM_POOL,
  SIM_MODULE,
  SIM_KERNEL,
  SIM_GRAPH,
  SIM_EXECUTABLE
} sim_object_kind;

// The start of everything that a handle names. Handles are looked up before they are followed.
typedef struct sim_object {
  sim_object_kind kind;
  CUcontext context;
  uint64_t id; // unlike its address, never used again
  struct sim_object *next;
} sim_object;

// A visible device, and its primary context.
struct CUctx_st {
  int ordinal, architecture, retained;
  CUuuid uuid;
  CUresult fault;
  char finding[SIM_TEXT_SIZE];
  CUstream legacy_stream;
  CUmemoryPool default_pool;
};

struct CUmemPoolHandle_st {
  sim_object object;
};

typedef struct sim_work sim_work;

// Work is numbered in the order that it was queued, across all streams.
typedef struct sim_mark {
  uint64_t stream, work;
} sim_mark;

struct CUstream_st {
  sim_object object;
  uint64_t thread;
  bool blocking;
  CUgraph capture;
  sim_work *first, *last;
};

struct CUmod_st {
  sim_object object;
  sim_program program;
};

struct CUfunc_st {
  sim_object object;
  CUmodule module;
  const sim_function *kernel;
  uint32_t dynamic_shared_limit;
};

typedef struct sim_driver {
  struct CUctx_st devices[SIM_MOST_DEVICES];
  int device_count, version;
  uint64_t memory_size, instruction_limit;
  bool launch_blocking, has_pools;
  char *counters_path;
  sim_object *objects;
} sim_driver;

extern sim_driver sim;

#define SIM_TRY(call)                                                                              \
  do {                                                                                             \
    CUresult tried = (call);                                                                       \
    if (tried)                                                                                     \
      return tried;                                                                                \
  } while (0)

// calls.c

typedef enum sim_need { SIM_NEEDS_NOTHING, SIM_NEEDS_INIT, SIM_NEEDS_CONTEXT } sim_need;

typedef struct sim_call {
  CUresult refusal;
  bool locked;
} sim_call;

sim_call sim_enter(const char *name, sim_need need);
void sim_leave(const sim_call *call);

// Opens an entry point: holds the lock until it returns, and refuses it if `need` is not met. A
// context must be current and have had no fault.
#define SIM_ENTER(need)                                                                            \
  __attribute__((cleanup(sim_leave))) const sim_call call = sim_enter(__func__, need);             \
  SIM_TRY(call.refusal)

// Notes why the running call fails, for fr_sim_finding.
void sim_explain(const char *format, ...) FR_PRINTF(1, 2);
#define SIM_REFUSE(result, ...) (sim_explain(__VA_ARGS__), (CUresult)(result))
#define SIM_REQUIRE(condition, ...)                                                                \
  SIM_TRY((condition) ? CUDA_SUCCESS : SIM_REFUSE(CUDA_ERROR_INVALID_VALUE, __VA_ARGS__))
#define SIM_NO_HOST_MEMORY SIM_REFUSE(CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left")

// The context's sticky error, if it has one.
CUresult sim_check_fault(CUcontext context);
// Zeroed. NULL if the host has no memory.
void *sim_create_object(sim_object_kind kind, CUcontext context, size_t size);
CUresult sim_check_handle(const void *handle, sim_object_kind kind);
bool sim_object_lives(uint64_t id);
uint64_t sim_this_thread(void);
void sim_destroy_object(sim_object *object);

// devices.c

CUresult sim_check_initialised(void);
CUresult sim_check_device(CUdevice device);
uint32_t sim_most_shared_bytes(int architecture);
int sim_newest_ptx_version(void);

// contexts.c

// NULL if the thread has none.
CUcontext sim_current_context(void);
CUresult sim_check_context(CUcontext context);

// streams.c

struct sim_work {
  // A failure becomes the context's sticky error, and is described in its `finding`. After one,
  // only work that `always_runs` does.
  CUresult (*run)(const sim_work *work, CUcontext context);
  bool always_runs;
  uint64_t number;
  uint64_t module; // the id of a launch's
  sim_work *next;
  union {
    sim_mark awaited;
    uint64_t address;
    struct {
      uint64_t to, from, size;
      bool to_pageable, from_pageable;
    } copy;
    struct {
      uint64_t to, count;
      uint32_t value, width;
    } fill;
    sim_launch launch;
  };
  // A launch's parameters, or a staged source.
  size_t data_size;
  uint8_t data[];
};

// Turns the null, legacy and per-thread handles into streams of the current context.
CUresult sim_find_stream(CUstream *stream);
// NULL if the host has no memory.
sim_work *sim_new_work(CUresult (*run)(const sim_work *, CUcontext), size_t data_size);
// Takes `work`. Nothing runs until something waits for it.
CUresult sim_enqueue(CUstream stream, sim_work *work);
CUresult sim_enqueue_wait(CUstream stream, sim_mark mark);
// Returns whether there was anything to run.
bool sim_run_to(sim_mark mark);
CUresult sim_finish_stream(CUstream stream);
void sim_finish_context(CUcontext context);

// memory.c

uint64_t sim_free_bytes(CUcontext context);

// launches.c

// Checks the request, and makes its work.
CUresult sim_prepare_launch(const sim_launch_request *request, CUcontext context, sim_work **work);

// graphs.c

// These refuse a call, and invalidate the capture that forbids it: one that a graph cannot hold,
// one that allocates or waits (`synchronises`: for the whole context), and any use of the legacy
// stream.
CUresult sim_forbid_in_capture(CUstream stream);
CUresult sim_forbid_during_captures(bool synchronises);
CUresult sim_check_legacy_stream(CUcontext context);
// Takes `work`.
CUresult sim_capture(CUgraph graph, sim_work *work);
void sim_abandon_capture(CUstream stream);
void sim_release_graph(CUgraph graph);

// counters.c

void sim_count_call(const char *name);
void sim_add_counters(const sim_launch *launch, const sim_counters *counters);

#endif
