// Rows for the ops that plugins add. An elementwise one is like any other. A composite one has only
// its lowering, so its type rule is to run that on stand-ins for its operands.
#include "dialects/graph/added_ops.h"
#include "dialects/graph/elementwise.h"
#include "ferrule/graph_ops.h"
#include "lib/ir/inspect.h"
#include "lib/ir/op_layout.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A lowering that builds its own op would otherwise overflow the stack.
enum { MAX_NESTING = 16 };

typedef struct added_op {
  fr_elementwise data; // first, so that a row's `data` leads back here
  fr_op_def row;
  const fr_graph_op_def *def;
  struct added_op *next;
} added_op;

static added_op *first_added;

static const added_op *after(const added_op *op) {
  return __atomic_load_n(op ? &op->next : &first_added, __ATOMIC_ACQUIRE);
}

const fr_graph_op_def *fr_added_graph_op(size_t index) {
  const added_op *op = after(NULL);
  while (op && index--)
    op = after(op);
  return op ? op->def : NULL;
}

const fr_op_def *fr_added_op_named(const char *name) {
  for (const added_op *op = after(NULL); op; op = after(op))
    if (strcmp(op->row.name, name) == 0)
      return &op->row;
  return NULL;
}

// The inference that this thread is running a lowering for, if any, and how many are around it.
static _Thread_local fr_inference *trial;
static _Thread_local size_t nesting;

bool fr_lowering_is_on_trial(void) { return trial != NULL; }

MlirValue fr_graph_refuse(fr_builder *b, fr_code code, const char *format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (!trial)
    fr_error_at(b->loc, "%s", text);
  else if (!trial->problem)
    fr_reject(trial, code, "%s", text);
  return (MlirValue){0};
}

static MlirValue try_lowering(fr_inference *inf, fr_builder *b, fr_arena *scratch) {
  MlirValue *in = FR_NEW(scratch, MlirValue, inf->in_count);
  for (size_t i = 0; i < inf->in_count; i++)
    in[i] = mlirBlockAddArgument(b->block, fr_shape_type(b->context, &inf->in[i]), b->loc);
  fr_attrs attrs = inf->op.ptr ? fr_attrs_of(scratch, inf->op) : inf->attrs;
  fr_inference *outer = trial;
  trial = inf;
  inf->problem = NULL;
  nesting++;
  MlirValue result =
      ((const added_op *)inf->def->data)
          ->def->lower(b, (fr_values){in, inf->in_count}, fr_dictionary_attr(b->context, attrs));
  nesting--;
  trial = outer;
  return result;
}

static bool infer_composite(fr_inference *inf) {
  if (nesting == MAX_NESTING)
    return fr_reject(inf, FR_CODE_UNSUPPORTED, "lowerings nest more than %d deep", MAX_NESTING);
  fr_arena scratch = {0};
  MlirLocation nowhere = mlirLocationUnknownGet(inf->context);
  MlirModule holder = mlirModuleCreateEmpty(nowhere);
  fr_builder b = fr_builder_at_end(mlirModuleGetBody(holder), nowhere);
  MlirValue result = try_lowering(inf, &b, &scratch);
  if (!inf->problem && (!result.ptr || fr_type_problem(fr_type(result))))
    fr_reject(inf, FR_CODE_ARGUMENT, "its lowering gave no tensor");
  if (!inf->problem)
    *inf->out = fr_shape_of(result);
  mlirModuleDestroy(holder);
  fr_arena_release(&scratch);
  return !inf->problem;
}

// Tries `element` too, so that a fault in it is reported here and not from inside a kernel.
static bool infer_elementwise(fr_inference *inf) {
  if (!fr_infer_uniform(inf))
    return false;
  MlirLocation nowhere = mlirLocationUnknownGet(inf->context);
  MlirModule holder = mlirModuleCreateEmpty(nowhere);
  fr_builder b = fr_builder_at_end(mlirModuleGetBody(holder), nowhere);
  MlirType type = fr_compute_type(inf->context, inf->out->dtype);
  fr_scalar in[FR_MAX_ARITY];
  for (size_t i = 0; i < FR_MAX_ARITY; i++)
    in[i] = (fr_scalar){mlirBlockAddArgument(b.block, type, nowhere), inf->out->dtype};
  MlirValue result = ((const added_op *)inf->def->data)->def->element(&b, in);
  MlirType given = result.ptr ? fr_type(result) : (MlirType){0};
  mlirModuleDestroy(holder);
  return given.ptr == type.ptr ||
         fr_reject(inf, FR_CODE_DTYPE, "its `element` must give %s, but gives %s",
                   fr_type_text(type), given.ptr ? fr_type_text(given) : "nothing");
}

bool fr_graph_is_composite(MlirOperation op) {
  const fr_op_def *def = fr_graph_op_of(op);
  return def && ((const fr_graph_op *)def->data)->infer == infer_composite;
}

MlirValue fr_expand_composite(MlirOperation op) {
  fr_arena scratch = {0};
  fr_builder b = fr_builder_before(op);
  const added_op *added = fr_op_def_of(op)->data;
  MlirValue result = added->def->lower(&b, fr_operands_of(&scratch, op),
                                       fr_dictionary_attr(b.context, fr_attrs_of(&scratch, op)));
  fr_arena_release(&scratch);
  // The op's users rely on the sizes that it declares.
  MlirType declared = fr_type(fr_result(op, 0));
  return !result.ptr || mlirTypeEqual(fr_type(result), declared)
             ? result
             : fr_emit(&b, "graph.reshape", declared, FR_VALUES(result));
}

// The number of names, or 0 if it varies.
static size_t fixed_arity(const char *operands) {
  if (!operands || !*operands || strpbrk(operands, ".?"))
    return 0;
  size_t count = 1;
  for (; *operands; operands++)
    count += *operands == ',';
  return count;
}

static const char *fault_of(const fr_graph_op_def *def) {
  if (!def->element == !def->lower)
    return "give either `element` or `lower`";
  size_t arity = fixed_arity(def->operands);
  if (def->element && (!arity || arity > FR_MAX_ARITY))
    return "an elementwise op has one, two or three operands";
  return def->element && def->attributes ? "an elementwise op has no attributes" : NULL;
}

static void fill_row(added_op *op, const fr_graph_op_def *def) {
  op->def = def;
  op->row = (fr_op_def){.name = def->name,
                        .summary = def->summary,
                        .operands = def->operands,
                        .results = "result",
                        .attributes = def->attributes,
                        .traits = FR_MAY_FAIL,
                        .verify = fr_graph_verify,
                        .data = op};
  op->data.op = (fr_graph_op){.infer = infer_composite, .accepts = def->accepts};
  if (def->lower)
    return;
  op->row.traits = FR_PURE;
  op->row.fold = fr_fold_elementwise;
  op->row.canonicalize = fr_simplify_elementwise;
  op->data = (fr_elementwise){
      .op = {.infer = infer_elementwise, .accepts = def->accepts, .elementwise = true},
      .arity = fixed_arity(def->operands),
      .body = def->element,
      .cost = def->cost,
      .approximate = true};
}

fr_status fr_register_graph_op(const fr_graph_op_def *def) {
  const char *fault = fault_of(def);
  if (fault)
    return fr_status_create(FR_CODE_ARGUMENT, "graph.%s: %s", def->name ? def->name : "", fault);
  added_op *op = calloc(1, sizeof *op);
  if (!op)
    return fr_status_create(FR_CODE_MEMORY, "out of memory for an op");
  fill_row(op, def);
  fr_status status = fr_extend_dialect("graph", &op->row);
  if (status) {
    free(op);
    return status;
  }
  added_op *last = NULL;
  for (added_op **link = &first_added;
       !__atomic_compare_exchange_n(link, &last, op, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
       last = NULL)
    link = &last->next;
  return FR_OK;
}
