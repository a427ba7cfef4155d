// Passes, pipelines and greedy rewriting.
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

typedef struct fr_pass_def {
  const char *flag;
  const char *summary;
  const char *anchor;           // the op that it runs on; NULL means builtin.module
  const char *depends;          // the dialects whose ops it makes, separated by commas
  const fr_option_def *options; // ends with a row without a name; may be NULL
  // Emits an error and returns false to fail. Without `run`, `rules` are applied greedily.
  bool (*run)(MlirOperation op, const fr_options *options);
  fr_rules rules;
} fr_pass_def;

typedef struct fr_pipeline fr_pipeline;
// Appends passes in the syntax of --pass-pipeline, without the outer `builtin.module(...)`.
FR_API void fr_pipeline_add(fr_pipeline *pipeline, const char *passes);
// Appends one pass or pipeline, giving it the values of those `options` that it declares too, and
// nesting it under its anchor. One of upstream's keeps its defaults.
FR_API void fr_pipeline_add_with(fr_pipeline *pipeline, const char *flag,
                                 const fr_options *options);

typedef struct fr_pipeline_def {
  const char *flag;
  const char *summary;
  const fr_option_def *options; // as for a pass
  void (*build)(fr_pipeline *pipeline, const fr_options *options);
} fr_pipeline_def;

// Definitions are borrowed for the life of the process. A flag that is taken is an error.
// No other thread may be running passes meanwhile.
FR_API fr_status fr_register_pass(const fr_pass_def *pass);
FR_API fr_status fr_register_pipeline(const fr_pipeline_def *pipeline);

// Applies rules and folds to everything inside `op` until nothing changes. If they never settle,
// emits an error and returns false.
FR_API bool fr_apply_rules(MlirOperation op, fr_rules rules);

// Runs `passes`, written as for fr_pipeline_add, on a module. An error diagnostic counts as
// failure even if its pass carries on. On failure *failed_pass, if given, is the flag of the pass
// (it lives as long as the context), or NULL if the text was wrong.
FR_API fr_status fr_run_passes(MlirOperation module, const char *passes, bool verify_each,
                               const char **failed_pass);

// The `main` of ferrule-opt, for tools that register dialects of their own first.
FR_API int fr_opt_main(int argc, char **argv);

FR_END_DECLS
#endif
