// convert-kernel-to-llvm: lower scheduled kernels and their host functions for the runtime.
//
// In:  scheduled kernels and planned host functions, with every width chosen.
// Out: llvm.func ops, and a gpu.module if a kernel is on a GPU, that still hold scf, arith, math
// and
//      vector ops; module attributes that describe the entry points, weights, state and source
//      lines.
#include "lib/targets/llvm/to_llvm.h"
#include "lib/passes/kernel/launches.h"

size_t fr_intern(fr_arena *arena, fr_attr_list *list, fr_map *numbers, const void *key,
                 MlirAttribute value) {
  const size_t *known = fr_map_get(numbers, key);
  if (known)
    return *known;
  fr_map_put(arena, numbers, key, fr_arena_copy(arena, &list->count, sizeof list->count));
  FR_PUSH(arena, *list, value);
  return list->count - 1;
}

static size_t site_number(fr_lowering *l, MlirLocation loc, fr_code code, const char *message) {
  MlirContext context = mlirLocationGetContext(loc);
  fr_source_line line = fr_source_line_of(loc);
  MlirAttribute site = fr_dictionary_attr(
      context,
      FR_ATTRS({"file", fr_string_attr(context, line.file ? line.file : "")},
               {"line", fr_int_attr(context, line.line)},
               {"column", fr_int_attr(context, line.column)}, {"code", fr_int_attr(context, code)},
               {"message", fr_string_attr(context, message)}));
  return fr_intern(l->arena, &l->sites, &l->site_numbers, site.ptr, site);
}

MlirValue fr_site(fr_lowering *l, fr_builder *b, fr_code code, const char *message) {
  return fr_const_i64(b, (int64_t)site_number(l, b->loc, code, message));
}

// A size is a number, {symbol = name} or {expression = text}.
MlirAttribute fr_describe_buffer(MlirContext context, MlirAttribute name,
                                 const fr_buffer_layout *layout, MlirAttribute declared_sizes,
                                 bool is_mutable, MlirAttribute device) {
  bool is_declared =
      fr_is_kernel_sizes(declared_sizes) && fr_attr_parameter_count(declared_sizes) == layout->rank;
  MlirAttribute sizes[FR_MAX_RANK];
  for (size_t d = 0; d < layout->rank; d++) {
    fr_size size = is_declared ? fr_kernel_size_at(declared_sizes, d) : FR_SIZE_UNKNOWN;
    const char *symbol = fr_size_symbol_name(size);
    MlirAttribute text = fr_string_attr(context, symbol ? symbol : fr_size_text(context, size));
    sizes[d] =
        layout->sizes[d] != FR_DYNAMIC
            ? fr_int_attr(context, layout->sizes[d])
            : fr_dictionary_attr(context, FR_ATTRS({symbol ? "symbol" : "expression", text}));
  }
  return fr_dictionary_attr(
      context,
      FR_ATTRS({"name", name}, {"dtype", fr_string_attr(context, fr_dtype_name(layout->dtype))},
               {"sizes", mlirArrayAttrGet(context, (intptr_t)layout->rank, sizes)},
               {"mutable", mlirBoolAttrGet(context, is_mutable)}, {"device", device}));
}

static MlirAttribute describe_side(fr_lowering *l, const fr_call_graph *graph,
                                   MlirOperation function, bool results) {
  MlirContext context = mlirOperationGetContext(function);
  MlirType signature = mlirTypeAttrGetValue(fr_get_attr(function, "function_type"));
  const char *list = results ? "res_attrs" : "arg_attrs";
  intptr_t count =
      results ? mlirFunctionTypeGetNumResults(signature) : mlirFunctionTypeGetNumInputs(signature);
  MlirAttribute *described = FR_NEW(l->arena, MlirAttribute, (size_t)count);
  for (intptr_t i = 0; i < count; i++) {
    MlirType type =
        results ? mlirFunctionTypeGetResult(signature, i) : mlirFunctionTypeGetInput(signature, i);
    if (!fr_is_buffer(type) || (!results && fr_width_bits(fr_width_of(type)) != 64)) {
      fr_op_error(function, "an entry point takes and gives buffers with 64-bit layouts, not %s",
                  fr_type_text(type));
      return mlirAttributeGetNull();
    }
    MlirAttribute name = fr_signature_attr(function, list, (size_t)i, FR_KERNEL_NAME);
    if (!name.ptr || !mlirAttributeIsAString(name))
      name = fr_string_attr(context, results ? "" : fr_format(context, "arg%zd", i));
    bool is_mutable =
        !results && (fr_signature_attr(function, list, (size_t)i, FR_KERNEL_MUTABLE).ptr ||
                     fr_is_written(graph, fr_argument(fr_body(function, 0), (size_t)i)));
    fr_buffer_layout layout = fr_layout_of(type);
    described[i] = fr_describe_buffer(
        context, name, &layout, fr_signature_attr(function, list, (size_t)i, FR_KERNEL_SIZES),
        is_mutable, fr_signature_attr(function, list, (size_t)i, FR_KERNEL_DEVICE));
  }
  return mlirArrayAttrGet(context, count, described);
}

// Users' names never become symbols as they stand, which could be those of libc or of LLVM.
static const char *symbol_for(MlirContext context, const char *name) {
  return fr_format(context, "fr.%s", name);
}

static const char *entry_symbol(const fr_lowering *l, MlirOperation function) {
  return fr_map_get(&l->entry_symbols, function.ptr);
}

static bool describe_entry(fr_lowering *l, const fr_call_graph *graph, MlirOperation function) {
  MlirContext context = mlirOperationGetContext(function);
  const char *symbol = fr_format(context, "entry.%zu", l->symbol_count++);
  fr_map_put(l->arena, &l->entry_symbols, function.ptr, symbol);
  if (fr_get_attr(function, FR_KERNEL_INIT).ptr) {
    fr_set_attr(l->module, FR_ATTR_INIT, fr_string_attr(context, symbol));
    return !fr_argument_count(fr_body(function, 0)) ||
           fr_op_error(function, "an init function takes no arguments");
  }
  MlirAttribute arguments = describe_side(l, graph, function, false);
  MlirAttribute results = arguments.ptr ? describe_side(l, graph, function, true) : arguments;
  if (!results.ptr)
    return false;
  size_t site = site_number(l, mlirOperationGetLocation(function), FR_CODE_ARGUMENT, "");
  FR_PUSH(l->arena, l->entries,
          fr_dictionary_attr(context, FR_ATTRS({"name", fr_get_attr(function, "sym_name")},
                                               {"symbol", fr_string_attr(context, symbol)},
                                               {"site", fr_int_attr(context, (int64_t)site)},
                                               {"arguments", arguments}, {"results", results})));
  return true;
}

static MlirValue load_argument(fr_builder *b, MlirType type, int64_t index) {
  MlirType pointer = fr_llvm_pointer(b);
  MlirValue fields[FR_MAX_RANK + 1] = {
      fr_llvm_load_slot(b, pointer, fr_context_member(b, offsetof(fr_abi_call, arguments)), index)};
  fr_buffer_layout layout = fr_layout_of(type);
  size_t count = 1;
  for (size_t d = 0; d < layout.rank; d++) {
    if (layout.sizes[d] != FR_DYNAMIC)
      continue;
    MlirValue sizes = fr_llvm_load_slot(
        b, pointer, fr_context_member(b, offsetof(fr_abi_call, argument_sizes)), index);
    fields[count++] = fr_llvm_load_slot(b, fr_i64(b), sizes, (int64_t)d);
  }
  return fr_llvm_aggregate(b, fr_llvm_type(type, NULL), (fr_values){fields, count});
}

// So that a long or endless call can be stopped.
static void poll_in_loops(fr_lowering *l, MlirOperation host) {
  fr_op_list ops = fr_collect_ops(l->arena, host, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if ((!fr_op_is(op, "scf.while") && !fr_op_is(op, "scf.for")) ||
        fr_enclosing(op, "kernel.grid").ptr || fr_enclosing(op, "kernel.blocks").ptr)
      continue;
    fr_builder b = fr_builder_before(mlirBlockGetTerminator(fr_body(op, 0)));
    fr_call_runtime(&b, offsetof(fr_abi_call, poll), FR_NO_VALUES, (MlirType){0});
  }
}

// The body sees its old parameters through casts, which cancel once it is converted too.
static MlirOperation replace_function(fr_lowering *l, MlirOperation function) {
  fr_builder b = fr_builder_before(function);
  MlirBlock body = fr_body(function, 0);
  const char *entry = entry_symbol(l, function);
  size_t count = fr_argument_count(body);
  MlirType *types = FR_NEW(l->arena, MlirType, count + 1);
  types[0] = fr_llvm_pointer(&b);
  for (size_t i = 0; i < count; i++)
    types[i + 1] = fr_llvm_type(fr_type(fr_argument(body, i)), NULL);
  MlirOperation converted =
      fr_llvm_function(&b, entry ? entry : symbol_for(b.context, fr_symbol_name(function)),
                       (fr_types){types, entry ? 1 : count + 1}, entry != NULL);
  mlirRegionTakeBody(mlirOperationGetRegion(converted, 0), mlirOperationGetRegion(function, 0));
  b = fr_builder_at_end(body, b.loc);
  if (fr_op_is(function, "kernel.func"))
    fr_create(&b, "llvm.return", (fr_op_spec){0});
  mlirOperationDestroy(function);

  b.before = mlirBlockGetFirstOperation(body);
  mlirBlockInsertArgument(body, 0, types[0], b.loc);
  for (size_t i = 0; i < count; i++) {
    MlirValue old = fr_argument(body, 1);
    MlirValue value = entry ? load_argument(&b, fr_type(old), (int64_t)i)
                            : mlirBlockAddArgument(body, types[i + 1], b.loc);
    if (!mlirTypeEqual(fr_type(value), fr_type(old)))
      value = fr_emit(&b, "builtin.unrealized_conversion_cast", fr_type(old), FR_VALUES(value));
    mlirValueReplaceAllUsesOfWith(old, value);
    mlirBlockEraseArgument(body, 1);
  }
  if (entry)
    poll_in_loops(l, converted);
  return converted;
}

static bool convert_call(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  if (fr_result_count(op))
    return false;
  fr_lowering *l = fr_converter_data(converter);
  MlirValue *arguments = FR_NEW(l->arena, MlirValue, operands.count + 1);
  arguments[0] = fr_call_context(b);
  for (size_t i = 0; i < operands.count; i++)
    arguments[i + 1] = operands.items[i];
  fr_llvm_call(b, symbol_for(b->context, fr_callee_name(op)),
               (fr_values){arguments, operands.count + 1}, (MlirType){0});
  fr_erase(b, op);
  return true;
}

// Results are in the memory that kernel.output gave.
static bool convert_return(fr_builder *b, MlirOperation op, fr_values operands,
                           fr_converter *converter) {
  (void)operands, (void)converter;
  fr_create(b, "llvm.return", (fr_op_spec){0});
  fr_erase(b, op);
  return true;
}

// Unlike arith.select, a branch has its types converted.
static void branch_between_aggregates(fr_lowering *l) {
  fr_op_list selects = fr_collect_ops(l->arena, l->module, "arith.select");
  for (size_t i = 0; i < selects.count; i++) {
    MlirOperation op = selects.items[i];
    MlirType type = fr_type(fr_result(op, 0));
    if (!fr_is_buffer(type) && !fr_is_index_list(type))
      continue;
    fr_builder b = fr_builder_before(op);
    fr_branch branch = fr_if_else(&b, fr_operand(op, 0), FR_TYPES(type));
    fr_yield(&branch.then, FR_VALUES(fr_operand(op, 1)));
    fr_yield(&branch.otherwise, FR_VALUES(fr_operand(op, 2)));
    fr_replace(&b, op, FR_VALUES(fr_result(branch.op, 0)));
  }
}

static bool convert_ops(fr_lowering *l) {
  static const fr_conversion_rule own[] = {{"kernel.launch", convert_call},
                                           {"kernel.call", convert_call},
                                           {"func.return", convert_return}};
  const fr_conversion_rules tables[] = {
      FR_RULES(own),      fr_buffers_to_llvm,  fr_accesses_to_llvm,  fr_indices_to_llvm,
      fr_effects_to_llvm, fr_matrices_to_llvm, fr_warpgroups_to_llvm};
  FR_ARRAY(fr_conversion_rule) rules = {0};
  for (size_t t = 0; t < FR_COUNT(tables); t++)
    for (size_t i = 0; i < tables[t].count; i++)
      FR_PUSH(l->arena, rules, tables[t].items[i]);
  return fr_apply_conversion(
      l->module,
      &(fr_conversion){.legal = "llvm, arith, math, vector, gpu, kernel.grid, kernel.blocks",
                       .illegal = "kernel, func",
                       .convert_type = fr_llvm_type,
                       .convert_control_flow = true,
                       .rules = rules.items,
                       .rule_count = rules.count,
                       .data = l});
}

// Tasks capture values of LLVM's types, so no cast may stand between.
static void cancel_casts(fr_lowering *l) {
  fr_op_list casts = fr_collect_ops(l->arena, l->module, "builtin.unrealized_conversion_cast");
  for (size_t i = casts.count; i-- > 0;) {
    MlirValue result = fr_result(casts.items[i], 0);
    MlirOperation inner = fr_producer(casts.items[i], 0);
    if (fr_op_is(inner, "builtin.unrealized_conversion_cast") &&
        mlirTypeEqual(fr_type(fr_operand(inner, 0)), fr_type(result)))
      mlirValueReplaceAllUsesOfWith(result, fr_operand(inner, 0));
    if (fr_is_unused(result))
      mlirOperationDestroy(casts.items[i]);
  }
}

static void set_list(MlirOperation module, const char *name, const fr_attr_list *list) {
  fr_set_attr(
      module, name,
      mlirArrayAttrGet(mlirOperationGetContext(module), (intptr_t)list->count, list->items));
}

static bool note_devices(fr_op_list launches) {
  for (size_t i = 0; i < launches.count; i++) {
    MlirOperation kernel = fr_enclosing(launches.items[i], "kernel.func");
    if (fr_device_of(kernel) == FR_ON_HOST)
      return fr_op_error(launches.items[i], "is in a kernel that was placed on no GPU");
    fr_set_attr(launches.items[i], FR_KERNEL_DEVICE, fr_get_attr(kernel, FR_KERNEL_DEVICE));
  }
  return true;
}

static bool lower(fr_lowering *l) {
  fr_op_list launches = fr_collect_ops(l->arena, l->module, "kernel.blocks");
  if (!note_devices(launches))
    return false;
  fr_call_graph graph = fr_find_calls(l->arena, l->module);
  for (size_t i = 0; i < graph.callees.count; i++)
    if (fr_is_host_function(graph.callees.items[i]->op) &&
        !describe_entry(l, &graph, graph.callees.items[i]->op))
      return false;
  fr_op_list entries = {0};
  for (size_t i = 0; i < graph.callees.count; i++) {
    MlirOperation function = graph.callees.items[i]->op;
    if (entry_symbol(l, function))
      FR_PUSH(l->arena, entries, replace_function(l, function));
    else if (fr_body(function, 0).ptr)
      replace_function(l, function);
  }
  branch_between_aggregates(l);
  if (!convert_ops(l))
    return false;
  cancel_casts(l);
  for (size_t i = 0; i < entries.count; i++)
    fr_cut_into_pieces(l, entries.items[i]);
  fr_op_list grids = fr_collect_ops(l->arena, l->module, "kernel.grid");
  for (size_t i = 0; i < grids.count; i++)
    fr_outline_grid(l, grids.items[i]);
  for (size_t i = 0; i < launches.count; i++)
    fr_outline_blocks(l, launches.items[i]);
  if (launches.count)
    set_list(l->module, FR_ATTR_GPU_KERNELS, &l->gpu_kernels);
  set_list(l->module, FR_ATTR_STATE_DEVICES, &l->state_devices);
  set_list(l->module, FR_ATTR_ENTRIES, &l->entries);
  set_list(l->module, FR_ATTR_SITES, &l->sites);
  set_list(l->module, FR_ATTR_STATE, &l->state);
  set_list(l->module, FR_ATTR_WEIGHTS, &l->weights);
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  bool lowered = lower(&(fr_lowering){.arena = &arena, .module = module});
  fr_arena_release(&arena);
  return lowered;
}

const fr_pass_def fr_kernel_to_llvm = {
    .flag = "convert-kernel-to-llvm",
    .summary = "Lower scheduled kernels and their host functions for the runtime",
    .depends = "kernel, llvm, arith, gpu, math, scf, cf, vector",
    .run = run,
};
