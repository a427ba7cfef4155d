// What fusion needs to know about each tensor, found in one forward walk.
#include "dialects/graph/control.h"
#include "lib/ir/inspect.h"
#include "lib/ir/size_terms.h"
#include "lib/passes/fusion/plan.h"

#include <math.h>

enum { MAX_COST = 1000 };

static const struct {
  const char *name;
  fr_op_role role;
} roles[] = {
    {"graph.reshape", FR_ROLE_RESHAPE},
    {"graph.constant", FR_ROLE_MEMORY},
    {"graph.weight", FR_ROLE_MEMORY},
    {"graph.transpose", FR_ROLE_TRANSPOSE},
    {"graph.slice", FR_ROLE_SLICE},
    {"graph.broadcast", FR_ROLE_BROADCAST},
    {"graph.matmul", FR_ROLE_MATMUL},
    {"graph.sum", FR_ROLE_REDUCE},
    {"graph.prod", FR_ROLE_REDUCE},
    {"graph.max", FR_ROLE_REDUCE},
    {"graph.min", FR_ROLE_REDUCE},
    {"graph.argmax", FR_ROLE_REDUCE},
    {"graph.argmin", FR_ROLE_REDUCE},
    {"graph.iota", FR_ROLE_IOTA},
    {"graph.size", FR_ROLE_SIZE},
    {"graph.pad", FR_ROLE_PAD},
    {"graph.concat", FR_ROLE_CONCAT},
    {"graph.gather", FR_ROLE_GATHER},
    {"graph.update_slice", FR_ROLE_UPDATE},
    {"graph.cumulative_sum", FR_ROLE_CUMULATIVE},
    {"graph.scatter", FR_ROLE_SCATTER},
    {"graph.nonzero", FR_ROLE_NONZERO},
    {"graph.bind_size", FR_ROLE_BIND_SIZE},
    {"graph.transfer", FR_ROLE_TRANSFER},
    {"graph.softmax_matmul", FR_ROLE_MATMUL},
    {"graph.windows", FR_ROLE_WINDOWS},
    {"graph.argsort", FR_ROLE_SORT},
};

static bool find_role(MlirOperation op, fr_op_role *role) {
  *role = FR_ROLE_ELEMENTWISE;
  if (fr_graph_is_elementwise(op))
    return true;
  for (size_t i = 0; i < FR_COUNT(roles); i++) {
    if (!fr_op_is(op, roles[i].name))
      continue;
    bool is_splat =
        fr_op_is(op, "graph.constant") && mlirDenseElementsAttrIsSplat(fr_get_attr(op, "value"));
    *role = is_splat ? FR_ROLE_SPLAT : roles[i].role;
    return true;
  }
  return fr_op_error(op, "has no lowering to kernels; run --graph-simplify first");
}

bool fr_is_view(const fr_tensor_plan *tensor) {
  return tensor->role >= FR_ROLE_RESHAPE && tensor->role <= FR_ROLE_SLICE;
}

fr_tensor_plan *fr_stored_as(fr_tensor_plan *tensor) {
  while (tensor->role == FR_ROLE_RESHAPE)
    tensor = tensor->operands.items[0];
  return tensor;
}

static double typical_value(fr_size size);

static double typical_atom(fr_atom atom) {
  if (atom.kind == FR_ATOM_SYMBOL)
    return 100;
  double x = typical_value(atom.x), y = typical_value(atom.y);
  switch (atom.kind) {
  case FR_ATOM_FLOORDIV:
    return y != 0 ? floor(x / y) : 0;
  case FR_ATOM_MIN:
    return fmin(x, y);
  case FR_ATOM_MAX:
    return fmax(x, y);
  default:
    return x;
  }
}

static double typical_value(fr_size size) {
  double sum = (double)size.constant;
  for (size_t t = 0; t < fr_size_term_count(size); t++) {
    double product = (double)fr_size_coefficient(size, t);
    for (size_t f = 0; f < fr_size_degree(size, t); f++)
      product *= typical_atom(fr_size_atom(size, t, f));
    sum += product;
  }
  return sum;
}

double fr_typical_size(fr_size size) { return fmax(typical_value(size), 1); }

double fr_typical_count(const fr_shape *shape) {
  double count = 1;
  for (size_t i = 0; i < shape->rank; i++)
    count *= fr_typical_size(shape->sizes[i]);
  return count;
}

typedef struct definer_search {
  const fr_plan *plan;
  const fr_tensor_plan *last;
} definer_search;

static bool note_definer(const char *symbol, void *data) {
  definer_search *search = data;
  const fr_tensor_plan *definer = fr_map_get(&search->plan->definers, symbol);
  if (definer && (!search->last || definer->position > search->last->position))
    search->last = definer;
  return true;
}

const fr_tensor_plan *fr_last_definer(const fr_plan *plan, fr_size size,
                                      const fr_tensor_plan *after) {
  definer_search search = {plan, after};
  fr_size_each_symbol(size, note_definer, &search);
  return search.last;
}

const fr_tensor_plan *fr_shape_definer(const fr_plan *plan, const fr_shape *shape) {
  const fr_tensor_plan *definer = NULL;
  for (size_t d = 0; d < shape->rank; d++)
    definer = fr_last_definer(plan, shape->sizes[d], definer);
  return definer;
}

void fr_derive_from_operands(fr_tensor_plan *tensor) {
  fr_op_role role = tensor->role;
  bool is_pointwise = fr_is_view(tensor) || role == FR_ROLE_ELEMENTWISE;
  bool keeps_order =
      role == FR_ROLE_ELEMENTWISE || role == FR_ROLE_RESHAPE || role == FR_ROLE_BROADCAST;
  tensor->cost = role == FR_ROLE_ELEMENTWISE ? fr_graph_elementwise_cost(tensor->op) : 0;
  tensor->is_generated = role != FR_ROLE_MEMORY && role <= FR_ROLE_ELEMENTWISE;
  tensor->is_contiguous = keeps_order || role < FR_ROLE_RESHAPE || role >= FR_ROLE_REDUCE;
  tensor->is_invariant = role != FR_ROLE_SIZE && role != FR_ROLE_STEP && role < FR_ROLE_SLOT;
  for (size_t i = 0; i < tensor->shape.rank; i++)
    tensor->is_invariant &= fr_size_is_constant(tensor->shape.sizes[i]);

  double count = fr_typical_count(&tensor->shape);
  for (size_t i = 0; i < tensor->operands.count; i++) {
    const fr_tensor_plan *operand = tensor->operands.items[i];
    double operand_count = fr_typical_count(&operand->shape);
    tensor->is_generated &= operand->is_generated;
    tensor->is_invariant &= operand->is_invariant;
    if (is_pointwise && tensor->cost < MAX_COST)
      tensor->cost += operand->cost;
    if (keeps_order && operand_count > 1)
      tensor->is_contiguous &= operand->is_contiguous && operand_count == count;
  }
}

fr_tensor_plan *fr_add_tensor(fr_plan *plan, fr_region *region, MlirValue value) {
  fr_tensor_plan *tensor = FR_NEW(plan->arena, fr_tensor_plan, 1);
  tensor->position = plan->tensors.count;
  tensor->region = region;
  FR_PUSH(plan->arena, plan->tensors, tensor);
  if (value.ptr) {
    tensor->shape = fr_shape_of(value);
    fr_map_put(plan->arena, &plan->by_value, value.ptr, tensor);
  }
  return tensor;
}

static bool describe_op(fr_plan *plan, fr_region *region, MlirOperation op) {
  if (fr_op_is(op, "graph.custom"))
    return fr_describe_call(plan, region, op);
  fr_tensor_plan *tensor =
      fr_add_tensor(plan, region, fr_result_count(op) ? fr_result(op, 0) : (MlirValue){0});
  tensor->op = op;
  if (!find_role(op, &tensor->role))
    return false;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    FR_PUSH(plan->arena, tensor->operands, fr_map_get(&plan->by_value, fr_operand(op, i).ptr));
  fr_derive_from_operands(tensor);
  if (tensor->role == FR_ROLE_NONZERO || tensor->role == FR_ROLE_BIND_SIZE)
    fr_map_put(plan->arena, &plan->definers, fr_string_of_attr(fr_get_attr(op, "symbol")), tensor);
  return true;
}

void fr_add_result(fr_plan *plan, fr_region *region, fr_result_plan result) {
  fr_stored_as(result.tensor)->must_store = true;
  FR_PUSH(plan->arena, region->results, result);
}

static void describe_results(fr_plan *plan) {
  MlirOperation terminator = plan->body.terminator;
  for (size_t i = 0; i < fr_operand_count(terminator); i++) {
    fr_result_plan result = {.tensor = fr_map_get(&plan->by_value, fr_operand(terminator, i).ptr)};
    MlirAttribute alias = fr_signature_attr(plan->function, "res_attrs", i, "graph.alias");
    if (alias.ptr) {
      result.argument = plan->tensors.items[mlirIntegerAttrGetValueInt(alias)];
      plan->has_mutable_arguments = true;
    }
    fr_add_result(plan, &plan->body, result);
  }
}

bool fr_describe_block(fr_plan *plan, fr_region *region, MlirBlock block) {
  region->terminator = mlirBlockGetTerminator(block);
  FR_FOR_EACH_OP(op, block) {
    if (fr_op_is(op, "graph.check"))
      FR_PUSH(plan->arena, region->checks, op);
    else if (op.ptr != region->terminator.ptr &&
             !(fr_is_control(op) ? fr_describe_control : describe_op)(plan, region, op))
      return false;
  }
  return true;
}

bool fr_describe_function(fr_plan *plan) {
  MlirBlock body = fr_body(plan->function, 0);
  for (size_t i = 0; i < fr_argument_count(body); i++)
    fr_add_tensor(plan, &plan->body, fr_argument(body, i))->is_contiguous = true;
  if (!fr_describe_block(plan, &plan->body, body))
    return false;
  plan->body.end = plan->tensors.count;
  describe_results(plan);

  for (size_t i = 0; i < plan->tensors.count; i++) {
    const fr_tensor_plan *tensor = plan->tensors.items[i];
    for (size_t d = 0; d < tensor->shape.rank; d++)
      if (!fr_size_is_known(tensor->shape.sizes[d]))
        return fr_op_error(tensor->op.ptr ? tensor->op : plan->function,
                           "has a size without a name; run --graph-simplify first");
  }
  return true;
}
