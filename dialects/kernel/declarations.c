// What a declared function promises, and what it asks of its launches.
#include "dialects/kernel/declarations.h"
#include "dialects/graph/inference.h"
#include "dialects/kernel/language.h"
#include "lib/ir/inspect.h"

#include <string.h>

static const char *text_or(MlirAttribute name, const char *fallback) {
  return name.ptr && mlirAttributeIsAString(name) ? fr_string_of_attr(name) : fallback;
}

static const char *function_name(MlirOperation function) {
  return text_or(fr_get_attr(function, FR_KERNEL_NAME), NULL);
}

bool fr_is_declared(MlirOperation function) {
  return (fr_op_is(function, "kernel.func") || fr_op_is(function, "func.func")) &&
         fr_body(function, 0).ptr && function_name(function);
}

bool fr_parameter_has(MlirOperation function, size_t parameter, const char *attribute) {
  return fr_signature_attr(function, "arg_attrs", parameter, attribute).ptr;
}

// Null unless `value` is a parameter of a declared function that has the attribute.
static MlirAttribute declared(MlirValue value, const char *attribute) {
  if (fr_definer(value).ptr || !fr_is_declared(fr_owner_of(value)))
    return mlirAttributeGetNull();
  size_t number = (size_t)mlirBlockArgumentGetArgNumber(value);
  return fr_signature_attr(fr_owner_of(value), "arg_attrs", number, attribute);
}

const char *fr_buffer_name(MlirValue buffer) {
  MlirValue source = fr_buffer_source(buffer);
  MlirOperation maker = fr_definer(source);
  return text_or(maker.ptr ? fr_get_attr(maker, FR_KERNEL_NAME) : declared(source, FR_KERNEL_NAME),
                 "a buffer");
}

static bool is_read_only(MlirValue buffer) {
  return declared(fr_buffer_source(buffer), FR_KERNEL_READ_ONLY).ptr;
}

// Unknown if nothing says what it is.
static fr_size size_of(MlirValue buffer, size_t axis) {
  fr_buffer_layout layout = fr_layout_of(fr_type(buffer));
  if (layout.sizes[axis] != FR_DYNAMIC)
    return fr_size_of(layout.sizes[axis]);
  MlirAttribute sizes = declared(buffer, FR_KERNEL_SIZES);
  if (fr_is_kernel_sizes(sizes) && fr_attr_parameter_count(sizes) == layout.rank)
    return fr_kernel_size_at(sizes, axis);
  MlirValue known = fr_known_dim(buffer, axis);
  MlirOperation dim = known.ptr ? fr_definer(known) : (MlirOperation){0};
  return fr_op_is(dim, "kernel.dim") ? size_of(fr_operand(dim, 0), fr_part_taken(dim))
                                     : FR_SIZE_UNKNOWN;
}

// A symbol may stand for a static size too, to tie it to those of other parameters.
static fr_size declared_size(MlirValue parameter, size_t axis) {
  MlirAttribute sizes = declared(parameter, FR_KERNEL_SIZES);
  bool is_listed = fr_is_kernel_sizes(sizes) &&
                   fr_attr_parameter_count(sizes) == fr_layout_of(fr_type(parameter)).rank;
  return is_listed ? fr_kernel_size_at(sizes, axis) : FR_SIZE_UNKNOWN;
}

fr_shape fr_anonymous_shape(MlirValue buffer, size_t number) {
  MlirContext context = mlirValueGetContext(buffer);
  if (!fr_is_buffer(fr_type(buffer)))
    return (fr_shape){0};
  fr_buffer_layout layout = fr_layout_of(fr_type(buffer));
  fr_shape shape = {.dtype = layout.dtype, .rank = layout.rank};
  for (size_t d = 0; d < layout.rank; d++)
    shape.sizes[d] = layout.sizes[d] != FR_DYNAMIC
                         ? fr_size_of(layout.sizes[d])
                         : fr_size_symbol(context, fr_format(context, "_%zu[%zu]", number, d));
  return shape;
}

typedef struct binding {
  fr_size size;
  const char *place;
} binding;

typedef struct matcher {
  fr_arena *arena;
  MlirContext context;
  const char *name;
  fr_map bindings; // by the names of the function's symbols
  fr_size_demands *open;
  const char *problem;
} matcher;

static fr_size bound_size(fr_size symbol, void *data) {
  matcher *m = data;
  const binding *bound = fr_map_get(&m->bindings, fr_size_symbol_name(symbol));
  if (!bound)
    m->problem = fr_format(m->context, "%s: the size '%s' must be the whole size of some axis",
                           m->name, fr_size_symbol_name(symbol));
  return bound ? bound->size : FR_SIZE_UNKNOWN;
}

// As in a graph, two sizes that the user named differently are taken to differ.
static bool are_different(fr_size x, fr_size y) {
  bool are_plain = (fr_size_is_users_symbol(x) || fr_size_is_constant(x)) &&
                   (fr_size_is_users_symbol(y) || fr_size_is_constant(y));
  return are_plain || fr_size_proven_different(x, y);
}

static void demand(matcher *m, const char *place, fr_size given, fr_size wanted,
                   const char *reason) {
  if (m->problem || fr_size_same(given, wanted))
    return;
  const char *message = fr_format(m->context, "%s: %s has size {0}, but %s {1}",
                                  fr_escape_braces(m->context, m->name), place, reason);
  if (are_different(given, wanted))
    m->problem = fr_fill_message(m->context, message, given, wanted);
  else
    FR_PUSH(m->arena, *m->open, (fr_size_demand){given, wanted, message});
}

static void match_axis(matcher *m, MlirValue parameter, size_t axis, fr_size given,
                       bool expressions) {
  const char *place = fr_format(m->context, "axis %zu of '%s'", axis,
                                fr_escape_braces(m->context, fr_buffer_name(parameter)));
  fr_size size = declared_size(parameter, axis);
  const char *symbol = fr_size_symbol_name(size);
  const binding *first = symbol ? fr_map_get(&m->bindings, symbol) : NULL;
  int64_t fixed = fr_layout_of(fr_type(parameter)).sizes[axis];
  if (expressions) {
    if (!symbol && fr_size_is_known(size) && !fr_size_is(size, fixed))
      demand(m, place, given, fr_size_substitute(size, bound_size, m), "must have size");
    return;
  }
  if (fixed != FR_DYNAMIC)
    demand(m, place, given, fr_size_of(fixed), "must have size");
  if (first)
    demand(m, place, given, first->size, fr_format(m->context, "%s has size", first->place));
  else if (symbol)
    fr_map_put(m->arena, &m->bindings, symbol,
               fr_arena_copy(m->arena, &(binding){given, place}, sizeof(binding)));
}

static const char *match_type(const matcher *m, MlirValue parameter, const fr_shape *given) {
  fr_buffer_layout layout = fr_layout_of(fr_type(parameter));
  if (given->dtype != layout.dtype)
    return fr_format(m->context, "%s: '%s' must be %s, but is given %s", m->name,
                     fr_buffer_name(parameter), fr_dtype_name(layout.dtype),
                     given->dtype ? fr_dtype_name(given->dtype) : "no buffer");
  if (given->rank != layout.rank)
    return fr_format(m->context, "%s: '%s' must have rank %zu, but is given rank %zu", m->name,
                     fr_buffer_name(parameter), layout.rank, given->rank);
  return NULL;
}

const char *fr_match_parameters(fr_arena *arena, MlirOperation function, const fr_shape *given,
                                fr_size_demands *open) {
  matcher m = {arena, mlirOperationGetContext(function), function_name(function), .open = open};
  m.name = m.name ? m.name : fr_symbol_name(function);
  MlirBlock body = fr_body(function, 0);
  for (int expressions = 0; expressions < 2; expressions++)
    for (size_t i = 0; !m.problem && i < fr_argument_count(body); i++) {
      MlirValue parameter = fr_argument(body, i);
      if (!fr_is_buffer(fr_type(parameter)))
        continue;
      m.problem = match_type(&m, parameter, &given[i]);
      for (size_t d = 0; !m.problem && d < given[i].rank; d++)
        match_axis(&m, parameter, d, given[i].sizes[d], expressions);
    }
  return m.problem;
}

static bool verify_argument(MlirOperation call, MlirOperation callee, size_t number) {
  MlirValue given = fr_operand(call, number), parameter = fr_argument(fr_body(callee, 0), number);
  if (!fr_is_buffer(fr_type(parameter)))
    return !fr_rebind_obstacle(fr_type(given), fr_type(parameter)) ||
           fr_op_error(call, "%s: argument %zu must be %s, but is %s", function_name(callee),
                       number, fr_type_text(fr_type(parameter)), fr_type_text(fr_type(given)));
  return !fr_is_buffer(fr_type(given)) || !is_read_only(given) || is_read_only(parameter) ||
         fr_op_error(call, "%s may write to '%s', but is given '%s', which is only an input",
                     function_name(callee), fr_buffer_name(parameter), fr_buffer_name(given));
}

bool fr_verify_declared_call(MlirOperation call, MlirOperation callee) {
  fr_arena arena = {0};
  size_t count = fr_operand_count(call);
  fr_shape *given = FR_NEW(&arena, fr_shape, count);
  bool valid = true;
  for (size_t i = 0; valid && i < count; i++) {
    valid = verify_argument(call, callee, i);
    given[i] = fr_anonymous_shape(fr_operand(call, i), i);
    for (size_t d = 0; d < given[i].rank; d++)
      if (fr_size_is_known(size_of(fr_operand(call, i), d)))
        given[i].sizes[d] = size_of(fr_operand(call, i), d);
  }
  const char *problem =
      valid ? fr_match_parameters(&arena, callee, given, &(fr_size_demands){0}) : NULL;
  fr_arena_release(&arena);
  return valid && (!problem || fr_op_error(call, "%s", problem));
}

static bool has_a_dictionary_for_each(MlirOperation function, MlirAttribute attrs) {
  intptr_t count = (intptr_t)fr_argument_count(fr_body(function, 0));
  bool has = mlirAttributeIsAArray(attrs) && mlirArrayAttrGetNumElements(attrs) == count;
  for (intptr_t i = 0; has && i < count; i++)
    has = mlirAttributeIsADictionary(mlirArrayAttrGetElement(attrs, i));
  return has;
}

bool fr_verify_declarations(MlirOperation function) {
  MlirAttribute attrs = fr_get_attr(function, "arg_attrs");
  if (attrs.ptr && !has_a_dictionary_for_each(function, attrs))
    return fr_op_error(function, "'arg_attrs' must have a dictionary for each parameter");
  if (!attrs.ptr || !fr_is_declared(function))
    return true;
  fr_arena arena = {0};
  fr_op_list ops = fr_collect_ops(&arena, function, NULL);
  bool valid = true;
  for (size_t i = 0; valid && i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    bool is_store = fr_op_is(op, "kernel.store");
    if ((is_store || fr_op_is(op, "kernel.atomic")) && is_read_only(fr_operand(op, is_store)))
      valid = fr_op_error(op, "'%s' is only an input: to write to it, declare it Out or InOut",
                          fr_buffer_name(fr_operand(op, is_store)));
  }
  fr_arena_release(&arena);
  return valid;
}
