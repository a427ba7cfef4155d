// A plugin with faults for ferrule-reduce to find, between passes that are sound.
#include "ferrule/plugin.h"

#include <stdlib.h>
#include <unistd.h>

// Wrong: -(x - y) is y - x.
static bool drop_negation(fr_builder *b, MlirOperation op) {
  if (!fr_op_is(fr_producer(op, 0), "graph.subtract"))
    return false;
  fr_replace(b, op, FR_VALUES(fr_operand(op, 0)));
  return true;
}

// Sound: |-x| is |x|.
static bool skip_negation(fr_builder *b, MlirOperation op) {
  MlirOperation inner = fr_producer(op, 0);
  if (!fr_op_is(inner, "graph.negative"))
    return false;
  fr_replace(b, op, FR_VALUES(fr_unary(b, "graph.abs", fr_operand(inner, 0))));
  return true;
}

static bool crash_on_floor(fr_builder *b, MlirOperation op) {
  (void)b;
  if (fr_op_is(fr_producer(op, 0), "arith.mulf"))
    abort();
  return false;
}

static bool refuse_ceil(fr_builder *b, MlirOperation op) {
  return fr_error_at(b->loc, "cannot round %s up", fr_type_text(fr_type(fr_operand(op, 0))));
}

static bool hang_on_trunc(fr_builder *b, MlirOperation op) {
  (void)b, (void)op;
  return pause();
}

static const fr_rule wrong_rules[] = {{"graph.negative", drop_negation}};
static const fr_rule sound_rules[] = {{"graph.abs", skip_negation}};
static const fr_rule fragile_rules[] = {
    {"math.floor", crash_on_floor}, {"math.ceil", refuse_ceil}, {"math.trunc", hang_on_trunc}};

static const fr_pass_def before = {.flag = "sound-before", .rules = FR_RULES(sound_rules)};
static const fr_pass_def wrong = {.flag = "planted-miscompile", .rules = FR_RULES(wrong_rules)};
static const fr_pass_def after = {.flag = "sound-after", .rules = FR_RULES(sound_rules)};
static const fr_pass_def fragile = {.flag = "fragile", .rules = FR_RULES(fragile_rules)};

static fr_status load(void) {
  FR_TRY(fr_register_pass_at(&before, FR_POINT_GRAPH));
  // As if the fault had been mended.
  if (!getenv("MENDED"))
    FR_TRY(fr_register_pass_at(&wrong, FR_POINT_GRAPH));
  FR_TRY(fr_register_pass_at(&after, FR_POINT_GRAPH));
  return fr_register_pass_at(&fragile, FR_POINT_KERNEL);
}

FR_PLUGIN(load);
