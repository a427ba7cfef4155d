// A graph's life: its function, inputs and outputs, and its text.
#include "lib/frontend/graph_state.h"
#include "lib/frontend/handles.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

fr_status fr_graph_allocate(fr_graph **out) {
  static atomic_uint graphs_made;
  fr_graph *g = *out = calloc(1, sizeof *g);
  if (!g)
    return fr_status_create(FR_CODE_MEMORY, "out of memory for a graph");
  fr_status status = fr_graph_context_create(&g->context);
  if (status) {
    free(g);
    *out = NULL;
    return status;
  }
  g->serial = ++graphs_made;
  g->facts.arena = g->entry.arena = &g->arena;
  g->builder.loc = mlirLocationUnknownGet(g->context);
  return FR_OK;
}

fr_status fr_graph_create(const char *name, fr_graph **out) {
  *out = NULL;
  if (!name || !*name)
    return fr_status_create(FR_CODE_ARGUMENT, "a graph's name must not be empty");
  FR_TRY(fr_graph_allocate(out));
  fr_graph *g = *out;
  MlirAttribute symbol = fr_string_attr(g->context, name);
  MlirAttribute type = mlirTypeAttrGet(mlirFunctionTypeGet(g->context, 0, NULL, 0, NULL));
  g->name = fr_string_of_attr(symbol);
  g->module = mlirModuleCreateEmpty(g->builder.loc);
  fr_builder b = fr_builder_at_end(mlirModuleGetBody(g->module), g->builder.loc);
  g->function = fr_create(
      &b, "func.func",
      (fr_op_spec){.attrs = FR_ATTRS({"sym_name", symbol}, {"function_type", type}), .regions = 1});
  g->builder = fr_builder_in_new_block(&b, g->function, 0, FR_NO_TYPES);
  return FR_OK;
}

void fr_graph_unmark_handles(fr_graph *g) {
  g->serial = 0;
  for (size_t i = 0; i < g->inputs.count; i++)
    g->inputs.items[i].handle &= UINT32_MAX;
  for (size_t i = 0; i < g->outputs.count; i++)
    g->outputs.items[i] &= UINT32_MAX;
}

void fr_graph_destroy(fr_graph *g) {
  if (!g)
    return;
  while (g->open)
    fr_graph_cancel(g);
  if (g->module.ptr)
    mlirModuleDestroy(g->module);
  mlirContextDestroy(g->context);
  fr_arena_release(&g->arena);
  free(g);
}

void fr_graph_set_location(fr_graph *g, const char *file, unsigned line, unsigned column) {
  g->builder.loc = file ? mlirLocationFileLineColGet(g->context, fr_str(file), line, column)
                        : mlirLocationUnknownGet(g->context);
  if (file && !g->finished && !fr_source_line_of(mlirOperationGetLocation(g->function)).file)
    mlirOperationSetLocation(g->function, g->builder.loc);
}

const char *fr_graph_name(const fr_graph *g) { return g->name; }
size_t fr_graph_input_count(const fr_graph *g) { return g->inputs.count; }
size_t fr_graph_output_count(const fr_graph *g) { return g->outputs.count; }

fr_value fr_graph_input_at(const fr_graph *g, size_t index) {
  return index < g->inputs.count ? g->inputs.items[index].handle : 0;
}

fr_value fr_graph_output_at(const fr_graph *g, size_t index) {
  return index < g->outputs.count ? g->outputs.items[index] : 0;
}

bool fr_graph_is_weak(const fr_graph *g, fr_value value) {
  const fr_term *term = fr_find_term(g, value);
  return term && term->weak;
}

fr_status fr_graph_type_of(fr_graph *g, fr_value value, fr_tensor_type *out) {
  g->op = "type_of";
  fr_term term = fr_read_term(g, value);
  fr_shape shape = fr_shape_or_scalar(term.value);
  *out = (fr_tensor_type){fr_default_dtype(&term), shape.device, .rank = shape.rank};
  for (size_t i = 0; i < shape.rank; i++)
    out->sizes[i] = fr_dim_of(g->context, shape.sizes[i]);
  return fr_call_end(g);
}

static void check_no_open_region(fr_graph *g, const char *problem) {
  if (g->open)
    fr_call_fail(g, FR_CODE_ARGUMENT, "%s inside a loop or a branch", problem);
}

static void check_input(fr_graph *g, const char *name, const fr_shape *shape, fr_input_kind kind) {
  if ((unsigned)kind > FR_INPUT_WEAK)
    fr_call_fail(g, FR_CODE_ARGUMENT, "%d is not a kind of input", (int)kind);
  if (kind == FR_INPUT_WEAK && shape->rank)
    fr_call_fail(g, FR_CODE_SHAPE, "a weak input has rank 0, not %zu", shape->rank);
  if (name && fr_map_get(&g->input_names, name))
    fr_call_fail(g, FR_CODE_ARGUMENT, "two inputs are named '%s'", name);
  for (size_t i = 0; i < shape->rank; i++) {
    fr_size size = shape->sizes[i];
    if (fr_size_symbol_name(size) && fr_facts_undefined(&g->entry, size) &&
        !fr_facts_undefined(&g->facts, size))
      fr_call_fail(g, FR_CODE_SHAPE, "symbol '%s' is defined by an op", fr_size_symbol_name(size));
  }
}

fr_status fr_graph_input(fr_graph *g, const char *name, const fr_tensor_type *type,
                         fr_input_kind kind, fr_value *out) {
  fr_call_begin(g, "input");
  check_no_open_region(g, "an input cannot be added");
  name = name && *name ? fr_string_of_attr(fr_string_attr(g->context, name)) : NULL;
  fr_shape shape;
  fr_read_type(g, type, true, &shape);
  check_input(g, name, &shape, kind);
  if (g->error)
    return fr_call_return(g, (MlirValue){0}, out);

  // Named symbols first, so that a fresh one cannot take one of their names.
  for (int fresh = 0; fresh < 2; fresh++)
    for (size_t i = 0; i < shape.rank; i++) {
      if (fresh && !fr_size_is_known(shape.sizes[i]))
        shape.sizes[i] = fr_facts_fresh_symbol(&g->facts, g->context);
      if (fr_size_symbol_name(shape.sizes[i]) && fr_facts_define(&g->facts, shape.sizes[i]))
        fr_facts_define(&g->entry, shape.sizes[i]);
    }
  if (name)
    fr_map_put(&g->arena, &g->input_names, name, name);
  fr_term term = fr_term_for(
      mlirBlockAddArgument(g->builder.block, fr_shape_type(g->context, &shape), g->builder.loc));
  term.weak = kind == FR_INPUT_WEAK;
  *out = fr_new_handle(g, term);
  FR_PUSH(&g->arena, g->inputs,
          (fr_input){*out, name, kind == FR_INPUT_MUTABLE ? term.value : (MlirValue){0}});
  return fr_call_end(g);
}

fr_status fr_graph_write(fr_graph *g, fr_value input, fr_value value) {
  fr_call_begin(g, "write");
  MlirValue argument = fr_read_term(g, input).value;
  fr_input *target = NULL;
  if (g->open)
    fr_call_fail(g, FR_CODE_ARGUMENT,
                 "a mutable input cannot be written to inside a loop or a branch; pass it through "
                 "as a carry or a result, and assign that to it afterwards");
  if (!g->error && argument.ptr && mlirValueIsABlockArgument(argument))
    target = &g->inputs.items[mlirBlockArgumentGetArgNumber(argument)];
  if (!target || !target->last_value.ptr) {
    fr_call_fail(g, FR_CODE_ARGUMENT, "only a mutable input can be written to");
    return fr_call_end(g);
  }
  MlirValue written = fr_read_tensor(g, value);
  fr_shape from = fr_shape_or_scalar(written), to = fr_shape_of(argument);
  fr_inference inf = fr_checker(g);
  if (!g->error && fr_adopt(g, &inf, fr_require_same_type(&inf, &from, &to)))
    target->last_value = written;
  return fr_call_end(g);
}

fr_status fr_graph_bound(fr_graph *g, fr_dim size, int64_t max) {
  fr_call_begin(g, "bound");
  fr_size bounded = fr_read_size(g, size);
  if (max < 0)
    fr_call_fail(g, FR_CODE_ARGUMENT, "a size cannot be at most %" PRId64, max);
  if (g->error)
    return fr_call_end(g);
  // On entry, only what holds there can make the check needless.
  bool on_entry = !g->open && !fr_facts_undefined(&g->entry, bounded);
  fr_inference inf = fr_checker(g);
  if (on_entry) {
    inf.facts = &g->entry;
    g->builder.before = mlirBlockGetFirstOperation(g->builder.block);
  }
  bool possible = fr_require_le(&inf, FR_CODE_SHAPE, bounded, fr_size_of(max),
                                "a size is {0}, above its bound {1}");
  if (fr_adopt(g, &inf, possible) && on_entry)
    fr_facts_add(&g->entry, bounded, fr_size_of(max));
  g->builder.before = (MlirOperation){0};
  return fr_call_end(g);
}

static MlirAttribute dictionary_of(MlirContext context, const char *name, MlirAttribute value) {
  MlirNamedAttribute entry = {mlirIdentifierGet(context, fr_str(name)), value};
  return mlirDictionaryAttrGet(context, value.ptr != NULL, &entry);
}

// Returns the outputs, then the mutable inputs' last values, and sets the function's signature.
static MlirOperation close_function(fr_graph *g) {
  MlirContext context = g->context;
  size_t inputs = g->inputs.count, results = 0, most = 2 * inputs + g->outputs.count;
  fr_arena scratch = {0};
  MlirValue *returned = FR_NEW(&scratch, MlirValue, most);
  MlirType *types = FR_NEW(&scratch, MlirType, most);
  MlirAttribute *attrs = FR_NEW(&scratch, MlirAttribute, most), none = {0};
  for (size_t i = 0; i < g->outputs.count; i++) {
    attrs[inputs + results] = mlirDictionaryAttrGet(context, 0, NULL);
    returned[results++] = fr_find_term(g, g->outputs.items[i])->value;
  }
  for (size_t i = 0; i < inputs; i++) {
    const fr_input *input = &g->inputs.items[i];
    types[i] = fr_type(fr_argument(fr_body(g->function, 0), i));
    attrs[i] = dictionary_of(context, "graph.name",
                             input->name ? fr_string_attr(context, input->name) : none);
    if (input->last_value.ptr) {
      attrs[inputs + results] =
          dictionary_of(context, "graph.alias", fr_int_attr(context, (int64_t)i));
      returned[results++] = input->last_value;
    }
  }
  for (size_t i = 0; i < results; i++)
    types[inputs + i] = fr_type(returned[i]);

  fr_set_attr(g->function, "function_type",
              mlirTypeAttrGet(mlirFunctionTypeGet(context, (intptr_t)inputs, types,
                                                  (intptr_t)results, types + inputs)));
  fr_set_attr(g->function, "arg_attrs", mlirArrayAttrGet(context, (intptr_t)inputs, attrs));
  fr_set_attr(g->function, "res_attrs",
              mlirArrayAttrGet(context, (intptr_t)results, attrs + inputs));
  fr_builder end = fr_builder_at_end(fr_body(g->function, 0), g->builder.loc);
  MlirOperation terminator =
      fr_create(&end, "func.return", (fr_op_spec){.operands = {returned, results}});
  fr_arena_release(&scratch);
  return terminator;
}

static void check_input_symbols(fr_graph *g) {
  for (size_t i = 0; !g->error && i < g->inputs.count; i++) {
    fr_shape shape = fr_shape_of(fr_argument(fr_body(g->function, 0), i));
    for (size_t axis = 0; axis < shape.rank; axis++) {
      const char *name = fr_facts_undefined(&g->entry, shape.sizes[axis]);
      if (name)
        fr_call_fail(g, FR_CODE_SHAPE,
                     "input %zu: symbol '%s' must be the whole size of some input's axis", i, name);
    }
  }
}

fr_status fr_graph_finish(fr_graph *g, const fr_value *outputs, size_t count) {
  if (!fr_call_begin(g, "output") || !fr_check_list(g, outputs, count))
    return fr_call_end(g);
  check_no_open_region(g, "a graph cannot be finished");
  check_input_symbols(g);
  size_t handles = g->terms.count;
  for (size_t i = 0; i < count; i++)
    FR_PUSH(&g->arena, g->outputs, fr_new_handle(g, fr_term_for(fr_read_tensor(g, outputs[i]))));
  g->finished = !g->error;
  if (g->finished) {
    close_function(g);
  } else {
    g->terms.count = handles;
    g->outputs.count = 0;
  }
  return fr_call_end(g);
}

fr_status fr_graph_module(fr_graph *g, MlirModule *out) {
  *out = g->finished ? g->module : (MlirModule){0};
  return g->finished ? FR_OK
                     : fr_status_create(FR_CODE_ARGUMENT, "graph '%s' has no outputs yet", g->name);
}

static void append_to_stream(MlirStringRef text, void *stream) {
  fwrite(text.data, 1, text.length, stream);
}

fr_status fr_graph_print(fr_graph *g, bool with_locations, char **out) {
  size_t length;
  *out = NULL;
  FILE *stream = open_memstream(out, &length);
  if (!stream)
    return fr_status_create(FR_CODE_MEMORY, "out of memory for a graph's text");
  MlirOperation temporary = g->finished ? (MlirOperation){0} : close_function(g);
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, with_locations, false);
  mlirOperationPrintWithFlags(mlirModuleGetOperation(g->module), flags, append_to_stream, stream);
  mlirOpPrintingFlagsDestroy(flags);
  if (temporary.ptr)
    mlirOperationDestroy(temporary);
  bool failed = ferror(stream);
  if (fclose(stream) == 0 && !failed)
    return FR_OK;
  free(*out);
  *out = NULL;
  return fr_status_create(FR_CODE_MEMORY, "out of memory for a graph's text");
}
