// The scalar code of a kernel: indices, loads, and each op's element.
#include "lib/passes/fusion/emit.h"
#include "lib/passes/passes.h"

static bool is_own_step(const fr_kernel_writer *w, fr_atom atom) {
  return w->step.value.ptr && fr_size_same(fr_size_of_atom(atom.attr), w->step.index);
}

static bool is_known_to_host(fr_atom leaf, bool nested, void *writer) {
  (void)nested;
  return leaf.kind != FR_ATOM_INDEX ||
         (leaf.x.constant >= FR_FIRST_STEP && !is_own_step(writer, leaf));
}

static bool is_invariant(fr_kernel_writer *w, fr_size size) {
  return fr_size_each_leaf(size, is_known_to_host, w);
}

// What no counter changes is the host's to compute.
static MlirValue emit_invariant(fr_kernel_writer *w, fr_size size) {
  if (size.terms.ptr)
    return fr_kernel_parameter(w, fr_host_size(w->host, size));
  MlirAttribute key = fr_int_attr(w->top.context, size.constant);
  MlirValue value = {fr_map_get(&w->parameters, key.ptr)};
  if (!value.ptr) {
    value = fr_const_index(&w->top, size.constant);
    fr_map_put(w->host->plan->arena, &w->parameters, key.ptr, value.ptr);
  }
  return value;
}

// Only reshapes divide positions, and by sizes of a tensor: where such a size is not positive, no
// element is wanted. So those quotients keep their dividend's sign.
static bool is_natural(fr_kernel_writer *w, fr_size position) {
  fr_atom atom;
  if (position.constant >= 0 && fr_size_match_atom(position, &atom) &&
      atom.kind == FR_ATOM_FLOORDIV && !is_invariant(w, atom.x))
    return is_natural(w, atom.x);
  return fr_size_proven_le(fr_size_of(0), position);
}

// Null for a counter that another counts for.
static MlirValue emit_varying_atom(fr_kernel_writer *w, fr_scope *scope, fr_atom atom) {
  if (atom.kind == FR_ATOM_INDEX)
    return fr_emit_variable(w, is_own_step(w, atom) ? &w->step
                                                    : w->group->variables.items[atom.x.constant]);
  MlirValue value = {fr_map_get(&scope->atoms, atom.attr.ptr)};
  if (!value.ptr) {
    MlirValue x = fr_emit_index(w, scope, atom.x);
    MlirValue y = fr_emit_index(w, scope, atom.y);
    fr_builder *b = &scope->builder;
    value =
        atom.kind == FR_ATOM_FLOORDIV && is_natural(w, atom.x)
            ? fr_binary(b, "arith.divsi", x, fr_index_max(b, y, emit_invariant(w, fr_size_of(1))))
            : fr_emit_atom(b, atom, x, y);
    fr_map_put(w->host->plan->arena, &scope->atoms, atom.attr.ptr, value.ptr);
  }
  return value;
}

static bool find_varying_atom(fr_kernel_writer *w, fr_size index, fr_atom *out) {
  bool found = false;
  for (size_t t = 0; t < fr_size_term_count(index); t++)
    for (size_t f = 0; f < fr_size_degree(index, t); f++) {
      // The outermost counter first, so that the start of the sum leaves the inner loops.
      fr_atom atom = fr_size_atom(index, t, f);
      bool is_earlier = !found || (atom.kind == FR_ATOM_INDEX && out->kind == FR_ATOM_INDEX &&
                                   atom.x.constant < out->x.constant);
      if (is_earlier && !is_invariant(w, fr_size_of_atom(atom.attr))) {
        *out = atom;
        found = true;
      }
    }
  return found;
}

// Leaves the invariant part in *index. Null if that is all of it.
static MlirValue emit_varying_part(fr_kernel_writer *w, fr_scope *scope, fr_size *index) {
  MlirValue sum = {0};
  fr_atom atom;
  while (find_varying_atom(w, *index, &atom)) {
    fr_size factor;
    fr_size_factor_out(*index, atom.attr, &factor, index);
    MlirValue term = emit_varying_atom(w, scope, atom);
    if (!term.ptr)
      continue;
    if (!fr_size_is(factor, 1))
      term = fr_index_mul(&scope->builder, term, fr_emit_index(w, scope, factor));
    sum = sum.ptr ? fr_index_add(&scope->builder, sum, term) : term;
  }
  return sum;
}

MlirValue fr_emit_index(fr_kernel_writer *w, fr_scope *scope, fr_size index) {
  MlirValue sum = emit_varying_part(w, scope, &index);
  if (sum.ptr && fr_size_is(index, 0))
    return sum;
  MlirValue rest = emit_invariant(w, index);
  return sum.ptr ? fr_index_add(&scope->builder, sum, rest) : rest;
}

// A constant start is a parameter too, so that kernels on different slices come out equal.
MlirValue fr_emit_offset(fr_kernel_writer *w, fr_scope *scope, fr_size offset) {
  MlirValue sum = emit_varying_part(w, scope, &offset);
  if (fr_size_is(offset, 0))
    return sum.ptr ? sum : emit_invariant(w, offset);
  MlirValue start = fr_kernel_parameter(w, fr_host_size(w->host, offset));
  return sum.ptr ? fr_index_add(&scope->builder, sum, start) : start;
}

// Null if there is no condition.
static MlirValue emit_guard(fr_kernel_writer *w, fr_scope *scope, const fr_guard *guard) {
  MlirValue all = {0};
  for (; guard; guard = guard->outer) {
    MlirValue index = fr_emit_index(w, scope, guard->at_least_zero);
    MlirValue holds = fr_cmpi(&scope->builder, FR_SGE, index, emit_invariant(w, fr_size_of(0)));
    all = all.ptr ? fr_binary(&scope->builder, "arith.andi", all, holds) : holds;
  }
  return all;
}

MlirValue fr_widen_to_i64(fr_builder *b, MlirValue value, fr_dtype dtype) {
  if (fr_dtype_size(dtype) == 8)
    return value;
  return fr_emit(b, fr_dtype_is(dtype, FR_KIND_SIGNED) ? "arith.extsi" : "arith.extui",
                 mlirIntegerTypeGet(b->context, 64), FR_VALUES(value));
}

MlirValue fr_emit_variable(fr_kernel_writer *w, fr_variable *variable) {
  fr_element *source = variable->source;
  if (variable->value.ptr || !source)
    return variable->value;
  fr_builder *b = &source->scope->builder;
  MlirType i64 = mlirIntegerTypeGet(b->context, 64);
  fr_dtype dtype = source->tensor->shape.dtype;
  bool is_signed = fr_dtype_is(dtype, FR_KIND_SIGNED);

  MlirValue given = fr_widen_to_i64(b, fr_emit_element(w, source), dtype);
  MlirValue exists = emit_guard(w, source->scope, source->guard);
  MlirLocation outer = b->loc;
  b->loc = mlirOperationGetLocation(variable->for_op->op);
  MlirValue size = fr_rebind(b, emit_invariant(w, variable->extent), i64);
  MlirValue zero = fr_const_int(b, i64, 0);
  MlirValue index = given;
  if (is_signed) {
    MlirValue from_end = fr_binary(b, "arith.addi", given, size);
    index = fr_select(b, fr_cmpi(b, FR_SLT, given, zero), from_end, given);
  }
  MlirValue checked = exists.ptr ? fr_select(b, exists, index, zero) : index;
  MlirValue in_range = fr_cmpi(b, FR_ULT, checked, size);
  if (exists.ptr)
    in_range = fr_select(b, exists, in_range, fr_const_int(b, fr_type(exists), 1));
  fr_kernel_check(b, in_range, "index",
                  fr_format(b->context, "%s: index {0%s} is out of range for axis %zu of size {1}",
                            fr_op_name(variable->for_op->op), is_signed ? "" : "u", variable->axis),
                  FR_VALUES(given, size));
  // The clamp changes no index that passed. It bounds those of lanes that are masked off.
  MlirValue clamped = fr_index_max(b, fr_index_min(b, index, size), zero);
  variable->value = fr_to_index(b, clamped);
  b->loc = outer;
  return variable->value;
}

static bool is_half(fr_dtype dtype) { return dtype == FR_FLOAT16 || dtype == FR_BFLOAT16; }

MlirValue fr_emit_load(fr_builder *b, MlirValue buffer, MlirValue offset, MlirValue mask) {
  fr_dtype dtype = fr_layout_of(fr_type(buffer)).dtype;
  MlirValue value = fr_kernel_load(b, fr_storage_type(b->context, dtype), buffer, offset, mask);
  return is_half(dtype) ? fr_emit(b, "arith.extf", mlirF32TypeGet(b->context), FR_VALUES(value))
                        : value;
}

void fr_emit_store(fr_builder *b, MlirValue value, MlirValue buffer, MlirValue offset) {
  fr_dtype dtype = fr_layout_of(fr_type(buffer)).dtype;
  if (is_half(dtype))
    value = fr_emit(b, "arith.truncf", fr_storage_type(b->context, dtype), FR_VALUES(value));
  fr_kernel_store(b, value, buffer, offset, (MlirValue){0});
}

static MlirValue emit_loaded(fr_kernel_writer *w, fr_element *element, MlirValue buffer) {
  MlirValue offset = fr_emit_offset(w, element->scope, element->offset);
  MlirValue mask = emit_guard(w, element->scope, element->guard);
  return fr_emit_load(&element->scope->builder, buffer, offset, mask);
}

// Whether `difference` is an element of a tensor minus a maximum that this element took part in.
static bool is_below_its_peak(const fr_element *difference) {
  if (!fr_op_is(difference->tensor->op, "graph.subtract") || difference->inputs.count != 2 ||
      is_half(difference->tensor->shape.dtype))
    return false;
  const fr_element *x = difference->inputs.items[0], *peak = difference->inputs.items[1];
  while (fr_is_view(peak->tensor) && peak->inputs.count)
    peak = peak->inputs.items[0];
  MlirOperation op = peak->tensor->op;
  if (!fr_op_is(op, "graph.max") || peak->tensor->operands.items[0] != x->tensor)
    return false;
  for (size_t d = 0, reduced = 0; d < x->tensor->shape.rank; d++) {
    if (reduced < fr_graph_int_count(op, "axes") &&
        fr_graph_int_at(op, "axes", reduced) == (int64_t)d)
      reduced++;
    else if (!fr_size_same(x->position[d], peak->position[d - reduced]))
      return false;
  }
  return true;
}

static MlirValue emit_elementwise(fr_kernel_writer *w, fr_element *element) {
  fr_scalar inputs[3] = {0};
  for (size_t i = 0; i < element->inputs.count; i++) {
    fr_element *input = element->inputs.items[i];
    inputs[i] = (fr_scalar){fr_emit_element(w, input), input->tensor->shape.dtype};
  }
  fr_tensor_plan *tensor = element->tensor;
  MlirValue value = fr_graph_emit_elementwise(&element->scope->builder, tensor->op, inputs);
  if (fr_op_is(tensor->op, "graph.exp") && is_below_its_peak(element->inputs.items[0]))
    fr_set_attr(fr_definer(value), FR_ATTR_NONPOSITIVE, mlirUnitAttrGet(w->top.context));
  // Softmax subtracts the largest product from each. Were the multiplication fused with that
  // subtraction in one loop only, huge scores would miss their own maximum by a rounding error.
  MlirOperation product = fr_definer(value);
  if (tensor->round.requests.count > 1 && fr_op_is(product, "arith.mulf"))
    fr_set_attr(product, "fastmath",
                mlirAttributeParseGet(w->top.context, fr_str("#arith.fastmath<none>")));
  return value;
}

// Of a pad or a concat: the first input that exists here, or else the last.
static MlirValue emit_choice(fr_kernel_writer *w, fr_element *element) {
  size_t count = element->inputs.count;
  MlirValue value = fr_emit_element(w, element->inputs.items[count - 1]);
  for (size_t i = count - 1; i-- > 0;) {
    fr_element *piece = element->inputs.items[i];
    MlirValue own = fr_emit_element(w, piece);
    MlirValue exists = emit_guard(w, element->scope, piece->guard);
    value = exists.ptr ? fr_select(&element->scope->builder, exists, own, value) : own;
  }
  return value;
}

static MlirValue emit_computed(fr_kernel_writer *w, fr_element *element) {
  fr_tensor_plan *tensor = element->tensor;
  fr_builder *b = &element->scope->builder;
  MlirType i64 = mlirIntegerTypeGet(b->context, 64);
  switch (tensor->role) {
  case FR_ROLE_SPLAT:
    return fr_graph_emit_constant(b, fr_get_attr(tensor->op, "value"), 0);
  case FR_ROLE_IOTA:
    return fr_rebind(b, fr_emit_index(w, element->scope, element->position[0]), i64);
  case FR_ROLE_SIZE:
    return fr_rebind(b, emit_invariant(w, fr_graph_size_attr(tensor->op, "value")), i64);
  case FR_ROLE_ELEMENTWISE:
    return emit_elementwise(w, element);
  case FR_ROLE_PAD:
  case FR_ROLE_CONCAT:
    return emit_choice(w, element);
  case FR_ROLE_MATMUL: // in a score
    fr_emit_reduction(w, *b, element);
    return element->value;
  default: // a view or a gather; other reductions are emitted before anything asks for them
    for (size_t i = 0; i < element->indices.count; i++)
      fr_emit_variable(w, element->indices.items[i]);
    return fr_emit_element(w, element->inputs.items[0]);
  }
}

MlirValue fr_emit_element(fr_kernel_writer *w, fr_element *element) {
  if (element->value.ptr)
    return element->value;
  fr_builder *b = &element->scope->builder;
  MlirLocation outer = b->loc;
  MlirValue destination = w->destination;
  switch (element->how) {
  case FR_ELEMENT_LOADED:
    element->value =
        emit_loaded(w, element, fr_kernel_parameter(w, element->tensor->round.storage->flat));
    break;
  case FR_ELEMENT_RELOADED:
    element->value = emit_loaded(w, element, destination);
    break;
  case FR_ELEMENT_SHARED:
    element->value = element->inputs.items[0]->value;
    break;
  default:
    b->loc = mlirOperationGetLocation(element->tensor->op);
    element->value = emit_computed(w, element);
    if (element->how == FR_ELEMENT_KEPT)
      fr_emit_store(b, element->value, destination,
                    fr_emit_offset(w, element->scope, element->offset));
  }
  b->loc = outer;
  return element->value;
}
