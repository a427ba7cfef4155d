// export-width-obligations: write each claim that a value fits its width as an SMT-LIB query.
//
// A query describes the IR around one op, in integers, and asks for a case where the value does
// not fit: `unsat` proves the claim. The range analysis has no part in it.
#include "lib/passes/widths/obligations.h"
#include "lib/passes/passes.h"

#include <errno.h>
#include <string.h>

enum { MOST_CALLERS = 4 };

typedef struct exporter {
  fr_arena *arena;
  fr_call_graph calls;
  FILE *out;
  fr_map written;
} exporter;

static void assume_what_dominates(fr_query *q, fr_frame *frame, MlirOperation op) {
  for (; !fr_op_is(op, "func.func") && !fr_op_is(op, "kernel.func");
       op = mlirOperationGetParentOperation(op)) {
    MlirOperation parent = mlirOperationGetParentOperation(op);
    MlirBlock block = mlirOperationGetBlock(op);
    FR_FOR_EACH_OP(earlier, block) {
      if (earlier.ptr == op.ptr)
        break;
      if (fr_op_is(earlier, "kernel.check"))
        fr_query_assert(q, fr_smt_term(q, frame, fr_operand(earlier, 0), 0));
    }
    if (!fr_op_is(parent, "scf.if"))
      continue;
    const char *condition = fr_smt_term(q, frame, fr_operand(parent, 0), 0);
    fr_query_assert(q, block.ptr == fr_body(parent, 0).ptr
                           ? condition
                           : fr_arena_format(q->arena, "(not %s)", condition));
  }
  if (frame->caller)
    assume_what_dominates(q, frame->caller, frame->site);
}

static const char *claim_of(fr_query *q, fr_frame *frame, MlirOperation op, MlirType width) {
  if (fr_op_is(op, "scf.for")) {
    const char *counter = fr_smt_term(q, frame, fr_argument(fr_body(op, 0), 0), 0);
    const char *step = fr_smt_term(q, frame, fr_operand(op, 2), 0);
    return fr_smt_in_width(q, fr_arena_format(q->arena, "(+ %s %s)", counter, step), width);
  }
  MlirValue result = fr_result(op, 0);
  MlirType type = fr_type(result);
  if (!fr_is_buffer(type) && !fr_is_index_list(type))
    return fr_smt_in_width(q, fr_smt_term(q, frame, result, 0), width);
  // Of a buffer: each size, each stride and the element count.
  const char *claim = "true", *stride = "1";
  for (size_t i = fr_part_count(type); i-- > 0;) {
    const char *part = fr_smt_term(q, frame, result, i);
    stride = fr_is_buffer(type) ? fr_arena_format(q->arena, "(* %s %s)", part, stride) : "1";
    const char *part_fits = fr_smt_in_width(q, part, width);
    claim = fr_arena_format(q->arena, "(and %s %s %s)", claim, part_fits,
                            fr_smt_in_width(q, stride, width));
  }
  return claim;
}

static void write_label(FILE *out, MlirOperation op, MlirType width) {
  fr_source_line at = fr_source_line_of(mlirOperationGetLocation(op));
  fputs("(echo \"", out);
  for (const char *c = at.file ? at.file : "?"; *c; c++)
    fputc(*c == '"' || *c == '\\' || (unsigned char)*c < ' ' ? '?' : *c, out);
  fprintf(out, ":%u:%u: %s fits %s\")\n", at.line, at.column, fr_op_name(op), fr_type_text(width));
}

// sites[0] calls the function of `op`, sites[1] calls that of sites[0], and so on.
static void write_query(exporter *x, MlirOperation op, MlirType width, const MlirOperation *sites,
                        size_t count) {
  fr_arena arena = {0};
  fr_query q = {.arena = &arena};
  fr_frame frames[MOST_CALLERS + 1] = {0};
  for (size_t i = 0; i < count; i++)
    frames[i] = (fr_frame){.caller = &frames[i + 1], .site = sites[i]};
  assume_what_dominates(&q, frames, op);
  fr_query_assert(&q, fr_arena_format(&arena, "(not %s)", claim_of(&q, frames, op, width)));

  // The layers of a model ask the same questions.
  const void *key = mlirStringAttrGet(mlirOperationGetContext(op),
                                      mlirStringRefCreate(q.text.items, q.text.count))
                        .ptr;
  if (!fr_map_get(&x->written, key)) {
    fr_map_put(x->arena, &x->written, key, key);
    write_label(x->out, op, width);
    fputs("(set-logic QF_NIA)\n", x->out);
    fwrite(q.text.items, 1, q.text.count, x->out);
    fputs("(check-sat)\n(reset)\n", x->out);
  }
  fr_arena_release(&arena);
}

static void write_for_callers(exporter *x, MlirOperation op, MlirType width, MlirOperation *sites,
                              size_t count) {
  const fr_callee *function = fr_function_around(&x->calls, count ? sites[count - 1] : op);
  if (!function || !function->sites.count || fr_is_host_function(function->op) ||
      count == MOST_CALLERS) {
    write_query(x, op, width, sites, count - (count && !function));
    return;
  }
  for (size_t s = 0; s < function->sites.count; s++) {
    sites[count] = function->sites.items[s];
    write_for_callers(x, op, width, sites, count + 1);
  }
}

static bool run(MlirOperation module, const fr_options *options) {
  const char *path = fr_option_string(options, "output");
  bool is_file = strcmp(path, "-") != 0;
  FILE *out = is_file ? fopen(path, "w") : stdout;
  fr_arena arena = {0};
  exporter x = {.arena = &arena, .calls = fr_find_calls(&arena, module), .out = out};
  for (size_t f = 0; out && f < x.calls.callees.count; f++) {
    fr_op_list ops = fr_collect_ops(&arena, x.calls.callees.items[f]->op, NULL);
    for (size_t i = 0; i < ops.count; i++) {
      MlirOperation sites[MOST_CALLERS];
      MlirType width = fr_claimed_width(ops.items[i]);
      if (width.ptr)
        write_for_callers(&x, ops.items[i], width, sites, 0);
    }
  }
  fr_arena_release(&arena);
  return (out && (is_file ? fclose(out) : fflush(out)) == 0) ||
         fr_error_at(mlirOperationGetLocation(module), "cannot write %s: %s", path,
                     strerror(errno));
}

const fr_pass_def fr_export_width_obligations = {
    .flag = "export-width-obligations",
    .summary = "Write each narrowing as an SMT-LIB query, for which unsat is a proof",
    .depends = "kernel",
    .options =
        (const fr_option_def[]){
            {"output", "The file to write; - is standard output", FR_OPTION_STRING, "-"}, {0}},
    .run = run,
};
