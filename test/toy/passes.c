#include "toy.h"

#include <string.h>

static fr_statistic cancelled = {.name = "cancelled", .summary = "Sums that became 0."};

// add(x, neg(x)) -> 0
static bool cancel_sum(fr_builder *b, MlirOperation op) {
  MlirOperation rhs = fr_producer(op, 1);
  if (!fr_op_is(rhs, "toy.neg") || !mlirValueEqual(fr_operand(rhs, 0), fr_operand(op, 0)))
    return false;
  MlirValue zero = fr_emit_with(b, "toy.constant", fr_type(fr_result(op, 0)), FR_NO_VALUES,
                                FR_ATTRS({"value", fr_int_attr(b->context, 0)}));
  fr_replace(b, op, FR_VALUES(zero));
  fr_count(&cancelled, 1);
  return true;
}

static bool drop_marked(fr_builder *b, MlirOperation op) {
  if (!fr_get_attr(op, "toy.drop").ptr || fr_result_count(op))
    return false;
  fr_erase(b, op);
  return true;
}

static const fr_rule rules[] = {{"toy.add", cancel_sum}, {NULL, drop_marked}};

static const fr_pass_def simplify = {.flag = "toy-simplify",
                                     .summary = "Apply toy's rules.",
                                     .rules = FR_RULES(rules),
                                     .statistics = (fr_statistic *const[]){&cancelled, NULL}};

static bool run_stamp(MlirOperation function, const fr_options *options) {
  MlirContext context = mlirOperationGetContext(function);
  fr_set_attr(function, "count", fr_int_attr(context, fr_option_int(options, "count")));
  fr_set_attr(function, "label", fr_string_attr(context, fr_option_string(options, "label")));
  if (fr_option_bool(options, "loud"))
    fr_remark_at(mlirOperationGetLocation(function), "stamped %s", fr_op_name(function));
  return true;
}

static const fr_option_def stamp_options[] = {
    {"count", "A number to leave.", FR_OPTION_INT, "7"},
    {"label", "Text to leave.", FR_OPTION_STRING, ""},
    {"loud", "Say so.", FR_OPTION_BOOL, "false"},
    {0},
};

static const fr_pass_def stamp = {.flag = "toy-stamp",
                                  .summary = "Leave the options on each function.",
                                  .anchor = "func.func",
                                  .options = stamp_options,
                                  .run = run_stamp};

static bool run_misbehave(MlirOperation module, const fr_options *options) {
  const char *how = fr_option_string(options, "how");
  if (strcmp(how, "invalid") == 0) {
    fr_builder b = fr_builder_at_end(fr_body(module, 0), mlirOperationGetLocation(module));
    fr_create(&b, "toy.neg", (fr_op_spec){0});
    return true;
  }
  if (strcmp(how, "silent") != 0)
    fr_op_error(module, "asked to fail");
  return strcmp(how, "carry-on") == 0;
}

static const fr_option_def misbehave_options[] = {
    {"how", "fail, silent, carry-on or invalid.", FR_OPTION_STRING, "fail"},
    {0},
};

static const fr_pass_def misbehave = {.flag = "toy-misbehave",
                                      .summary = "Go wrong on request.",
                                      .depends = "toy",
                                      .options = misbehave_options,
                                      .run = run_misbehave};

static const fr_pass_def needy = {.flag = "toy-needy",
                                  .summary = "Depend on a dialect that does not exist.",
                                  .depends = "nowhere",
                                  .rules = FR_RULES(rules)};

static void build_finish(fr_pipeline *pipeline, const fr_options *options) {
  fr_pipeline_add_with(pipeline, "toy-stamp", options);
  fr_pipeline_add_with(pipeline, "cse", options);
}

static void build_all(fr_pipeline *pipeline, const fr_options *options) {
  fr_pipeline_add(pipeline, fr_option_string(options, "first"));
  fr_pipeline_add_with(pipeline, "toy-lower", options);
  fr_pipeline_add_with(pipeline, "toy-finish", options);
}

static const fr_option_def all_options[] = {
    {"first", "Passes to start with.", FR_OPTION_STRING, "toy-simplify,canonicalize"},
    {"label", "Text to leave.", FR_OPTION_STRING, "done"},
    {0},
};

static const fr_pipeline_def finish = {"toy-finish", "Stamp and tidy.", stamp_options,
                                       build_finish};
static const fr_pipeline_def all = {"toy-all", "Simplify, lower and finish.", all_options,
                                    build_all};

fr_status toy_register(void) {
  FR_TRY(fr_register_dialect(&toy_dialect));
  const fr_pass_def *passes[] = {&simplify, &stamp, &misbehave, &needy, &toy_lower};
  for (size_t i = 0; i < FR_COUNT(passes); i++)
    FR_TRY(fr_register_pass(passes[i]));
  FR_TRY(fr_register_pipeline(&finish));
  return fr_register_pipeline(&all);
}
