// Passes, pipelines and greedy rewriting.
//
// Definitions are borrowed for the life of the process. A pass may run on several ops at once.
#ifndef FERRULE_PASS_H
#define FERRULE_PASS_H

#include "ferrule/dialect.h"

FR_BEGIN_DECLS

typedef enum fr_option_kind { FR_OPTION_BOOL, FR_OPTION_INT, FR_OPTION_STRING } fr_option_kind;

// Given as `--flag="name=value name=value"`, or `flag{name=value}` in a pipeline.
typedef struct fr_option_def {
  const char *name;
  const char *summary;
  fr_option_kind kind;
  const char *fallback; // the default, as text
} fr_option_def;

// The values of one pass's or pipeline's options. `name` must be declared, with that kind.
typedef struct fr_options fr_options;
FR_API bool fr_option_bool(const fr_options *options, const char *name);
FR_API int64_t fr_option_int(const fr_options *options, const char *name);
FR_API const char *fr_option_string(const fr_options *options, const char *name);

// A total over the whole process, which ferrule-opt prints with --mlir-pass-statistics.
typedef struct fr_statistic {
  const char *name;
  const char *summary;
  uint64_t total; // changed only by fr_count
} fr_statistic;

// Adds `amount`, from any thread, and gives the new total.
FR_API uint64_t fr_count(fr_statistic *statistic, uint64_t amount);

typedef struct fr_pass_def {
  const char *flag;
  const char *summary;
  const char *anchor;           // the op that it runs on; NULL means builtin.module
  const char *depends;          // the dialects whose ops it makes, separated by commas
  const fr_option_def *options; // ends with a row without a name; may be NULL
  // Emits an error and returns false to fail. Without `run`, `rules` are applied greedily.
  bool (*run)(MlirOperation op, const fr_options *options);
  fr_rules rules;
  fr_statistic *const *statistics; // ends with NULL; may be NULL
} fr_pass_def;

typedef struct fr_pipeline fr_pipeline;
// Appends passes in the syntax of --pass-pipeline, without the outer `builtin.module(...)`.
FR_API void fr_pipeline_add(fr_pipeline *pipeline, const char *passes);
// Appends one pass or pipeline, giving it the values of those `options` that it declares too, and
// nesting it under its anchor. One of upstream's keeps its defaults.
FR_API void fr_pipeline_add_with(fr_pipeline *pipeline, const char *flag,
                                 const fr_options *options);

// Makes building the pipeline fail, as for an option's value that it cannot take.
FR_API void fr_pipeline_refuse(fr_pipeline *pipeline, const char *reason);

typedef struct fr_pipeline_def {
  const char *flag;
  const char *summary;
  const fr_option_def *options; // as for a pass
  void (*build)(fr_pipeline *pipeline, const fr_options *options);
} fr_pipeline_def;

// A flag that is taken is an error. Other threads may be compiling meanwhile.
FR_API fr_status fr_register_pass(const fr_pass_def *pass);
FR_API fr_status fr_register_pipeline(const fr_pipeline_def *pipeline);

// Places in the standard pipelines, in their order. Every compilation passes them, for any target.
typedef enum fr_point {
  FR_POINT_INPUT,     // the module as it was given: the place to lower a dialect of one's own
  FR_POINT_GRAPH,     // simplified graphs with every size bound; they are simplified again after
  FR_POINT_KERNEL,    // fused, target-neutral kernels and their host functions
  FR_POINT_SCHEDULED, // kernels scheduled for their target, before their widths are chosen
  FR_POINT_LLVM,      // the LLVM dialect, before code is generated
} fr_point;

// Registers the pass, and runs it at `point`, after those that were put there earlier.
FR_API fr_status fr_register_pass_at(const fr_pass_def *pass, fr_point point);

// Applies rules and folds to everything inside `op` until nothing changes. If they never settle,
// emits an error and returns false.
FR_API bool fr_apply_rules(MlirOperation op, fr_rules rules);

// Runs `passes`, written as for fr_pipeline_add, on a module. An error diagnostic counts as
// failure even if its pass carries on. On failure *failed_pass, if given, is the flag of the pass
// (it lives as long as the context), or NULL if the text was wrong.
FR_API fr_status fr_run_passes(MlirOperation module, const char *passes, bool verify_each,
                               const char **failed_pass);

FR_END_DECLS
#endif
