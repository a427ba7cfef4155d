// bind_sizes.c: give every size an expression, and every requirement a check.
//
// In:  verified graph functions without calls.
// Out: each type is canonical and has no bare `?`, and each symbol is defined before its use.
//      What an op requires of its sizes is proven, or follows from a graph.check before it, so
//      later passes may rewrite and remove ops freely. No graph.split remains, and no op
//      that a plugin defines by its lowering.
#include "dialects/graph/added_ops.h"
#include "dialects/graph/control.h"
#include "lib/passes/graph/passes.h"

typedef struct binder {
  MlirContext context;
  fr_arena *arena;
  fr_map *weights; // name -> type, for the whole module
  fr_facts facts;
  fr_map seen_types; // those whose symbols are known to be defined
  MlirOperation op;  // the one being bound
} binder;

static void add_check(fr_inference *inf, const fr_requirement *requirement) {
  binder *state = inf->data;
  if (!fr_op_is(state->op, "graph.check")) {
    fr_builder b = fr_builder_before(state->op);
    fr_emit_check(&b, fr_op_name(state->op), requirement);
  }
  fr_facts_add_requirement(&state->facts, requirement);
}

static fr_inference inference_for(binder *state) {
  return (fr_inference){.facts = &state->facts,
                        .on_requirement = add_check,
                        .data = state,
                        .context = state->context,
                        .exact = true};
}

// The name of a symbol in `sizes` that is not defined; NULL if all are, or it has no sizes.
static const char *undefined_in(binder *state, MlirAttribute sizes) {
  const char *name = NULL;
  if (fr_attr_is(sizes, &fr_sizes_def))
    for (size_t i = 0; !name && i < fr_sizes_count(sizes); i++)
      name = fr_facts_undefined(&state->facts, fr_sizes_at(sizes, i));
  return name;
}

static const char *undefined_in_type(binder *state, MlirType type) {
  if (fr_map_get(&state->seen_types, type.ptr))
    return NULL;
  const char *name = undefined_in(state, mlirRankedTensorTypeGetEncoding(type));
  if (!name)
    fr_map_put(state->arena, &state->seen_types, type.ptr, type.ptr);
  return name;
}

static fr_size symbol_defined_by(MlirOperation op) {
  if (!fr_op_is(op, "graph.nonzero") && !fr_op_is(op, "graph.bind_size"))
    return FR_SIZE_UNKNOWN;
  return fr_size_symbol(mlirOperationGetContext(op), fr_string_of_attr(fr_get_attr(op, "symbol")));
}

static bool check_symbols(binder *state, MlirOperation op) {
  fr_size symbol = symbol_defined_by(op);
  if (symbol.terms.ptr && !fr_facts_define(&state->facts, symbol))
    return fr_op_error(op, "symbol '%s' is defined twice", fr_size_symbol_name(symbol));
  const char *name = NULL;
  for (size_t i = 0; !name && i < fr_result_count(op); i++)
    name = undefined_in_type(state, fr_type(fr_result(op, i)));
  for (intptr_t i = 0; !name && i < mlirOperationGetNumAttributes(op); i++)
    name = undefined_in(state, mlirOperationGetAttribute(op, i).attribute);
  return !name || fr_op_error(op, "no argument's size and no earlier op defines symbol '%s'", name);
}

static bool check_weight(binder *state, MlirOperation op) {
  const char *name = fr_string_of_attr(fr_get_attr(op, "name"));
  MlirType type = fr_type(fr_result(op, 0)), earlier = {fr_map_get(state->weights, name)};
  fr_map_put(state->arena, state->weights, name, type.ptr);
  return !earlier.ptr || mlirTypeEqual(type, earlier) ||
         fr_op_error(op, "weight '%s' is %s here, but %s elsewhere", name, fr_type_text(type),
                     fr_type_text(earlier));
}

static bool expand_split(binder *state, MlirOperation split) {
  size_t axis = (size_t)mlirIntegerAttrGetValueInt(fr_get_attr(split, "axis"));
  fr_size starts[FR_MAX_RANK] = {0};
  int64_t steps[FR_MAX_RANK];
  for (size_t i = 0; i < FR_MAX_RANK; i++)
    steps[i] = 1;
  fr_builder b = fr_builder_before(split);
  for (size_t i = 0; i < fr_result_count(split); i++) {
    fr_shape part = fr_shape_of(fr_result(split, i));
    fr_graph_spec spec = {FR_VALUES(fr_operand(split, 0)),
                          FR_ATTRS({"starts", fr_sizes_attr(b.context, starts, part.rank)},
                                   {"steps", fr_ints_attr(b.context, steps, part.rank)}),
                          .results = &part};
    fr_inference inf = inference_for(state);
    MlirOperation slice = fr_graph_build(&b, "slice", spec, &inf);
    if (!slice.ptr)
      return fr_op_error(split, "%s", inf.problem);
    mlirValueReplaceAllUsesOfWith(fr_result(split, i), fr_result(slice, 0));
    starts[axis] = fr_size_add(starts[axis], part.sizes[axis]);
  }
  fr_erase(&b, split);
  return true;
}

static bool bind_op(binder *state, MlirOperation op);

static bool expand_composite(binder *state, MlirOperation op) {
  // MLIR cannot step back from an op, so a placeholder marks where the new ones start.
  fr_builder b = fr_builder_before(op);
  MlirOperation mark = fr_create(&b, "builtin.unrealized_conversion_cast", (fr_op_spec){0});
  MlirValue result = fr_expand_composite(op);
  MlirOperation next = mlirOperationGetNextInBlock(mark), end = mlirOperationGetNextInBlock(op);
  mlirOperationDestroy(mark);
  if (!result.ptr)
    return false;
  bool built_any = next.ptr != op.ptr;
  fr_replace(&b, op, FR_VALUES(result));
  while (built_any && next.ptr != end.ptr) {
    state->op = next;
    next = mlirOperationGetNextInBlock(next);
    if (!bind_op(state, state->op))
      return false;
  }
  return true;
}

static bool bind_region(binder *state, MlirOperation owner, size_t index) {
  MlirBlock block = fr_body(owner, index);
  MlirOperation yield = fr_yield_of(owner, index);
  fr_facts_mark mark = fr_facts_enter(&state->facts);
  FR_FOR_EACH_OP(op, block) {
    state->op = op;
    if (op.ptr != yield.ptr && !bind_op(state, op))
      return false;
  }
  fr_inference inf = inference_for(state);
  if (!fr_require_yield(&inf, owner, index))
    return fr_op_error(yield, "%s", inf.problem);
  fr_facts_leave(&state->facts, mark);
  state->seen_types = (fr_map){0};
  state->op = owner;
  return true;
}

static bool bind_regions(binder *state, MlirOperation op) {
  size_t regions = (size_t)mlirOperationGetNumRegions(op);
  for (size_t r = 0; r < regions; r++) {
    MlirBlock block = fr_body(op, r);
    for (size_t i = 0; i < fr_argument_count(block); i++) {
      const char *name = undefined_in_type(state, fr_type(fr_argument(block, i)));
      if (name)
        return fr_op_error(op, "no argument's size and no earlier op defines symbol '%s'", name);
    }
    fr_inference inf = inference_for(state);
    if (!fr_bind_region_arguments(&inf, op, r))
      return fr_op_error(op, "%s", inf.problem);
  }
  for (size_t r = 0; r < regions; r++)
    if (!bind_region(state, op, r))
      return false;
  return true;
}

static bool check_outer_sizes(binder *state, MlirOperation op) {
  for (size_t i = 0; i < fr_result_count(op); i++) {
    const char *name = undefined_in_type(state, fr_type(fr_result(op, i)));
    if (name)
      return fr_op_error(op, "result %zu has the size '%s', which exists only inside its region", i,
                         name);
  }
  return true;
}

static bool bind_op(binder *state, MlirOperation op) {
  if (!fr_graph_op_of(op))
    return fr_op_error(op, "a function on tensors may hold only graph ops");
  if (!check_symbols(state, op) || !bind_regions(state, op))
    return false;
  fr_inference inf = inference_for(state);
  if (!fr_graph_infer(&inf, op, true))
    return fr_op_error(op, "%s", inf.problem);
  if (fr_is_control(op))
    return check_outer_sizes(state, op);
  if (fr_graph_is_composite(op))
    return expand_composite(state, op);
  if (fr_op_is(op, "graph.split"))
    return expand_split(state, op);
  if (fr_op_is(op, "graph.weight"))
    return check_weight(state, op);
  if (fr_op_is(op, "graph.check") && !inf.unproven)
    mlirOperationDestroy(op);
  return true;
}

// Defines the symbols that are whole sizes of arguments.
static bool read_arguments(binder *state, MlirOperation function) {
  MlirBlock body = fr_body(function, 0);
  for (size_t i = 0; i < fr_argument_count(body); i++) {
    MlirValue argument = fr_argument(body, i);
    const char *problem = fr_type_problem(fr_type(argument));
    MlirAttribute name = fr_signature_attr(function, "arg_attrs", i, "graph.name");
    if (name.ptr && !mlirAttributeIsAString(name))
      problem = "graph.name must be a string";
    if (problem)
      return fr_error_at(mlirValueGetLocation(argument), "argument %zu: %s", i, problem);
    fr_shape shape = fr_shape_of(argument);
    for (size_t axis = 0; axis < shape.rank; axis++)
      if (fr_size_symbol_name(shape.sizes[axis]))
        fr_facts_define(&state->facts, shape.sizes[axis]);
  }
  for (size_t i = 0; i < fr_argument_count(body); i++) {
    const char *name = undefined_in_type(state, fr_type(fr_argument(body, i)));
    if (name)
      return fr_error_at(mlirValueGetLocation(fr_argument(body, i)),
                         "argument %zu: symbol '%s' must be the whole size of some argument's axis",
                         i, name);
  }
  return true;
}

static void name_unknown_sizes(binder *state, MlirBlock body) {
  // New names must also avoid those that ops define further on.
  fr_facts later = {.arena = state->arena};
  fr_op_list ops = fr_collect_ops(state->arena, mlirBlockGetParentOperation(body), NULL);
  for (size_t i = 0; i < ops.count; i++) {
    fr_size symbol = symbol_defined_by(ops.items[i]);
    if (symbol.terms.ptr)
      fr_facts_define(&later, symbol);
  }
  for (size_t i = 0; i < fr_argument_count(body); i++) {
    fr_shape shape = fr_shape_of(fr_argument(body, i));
    for (size_t axis = 0; axis < shape.rank; axis++)
      while (!fr_size_is_known(shape.sizes[axis])) {
        fr_size symbol = fr_facts_fresh_symbol(&later, state->context);
        if (fr_facts_define(&state->facts, symbol))
          shape.sizes[axis] = symbol;
      }
    mlirValueSetType(fr_argument(body, i), fr_shape_type(state->context, &shape));
  }
}

static bool bind_alias(binder *state, size_t result, MlirAttribute alias, bool *taken) {
  MlirOperation ret = state->op;
  MlirBlock body = mlirOperationGetBlock(ret);
  bool is_number = mlirAttributeIsAInteger(alias) &&
                   fr_dtype_is(fr_dtype_of_type(mlirAttributeGetType(alias)), FR_KIND_INTEGER);
  size_t index = is_number ? (size_t)mlirIntegerAttrGetValueSInt(alias) : SIZE_MAX;
  if (index >= fr_argument_count(body))
    return fr_op_error(ret, "graph.alias of result %zu must be the number of an argument, not %s",
                       result, fr_attr_text(alias));
  if (taken[index])
    return fr_op_error(ret, "two results alias argument %zu", index);
  taken[index] = true;

  fr_shape value = fr_shape_of(fr_operand(ret, result));
  fr_shape argument = fr_shape_of(fr_argument(body, index));
  fr_inference inf = inference_for(state);
  return fr_require_same_type(&inf, &value, &argument) ||
         fr_op_error(ret, "result %zu aliases argument %zu: %s", result, index, inf.problem);
}

static bool bind_results(binder *state, MlirOperation function) {
  MlirBlock body = fr_body(function, 0);
  size_t inputs = fr_argument_count(body), results = fr_operand_count(state->op);
  bool *aliased = FR_NEW(state->arena, bool, inputs);
  MlirType *types = FR_NEW(state->arena, MlirType, inputs + results);
  for (size_t i = 0; i < inputs; i++)
    types[i] = fr_type(fr_argument(body, i));
  for (size_t i = 0; i < results; i++) {
    types[inputs + i] = fr_type(fr_operand(state->op, i));
    MlirAttribute alias = fr_signature_attr(function, "res_attrs", i, "graph.alias");
    if (alias.ptr && !bind_alias(state, i, alias, aliased))
      return false;
  }
  MlirType type = mlirFunctionTypeGet(state->context, (intptr_t)inputs, types, (intptr_t)results,
                                      types + inputs);
  fr_set_attr(function, "function_type", mlirTypeAttrGet(type));
  return true;
}

static bool bind_function(binder *state, MlirOperation function) {
  MlirBlock body = fr_body(function, 0);
  if (!body.ptr || mlirBlockGetNextInRegion(body).ptr)
    return fr_op_error(function, "a function on tensors must have exactly one block");
  if (!read_arguments(state, function))
    return false;
  name_unknown_sizes(state, body);
  FR_FOR_EACH_OP(op, body) {
    state->op = op;
    if (fr_op_is(op, "func.return") ? !bind_results(state, function) : !bind_op(state, op))
      return false;
  }
  return true;
}

static bool bind_module(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_map weights = {0};
  bool bound = true;
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    binder state = {mlirOperationGetContext(module), &arena, &weights, .facts = {.arena = &arena}};
    if (fr_is_graph_function(function))
      bound &= bind_function(&state, function);
  }
  fr_arena_release(&arena);
  return bound;
}

const fr_pass_def fr_graph_bind_sizes = {
    .flag = "graph-bind-sizes",
    .summary = "Name every size, and turn what ops require of sizes into checks.",
    .depends = "graph",
    .run = bind_module,
};
