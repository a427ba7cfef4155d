#include "lib/targets/math/term.h"

enum { MAX_OPERANDS = 3 };

typedef struct fr_term_node {
  fr_formula *formula;
  fr_builder *region;
  MlirType type;
  MlirValue value;  // null until the op is made
  const char *name; // NULL for a constant
  fr_term literal;
  int predicate; // of a comparison; else negative
  size_t operand_count;
  fr_term operands[MAX_OPERANDS];
} node;

static bool is_float(MlirType type) { return mlirTypeIsAFloat(fr_element_type(type)); }

static MlirType integer_type(MlirType any, unsigned width) {
  return mlirIntegerTypeGet(mlirTypeGetContext(any), width);
}

static fr_term new_term(fr_formula *formula, MlirType type) {
  node *n = FR_NEW(&formula->arena, node, 1);
  *n = (node){.formula = formula, .region = formula->region, .type = type, .predicate = -1};
  return (fr_term){.node = n};
}

fr_term fr_term_of(fr_formula *formula, MlirValue value) {
  fr_term term = new_term(formula, fr_type(value));
  term.node->value = value;
  return term;
}

MlirType fr_term_type(fr_term term) { return term.node->type; }

static MlirValue make_op(const node *n) {
  if (!n->name) {
    return is_float(n->type) ? fr_const_float(n->region, n->type, n->literal.real)
                             : fr_const_int(n->region, n->type, n->literal.integer);
  }
  MlirValue in[MAX_OPERANDS];
  for (size_t i = 0; i < n->operand_count; i++)
    in[i] = fr_term_value(n->operands[i]);
  MlirAttribute predicate = {NULL};
  if (n->predicate >= 0)
    predicate = fr_int_attr(n->region->context, n->predicate);
  return fr_emit_with(n->region, n->name, n->type, (fr_values){in, n->operand_count},
                      FR_ATTRS({"predicate", predicate}));
}

MlirValue fr_term_value(fr_term term) {
  if (!term.node->value.ptr)
    term.node->value = make_op(term.node);
  return term.node->value;
}

fr_term fr_term_like(fr_term term, fr_term model) {
  if (term.node)
    return term;
  fr_term constant = new_term(model.node->formula, model.node->type);
  constant.node->literal = term;
  return constant;
}

// The result and the literals get the type of the last operand that has one.
static fr_term describe(const char *name, const fr_term *operands, size_t count) {
  size_t model = count - 1;
  while (model > 0 && !operands[model].node)
    model--;
  fr_term term = new_term(operands[model].node->formula, fr_term_type(operands[model]));
  term.node->name = name;
  term.node->operand_count = count;
  for (size_t i = 0; i < count; i++)
    term.node->operands[i] = fr_term_like(operands[i], operands[model]);
  return term;
}

fr_term fr_term_unary(const char *name, fr_term x) { return describe(name, &x, 1); }

fr_term fr_term_binary(const char *name, fr_term x, fr_term y) {
  return describe(name, (fr_term[]){x, y}, 2);
}

fr_term fr_term_fma(fr_term x, fr_term y, fr_term z) {
  return describe("math.fma", (fr_term[]){x, y, z}, 3);
}

fr_term fr_term_select(fr_term condition, fr_term x, fr_term y) {
  return describe("arith.select", (fr_term[]){condition, x, y}, 3);
}

fr_term fr_term_cast(const char *name, fr_term x, MlirType element) {
  fr_term term = fr_term_unary(name, x);
  term.node->type = fr_type_like(term.node->type, element);
  return term;
}

fr_term fr_term_compare(int predicate, fr_term x, fr_term y) {
  fr_term term = fr_term_binary("arith.cmpi", x, y);
  node *n = term.node;
  if (is_float(n->type))
    n->name = "arith.cmpf";
  n->type = fr_type_like(n->type, integer_type(n->type, 1));
  n->predicate = predicate;
  return term;
}

fr_term fr_term_reinterpret(fr_term x) {
  MlirType from = fr_element_type(fr_term_type(x));
  if (is_float(from))
    return fr_term_cast("arith.bitcast", x, integer_type(from, mlirFloatTypeGetWidth(from)));
  fr_dtype to = mlirIntegerTypeGetWidth(from) == 32 ? FR_FLOAT32 : FR_FLOAT64;
  return fr_term_cast("arith.bitcast", x, fr_type_of_dtype(mlirTypeGetContext(from), to));
}

// Control flow.

static MlirValue any_lane(fr_builder *b, fr_term condition) {
  MlirValue lanes = fr_term_value(condition);
  if (!mlirTypeIsAVector(fr_type(lanes)))
    return lanes;
  MlirAttribute kind = mlirAttributeParseGet(b->context, fr_str("#vector.kind<or>"));
  return fr_emit_with(b, "vector.reduction", fr_element_type(fr_type(lanes)), FR_VALUES(lanes),
                      FR_ATTRS({"kind", kind}));
}

static fr_values values_of(const fr_term *state, size_t count, MlirValue *out) {
  for (size_t i = 0; i < count; i++)
    out[i] = fr_term_value(state[i]);
  return (fr_values){out, count};
}

static fr_types types_of(const fr_term *state, size_t count, MlirType *out) {
  for (size_t i = 0; i < count; i++)
    out[i] = fr_term_type(state[i]);
  return (fr_types){out, count};
}

// The time during which the regions of `op` are filled. Terms from outside that are first needed
// then have to go ahead of `op`.
typedef struct nesting {
  fr_formula *formula;
  fr_builder *outer;
  MlirOperation outer_before;
  MlirOperation op;
} nesting;

static nesting begin_nesting(fr_formula *formula, MlirOperation op, fr_builder *inner) {
  nesting nest = {formula, formula->region, formula->region->before, op};
  nest.outer->before = op;
  formula->region = inner;
  return nest;
}

// Yields `state` from the open region, and replaces it with the op's results.
static void end_nesting(const nesting *nest, fr_term *state, size_t count) {
  MlirValue values[FR_MAX_CARRIED];
  fr_yield(nest->formula->region, values_of(state, count, values));
  nest->outer->before = nest->outer_before;
  nest->formula->region = nest->outer;
  for (size_t i = 0; i < count; i++)
    state[i] = fr_term_of(nest->formula, fr_result(nest->op, i));
}

void fr_term_if_any(fr_term condition, fr_term *state, size_t count, fr_term_update *update,
                    const void *data) {
  fr_formula *formula = condition.node->formula;
  MlirValue values[FR_MAX_CARRIED];
  MlirType types[FR_MAX_CARRIED];
  fr_values unchanged = values_of(state, count, values);
  MlirValue taken = any_lane(formula->region, condition);
  fr_branch branch = fr_if_else(formula->region, taken, types_of(state, count, types));
  fr_yield(&branch.otherwise, unchanged);

  nesting nest = begin_nesting(formula, branch.op, &branch.then);
  update(state, data);
  end_nesting(&nest, state, count);
}

// Makes `state` the last `count` arguments of the open region.
static void read_carried(fr_formula *formula, fr_term *state, size_t count) {
  MlirBlock block = formula->region->block;
  for (size_t i = 0; i < count; i++)
    state[i] = fr_term_of(formula, fr_argument(block, fr_argument_count(block) - count + i));
}

void fr_term_while_any(fr_term_test *test, fr_term *state, size_t count, fr_term_update *update,
                       const void *data) {
  fr_formula *formula = state[0].node->formula;
  MlirValue values[1 + FR_MAX_CARRIED];
  MlirType type_items[FR_MAX_CARRIED];
  fr_types types = types_of(state, count, type_items);
  fr_op_spec spec = {.operands = values_of(state, count, values), .results = types, .regions = 2};
  MlirOperation op = fr_create(formula->region, "scf.while", spec);
  fr_builder head = fr_builder_in_new_block(formula->region, op, 0, types);
  fr_builder body = fr_builder_in_new_block(formula->region, op, 1, types);

  nesting nest = begin_nesting(formula, op, &head);
  read_carried(formula, state, count);
  values[0] = any_lane(&head, test(state, data));
  values_of(state, count, values + 1);
  fr_create(&head, "scf.condition", (fr_op_spec){.operands = {values, 1 + count}});

  formula->region = &body;
  read_carried(formula, state, count);
  update(state, data);
  end_nesting(&nest, state, count);
}

// items[index], by scalar selects: there is no memory to keep a table in.
static MlirValue look_up(fr_builder *b, const double *items, int count, MlirValue index,
                         MlirType type) {
  MlirType element = fr_element_type(type);
  MlirValue item = fr_const_float(b, element, items[0]);
  for (int i = 1; i < count; i++) {
    MlirValue reached = fr_cmpi(b, FR_UGE, index, fr_const_int(b, fr_type(index), i));
    item = fr_select(b, reached, fr_const_float(b, element, items[i]), item);
  }
  return mlirTypeIsAVector(type) ? fr_emit(b, "vector.broadcast", type, FR_VALUES(item)) : item;
}

void fr_term_for_each(const double *items, int item_count, fr_term *state, size_t count,
                      fr_term_step *step, const void *data) {
  fr_formula *formula = state[0].node->formula;
  fr_builder *b = formula->region;
  MlirType type = fr_term_type(state[0]);
  MlirValue values[FR_MAX_CARRIED];
  MlirValue begin = fr_const_int(b, integer_type(type, 32), 0);
  MlirValue end = fr_const_int(b, fr_type(begin), item_count);
  MlirValue one = fr_const_int(b, fr_type(begin), 1);
  fr_loop loop = fr_for(b, begin, end, one, values_of(state, count, values));

  nesting nest = begin_nesting(formula, loop.op, &loop.body);
  read_carried(formula, state, count);
  step(state, fr_term_of(formula, look_up(&loop.body, items, item_count, loop.index, type)), data);
  end_nesting(&nest, state, count);
}
