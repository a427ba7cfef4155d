// cpu-pack-weights: lay out constant right factors of matrix products as the tiles read them.
//
// In:  what kernel-normalize leaves.
// Out: such a product reads panels, which a new launch before each of its own fills. Those
//      launches depend on weights alone, so kernel-hoist-init moves them out of the call. A factor
//      that a loop uses in every step is packed too, before the loop. Narrow weights stay narrow,
//      and their scales get panels of their own.
#include "lib/passes/kernel/launches.h"
#include "lib/targets/cpu/matmul.h"

typedef struct packer {
  fr_arena *arena;
  fr_call_graph *graph;
  MlirSymbolTable symbols;
  const fr_map *invariant;
  const fr_callee *kernel;
  fr_product product;
  int64_t columns, depth;
  fr_value_list batch;      // the other counters that the factor follows; their extents are static
  int64_t matrices;         // the product of those extents
  MlirValue value;          // what is packed: the right factor, or a part of it
  int64_t step, rows;       // it changes every `step` terms, so a panel has this many rows
  fr_value_list parameters; // that it is computed from
  fr_op_list ops;           // that compute it, in order
  fr_map seen;
} packer;

static MlirValue extent_of(MlirValue counter) {
  return fr_operand(fr_owner_of(counter), (size_t)mlirBlockArgumentGetArgNumber(counter));
}

static int64_t static_extent(MlirValue counter) {
  int64_t extent = 0;
  return fr_match_index(extent_of(counter), &extent) ? extent : 0;
}

static bool add_batch_counter(packer *p, MlirValue counter) {
  if (fr_owner_of(counter).ptr != p->product.parallel.ptr || static_extent(counter) <= 0)
    return false;
  FR_PUSH(p->arena, p->batch, counter);
  return !__builtin_mul_overflow(p->matrices, static_extent(counter), &p->matrices);
}

// False if `value` needs a counter whose extent is not static, or one from further out.
static bool collect_sources(packer *p, MlirValue value) {
  if (fr_map_get(&p->seen, value.ptr))
    return true;
  fr_map_put(p->arena, &p->seen, value.ptr, value.ptr);
  MlirOperation op = fr_definer(value);
  if (!op.ptr && fr_op_is(fr_owner_of(value), "kernel.func")) {
    FR_PUSH(p->arena, p->parameters, value);
    return true;
  }
  if (!op.ptr)
    return value.ptr == fr_column_counter(&p->product).ptr ||
           value.ptr == fr_depth_counter(&p->product).ptr || add_batch_counter(p, value);
  if (mlirOperationGetNumRegions(op) || fr_op_is(op, "kernel.scratch"))
    return false;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (!collect_sources(p, fr_operand(op, i)))
      return false;
  FR_PUSH(p->arena, p->ops, op);
  return true;
}

static MlirValue argument_for(MlirOperation launch, MlirValue parameter) {
  return fr_operand(launch, (size_t)mlirBlockArgumentGetArgNumber(parameter));
}

static bool is_written_in(const packer *p, MlirValue buffer, MlirOperation op) {
  FR_FOR_EACH_USE(use, buffer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (fr_is_alias(user)
            ? is_written_in(p, fr_result(user, 0), op)
            : (user.ptr == op.ptr || fr_is_inside(user, op)) &&
                  (!fr_op_is(user, "kernel.launch") ||
                   fr_launch_writes(p->graph, user, mlirOpOperandGetOperandNumber(use))))
      return true;
  }
  return false;
}

// Whether the factor is the same throughout `op`, which is the launch or lies around it. With
// static sizes, reading it early relies on no check.
static bool is_fixed_during(const packer *p, MlirOperation launch, MlirOperation op) {
  for (size_t i = 0; i < p->parameters.count; i++) {
    MlirValue argument = argument_for(launch, p->parameters.items[i]);
    if (fr_op_is(fr_definer(argument), "arith.constant"))
      continue;
    if (!fr_is_buffer(fr_type(argument)) || fr_is_defined_inside(argument, op))
      return false;
    fr_buffer_layout layout = fr_layout_of(fr_type(argument));
    if (fr_static_count(&layout) == FR_DYNAMIC || is_written_in(p, fr_buffer_source(argument), op))
      return false;
  }
  return true;
}

static bool is_invariant_at(const packer *p, MlirOperation launch) {
  for (size_t i = 0; i < p->parameters.count; i++)
    if (!fr_is_invariant(p->invariant, argument_for(launch, p->parameters.items[i])))
      return false;
  return true;
}

// The op before which to pack: the launch, or the outermost loop that leaves the factor alone.
static MlirOperation place_for(const packer *p, MlirOperation launch) {
  MlirOperation place = launch;
  bool is_invariant = is_invariant_at(p, launch);
  for (MlirOperation op = mlirOperationGetParentOperation(launch);
       !fr_op_is(op, "func.func") && is_fixed_during(p, launch, op);
       op = mlirOperationGetParentOperation(op))
    place = is_invariant || !fr_op_is(op, "scf.if") ? op : place;
  return place;
}

static bool is_worth_packing(const packer *p) {
  bool reads_memory = false, is_always_invariant = true;
  bool is_repeated = fr_enclosing(p->product.parallel, "kernel.ordered").ptr;
  for (size_t i = 0; i < p->parameters.count; i++)
    reads_memory |= fr_is_buffer(fr_type(p->parameters.items[i]));
  for (size_t s = 0; s < p->kernel->sites.count; s++) {
    MlirOperation launch = p->kernel->sites.items[s];
    if (!fr_is_host_function(fr_enclosing(launch, "func.func")) ||
        !is_fixed_during(p, launch, launch))
      return false;
    is_always_invariant &= is_invariant_at(p, launch);
    is_repeated |= place_for(p, launch).ptr != launch.ptr;
  }
  return reads_memory && p->kernel->sites.count && (is_always_invariant || is_repeated);
}

static MlirValue packed_offset(fr_builder *b, const packer *p, MlirValue panel, MlirValue k,
                               MlirValue column) {
  MlirValue row = fr_index_add(b, fr_index_scale(b, panel, p->rows), k);
  return fr_index_add(b, fr_index_scale(b, row, p->product.panel_width), column);
}

static int64_t panel_count(const packer *p) {
  return (p->columns + p->product.panel_width - 1) / p->product.panel_width;
}

static fr_builder open_parallel(fr_builder *b, fr_values extents) {
  return fr_kernel_loop(b, "kernel.parallel", extents.count, (fr_op_spec){.operands = extents});
}

static void emit_packing(packer *p, MlirOperation kernel) {
  MlirBlock block = fr_body(kernel, 0);
  fr_builder top = fr_builder_at_end(block, mlirOperationGetLocation(kernel));
  MlirValue none = {0}, packed = fr_argument(block, 0);
  MlirValue width = fr_const_index(&top, p->product.panel_width),
            depth = fr_const_index(&top, p->rows);
  MlirValue columns = fr_const_index(&top, p->columns);
  MlirValue panels = fr_const_index(&top, panel_count(p));
  fr_builder row = open_parallel(&top, FR_VALUES(fr_index_scale(&top, panels, p->matrices), depth));
  MlirValue panel = fr_argument(row.block, 0), k = fr_argument(row.block, 1);
  MlirValue first = p->batch.count ? fr_index_rem(&row, panel, panels) : panel;
  first = fr_index_mul(&row, first, width);
  fr_map mapping = {0};
  MlirValue matrix = p->batch.count ? fr_index_div(&row, panel, panels) : none;
  for (size_t i = p->batch.count; i-- > 0;) {
    MlirValue counter = p->batch.items[i], extent = fr_const_index(&row, static_extent(counter));
    fr_map_put(p->arena, &mapping, counter.ptr,
               fr_rebind(&row, fr_index_rem(&row, matrix, extent), fr_type(counter)).ptr);
    matrix = fr_index_div(&row, matrix, extent);
  }
  MlirValue count = fr_index_min(&row, fr_index_sub(&row, columns, first), width);

  fr_builder b = open_parallel(&row, FR_VALUES(count));
  MlirValue column = fr_argument(b.block, 0), original = fr_column_counter(&p->product);
  fr_map_put(p->arena, &mapping, original.ptr,
             fr_rebind(&b, fr_index_add(&b, first, column), fr_type(original)).ptr);
  original = fr_depth_counter(&p->product);
  fr_map_put(p->arena, &mapping, original.ptr,
             fr_rebind(&b, fr_index_scale(&b, k, p->step), fr_type(original)).ptr);
  for (size_t i = 0; i < p->parameters.count; i++)
    fr_map_put(p->arena, &mapping, p->parameters.items[i].ptr, fr_argument(block, i + 1).ptr);
  for (size_t i = 0; i < p->ops.count; i++)
    fr_clone_mapped(&b, p->arena, &mapping, p->ops.items[i]);
  fr_kernel_store(&b, fr_mapped(&mapping, p->value), packed, packed_offset(&b, p, panel, k, column),
                  none);
  if (p->columns % p->product.panel_width == 0)
    return;

  // Leftover bytes could be subnormal numbers, which are slow to multiply.
  b = open_parallel(&row, FR_VALUES(fr_index_sub(&row, width, count)));
  MlirValue offset =
      packed_offset(&b, p, panel, k, fr_index_add(&b, count, fr_argument(b.block, 0)));
  MlirType type = fr_type(p->value);
  MlirValue zero =
      mlirTypeIsAInteger(type) ? fr_const_int(&b, type, 0) : fr_const_float(&b, type, 0);
  fr_kernel_store(&b, zero, packed, offset, none);
}

static MlirValue read_panels(const packer *p, MlirValue packed, MlirOperation user) {
  fr_builder b = fr_builder_before(user);
  MlirValue column = fr_to_index(&b, fr_column_counter(&p->product));
  MlirValue k = fr_to_index(&b, fr_depth_counter(&p->product));
  if (p->step > 1)
    k = fr_index_div(&b, k, fr_const_index(&b, p->step));
  MlirValue width = fr_const_index(&b, p->product.panel_width);
  bool is_one = p->product.panel_width == 1;
  MlirValue panel = is_one ? column : fr_index_div(&b, column, width);
  MlirValue within = is_one ? fr_const_index(&b, 0) : fr_index_rem(&b, column, width);
  MlirValue matrix = fr_const_index(&b, 0);
  for (size_t i = 0; i < p->batch.count; i++) {
    matrix = fr_index_scale(&b, matrix, static_extent(p->batch.items[i]));
    matrix = fr_index_add(&b, matrix, fr_to_index(&b, p->batch.items[i]));
  }
  panel = fr_index_add(&b, fr_index_scale(&b, matrix, panel_count(p)), panel);
  MlirValue offset = packed_offset(&b, p, panel, k, within);
  MlirValue read = fr_kernel_load(&b, fr_type(p->value), packed, offset, (MlirValue){0});
  fr_set_attr(fr_definer(read), FR_ATTR_PANEL_WIDTH,
              fr_int_attr(b.context, p->product.panel_width));
  return read;
}

// The launches so far whose arguments may be these.
static fr_op_list *launches_like(fr_arena *arena, fr_map *all, const MlirValue *arguments,
                                 size_t count) {
  uintptr_t hash = 0;
  for (size_t i = 0; i < count; i++)
    hash = (hash * 31) + (uintptr_t)arguments[i].ptr;
  const void *key = (const void *)(hash | 1); // NOLINT(performance-no-int-to-ptr)
  if (!fr_map_get(all, key))
    fr_map_put(arena, all, key, FR_NEW(arena, fr_op_list, 1));
  return fr_map_get(all, key);
}

// Launches that pack the same arguments, such as the steps of a recurrent network, share one.
static MlirValue pack_before(packer *p, MlirOperation launch, MlirOperation packing,
                             fr_map *launches) {
  MlirValue *arguments = FR_NEW(p->arena, MlirValue, p->parameters.count + 1);
  for (size_t i = 0; i < p->parameters.count; i++)
    arguments[i + 1] = argument_for(launch, p->parameters.items[i]);
  MlirOperation place = place_for(p, launch);
  fr_op_list *earlier = launches_like(p->arena, launches, arguments + 1, p->parameters.count);
  for (size_t e = 0; e < earlier->count && is_invariant_at(p, launch); e++) {
    bool is_same =
        mlirOperationGetBlock(earlier->items[e]).ptr == mlirOperationGetBlock(place).ptr &&
        mlirOperationIsBeforeInBlock(earlier->items[e], place);
    for (size_t i = 1; is_same && i <= p->parameters.count; i++)
      is_same = fr_operand(earlier->items[e], i).ptr == arguments[i].ptr;
    if (is_same)
      return fr_operand(earlier->items[e], 0);
  }
  fr_builder b = fr_builder_before(place);
  for (size_t i = 1; i <= p->parameters.count; i++)
    if (fr_is_defined_inside(arguments[i], place))
      arguments[i] =
          fr_result(fr_clone_mapped(&b, p->arena, &(fr_map){0}, fr_definer(arguments[i])), 0);
  bool is_nested = !fr_op_is(mlirOperationGetParentOperation(place), "func.func");
  arguments[0] = fr_emit_with(
      &b, "kernel.alloc", fr_type(fr_argument(fr_body(packing, 0), 0)), FR_NO_VALUES,
      FR_ATTRS({"transient", is_nested ? mlirUnitAttrGet(b.context) : mlirAttributeGetNull()}));
  FR_PUSH(p->arena, *earlier,
          fr_kernel_launch(&b, fr_symbol_name(packing),
                           (fr_values){arguments, p->parameters.count + 1}));
  return arguments[0];
}

// Packs an operand of `user`, and gives the load that takes its place.
static MlirValue pack(packer *p, MlirOperation user, size_t operand, int64_t step) {
  p->value = fr_operand(user, operand);
  p->step = step;
  p->rows = (p->depth + step - 1) / step;
  p->parameters.count = p->ops.count = p->batch.count = 0;
  p->matrices = 1;
  p->seen = (fr_map){0};
  collect_sources(p, p->value);

  fr_builder b = fr_builder_before(p->kernel->op);
  MlirType *types = FR_NEW(p->arena, MlirType, p->parameters.count + 1);
  types[0] = fr_flat_buffer_type(b.context, fr_dtype_of_type(fr_type(p->value)),
                                 p->matrices * panel_count(p) * p->rows * p->product.panel_width);
  for (size_t i = 0; i < p->parameters.count; i++)
    types[i + 1] = fr_type(p->parameters.items[i]);
  MlirOperation packing =
      fr_kernel_func(&b, fr_format(b.context, "%s_pack", fr_symbol_name(p->kernel->op)),
                     (fr_types){types, p->parameters.count + 1});
  mlirSymbolTableInsert(p->symbols, packing);
  emit_packing(p, packing);
  fr_map_put(p->arena, &p->graph->by_name, fr_symbol_name(packing),
             fr_arena_copy(p->arena, &(fr_callee){.op = packing}, sizeof(fr_callee)));

  fr_map launches = {0};
  for (size_t s = 0; s < p->kernel->sites.count; s++) {
    MlirOperation launch = p->kernel->sites.items[s];
    fr_values old = fr_operands_of(p->arena, launch);
    MlirValue *operands = FR_NEW(p->arena, MlirValue, old.count + 1);
    for (size_t i = 0; i < old.count; i++)
      operands[i] = old.items[i];
    operands[old.count] = pack_before(p, launch, packing, &launches);
    mlirOperationSetOperands(launch, (intptr_t)old.count + 1, operands);
  }
  MlirValue packed = mlirBlockAddArgument(fr_body(p->kernel->op, 0), types[0], b.loc);
  MlirValue read = read_panels(p, packed, user);
  mlirOperationSetOperand(user, (intptr_t)operand, read);
  fr_erase_dead_ops(p->arena, p->kernel->op);
  fr_drop_unused_parameters(p->arena, p->kernel);
  return read;
}

static void pack_factor(packer *p) {
  fr_factor factor = fr_split_factor(p->product.rhs);
  int64_t group = p->depth;
  if (factor.scaling.ptr)
    group = fr_group_depth(fr_operand(factor.scaling, factor.scale), &p->product, p->depth);
  bool stays_narrow = p->product.panel_width > 1 && factor.widening.ptr && group > 1 &&
                      fr_is_inside(factor.widening, p->product.reduce);
  if (!stays_narrow) {
    pack(p, fr_definer(fr_reduced_value(p->product.reduce)), 1, 1);
    return;
  }
  if (factor.scaling.ptr)
    fr_set_attr(fr_definer(pack(p, factor.scaling, factor.scale, group)), FR_ATTR_GROUP_DEPTH,
                fr_int_attr(mlirOperationGetContext(factor.scaling), group));
  pack(p, factor.widening, 0, 1);
}

// By lanes along the depth.
static bool is_gathered(const fr_product *product) {
  fr_access load;
  return fr_match_access(fr_definer(product->rhs), &load) &&
         fr_stride_in(&product->along_depth, load.offset) != 1;
}

static bool can_pack(packer *p, const fr_cpu *cpu, MlirOperation op) {
  if (!fr_match_product(p->arena, cpu, op, &p->product) &&
      !(fr_match_narrow_product(p->arena, cpu, op, &p->product) && is_gathered(&p->product)))
    return false;
  MlirOperation rhs = fr_definer(fr_split_factor(p->product.rhs).stored);
  return rhs.ptr && !fr_get_attr(rhs, FR_ATTR_PANEL_WIDTH).ptr &&
         fr_match_index(fr_operand(op, p->product.column), &p->columns) &&
         fr_match_index(fr_operand(p->product.reduce, 0), &p->depth) && p->depth > 0 &&
         collect_sources(p, p->product.rhs) &&
         (double)p->matrices * (double)p->depth * (double)p->columns < 0x1p40 &&
         is_worth_packing(p);
}

// Whether the schedule would tile `parallel` if it were a product.
static bool may_be_tiled(MlirOperation parallel) {
  MlirOperation outer = mlirOperationGetParentOperation(parallel);
  if (fr_op_is(outer, "kernel.ordered"))
    return fr_get_attr(mlirOperationGetParentOperation(outer), FR_ATTR_ROW_BLOCKS).ptr;
  return fr_op_is(outer, "kernel.func") && fr_device_of(outer) == FR_ON_HOST;
}

static bool run(MlirOperation module, const fr_options *options) {
  fr_arena arena = {0};
  fr_cpu cpu;
  bool known = fr_cpu_from_options(&arena, module, options, &cpu);
  fr_call_graph graph = fr_find_calls(&arena, module);
  fr_map invariant = {0};
  for (size_t i = 0; i < graph.callees.count; i++)
    if (fr_is_host_function(graph.callees.items[i]->op))
      fr_find_invariants(&arena, &graph, graph.callees.items[i]->op, &invariant);
  MlirSymbolTable symbols = mlirSymbolTableCreate(module);
  for (size_t i = 0; known && i < graph.callees.count; i++) {
    fr_op_list loops = fr_collect_ops(&arena, graph.callees.items[i]->op, "kernel.parallel");
    for (size_t l = 0; l < loops.count; l++) {
      packer p = {&arena,       &graph, symbols, &invariant, .kernel = graph.callees.items[i],
                  .matrices = 1};
      if (may_be_tiled(loops.items[l]) && can_pack(&p, &cpu, loops.items[l]))
        pack_factor(&p);
    }
  }
  mlirSymbolTableDestroy(symbols);
  fr_arena_release(&arena);
  return known;
}

const fr_pass_def fr_cpu_pack_weights = {
    .flag = "cpu-pack-weights",
    .summary = "Lay out constant right factors of matrix products as the tiles read them",
    .depends = "kernel, arith",
    .options = (const fr_option_def[]){FR_CPU_TARGET_OPTION, {0}},
    .run = run,
};
