// What a program must satisfy as a whole, beyond its ops' verifiers, before a target takes it.
#include "lib/passes/kernel/normalize.h"

#include <inttypes.h>
#include <string.h>

static bool is_supported_op(MlirOperation op) {
  static const char *const prefixes[] = {"kernel.", "arith.",      "math.",      "scf.",
                                         "vector.", "cf.br",       "cf.cond_br", "func.return",
                                         "ub.",     "gpu.barrier", "gpu.shuffle"};
  const char *name = fr_op_name(op);
  for (size_t i = 0; i < FR_COUNT(prefixes); i++)
    if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
      return true;
  return false;
}

// Upstream would lower these to calls of a library, or not at all. NULL for the others.
static const char *replacement_for(MlirOperation op) {
  static const char *const rows[][2] = {{"scf.parallel", "kernel.parallel"},
                                        {"scf.forall", "kernel.parallel"},
                                        {"math.sincos", "math.sin and math.cos"},
                                        {"math.fpowi", "math.powf"},
                                        {"vector.print", "kernel.print"}};
  for (size_t i = 0; i < FR_COUNT(rows); i++)
    if (fr_op_is(op, rows[i][0]))
      return rows[i][1];
  return NULL;
}

static bool is_supported_type(MlirType type) {
  if (mlirTypeIsAVector(type)) {
    if (mlirShapedTypeGetRank(type) != 1 || mlirVectorTypeIsScalable(type))
      return false;
    type = fr_element_type(type);
  }
  return fr_dtype_of_type(type) || fr_width_of(type).ptr;
}

static bool is_read_only(MlirValue buffer) {
  MlirOperation source = fr_definer(fr_buffer_source(buffer));
  return fr_op_is(source, "kernel.weight") || fr_op_is(source, "kernel.constant");
}

static bool check_store(const fr_callee *function, MlirOperation store) {
  MlirValue target = fr_buffer_source(fr_operand(store, fr_op_is(store, "kernel.store")));
  bool is_refused = is_read_only(target);
  if (fr_owner_of(target).ptr == function->op.ptr)
    for (size_t s = 0; s < function->sites.count; s++)
      is_refused |= is_read_only(
          fr_operand(function->sites.items[s], (size_t)mlirBlockArgumentGetArgNumber(target)));
  return !is_refused || fr_op_error(store, "writes to a weight or a constant, which is read-only");
}

static int64_t result_count(MlirOperation function) {
  return mlirFunctionTypeGetNumResults(
      mlirTypeAttrGetValue(fr_get_attr(function, "function_type")));
}

static bool check_op(const fr_callee *function, MlirOperation op) {
  if (strncmp(fr_op_name(op), "graph.", strlen("graph.")) == 0)
    return fr_op_error(op, "is not fused yet: run --lower-to-kernel first");
  if (!is_supported_op(op))
    return fr_op_error(op, "cannot be compiled: use the kernel, arith, math, scf and vector "
                           "dialects");
  if (replacement_for(op))
    return fr_op_error(op, "cannot be compiled: use %s", replacement_for(op));
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (!is_supported_type(fr_type(fr_result(op, i))))
      return fr_op_error(op,
                         "%s cannot be compiled: a value is a dtype's scalar, an index, a vector "
                         "of those with one fixed length, an index list or a buffer",
                         fr_type_text(fr_type(fr_result(op, i))));
  if (fr_op_is(op, "kernel.output")) {
    int64_t index = fr_get_int(op, "index");
    return (index >= 0 && index < result_count(function->op)) ||
           fr_op_error(op, "its function has no result %" PRId64, index);
  }
  return (!fr_op_is(op, "kernel.store") && !fr_op_is(op, "kernel.atomic")) ||
         check_store(function, op);
}

static bool check_init(MlirOperation function, bool is_first) {
  if (!is_first)
    return fr_op_error(function, "a module has one init function at most");
  return !result_count(function) || fr_op_error(function, "an init function gives no results");
}

bool fr_check_top_level(MlirOperation module) {
  size_t init_count = 0;
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (!fr_op_is(op, "func.func") && !fr_op_is(op, "kernel.func"))
      return fr_op_error(op, "a module to compile holds only func.func and kernel.func");
    if (fr_is_host_function(op) && fr_get_attr(op, FR_KERNEL_INIT).ptr &&
        !check_init(op, !init_count++))
      return false;
  }
  return true;
}

bool fr_check_function_bodies(fr_arena *arena, MlirOperation module) {
  fr_call_graph graph = fr_find_calls(arena, module);
  for (size_t f = 0; f < graph.callees.count; f++) {
    fr_op_list ops = fr_collect_ops(arena, graph.callees.items[f]->op, NULL);
    for (size_t i = 0; i < ops.count; i++)
      if (!check_op(graph.callees.items[f], ops.items[i]))
        return false;
  }
  return true;
}
