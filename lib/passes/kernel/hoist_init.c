// kernel-hoist-init: move the launches that depend on weights alone into an init function.
//
// In:  host functions whose allocations are not planned yet.
// Out: a function marked `kernel.init`, which the runtime calls when the weights change. What it
//      leaves for the others is in kernel.state buffers.
#include "lib/passes/kernel/launches.h"
#include "lib/passes/passes.h"

typedef struct hoister {
  fr_arena arena;
  fr_builder init;
  fr_map copies; // in the init function, of the host functions' values
  int64_t state_count;
} hoister;

fr_builder fr_init_builder(MlirOperation module, MlirLocation loc) {
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (!fr_is_host_function(op) || !fr_get_attr(op, FR_KERNEL_INIT).ptr)
      continue;
    fr_builder b = fr_builder_before(mlirBlockGetTerminator(fr_body(op, 0)));
    b.loc = loc;
    return b;
  }
  fr_builder b = fr_builder_at_end(fr_body(module, 0), loc);
  MlirType type = mlirFunctionTypeGet(b.context, 0, NULL, 0, NULL);
  MlirSymbolTable symbols = mlirSymbolTableCreate(module);
  MlirOperation init =
      fr_create(&b, "func.func",
                (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b.context, "init")},
                                               {"function_type", mlirTypeAttrGet(type)},
                                               {FR_KERNEL_INIT, mlirUnitAttrGet(b.context)}),
                             .regions = 1});
  mlirSymbolTableInsert(symbols, init);
  mlirSymbolTableDestroy(symbols);
  b = fr_builder_in_new_block(&b, init, 0, FR_NO_TYPES);
  b.before = fr_create(&b, "func.return", (fr_op_spec){0});
  return b;
}

static void copy_into_init(hoister *h, MlirOperation op) {
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (!fr_map_get(&h->copies, fr_operand(op, i).ptr))
      copy_into_init(h, fr_producer(op, i));
  fr_clone_mapped(&h->init, &h->arena, &h->copies, op);
}

static void replace_with_state(MlirValue allocated, int64_t index) {
  fr_builder b = fr_builder_before(fr_definer(allocated));
  MlirValue state = fr_emit_with(
      &b, "kernel.state", fr_type(allocated), FR_NO_VALUES,
      FR_ATTRS({"index", fr_int_attr(b.context, index)},
               {FR_KERNEL_DEVICE, fr_get_attr(fr_definer(allocated), FR_KERNEL_DEVICE)}));
  fr_replace(&b, fr_definer(allocated), FR_VALUES(state));
}

static void hoist(hoister *h, const fr_call_graph *graph, MlirOperation function) {
  fr_map invariant = {0};
  fr_find_invariants(&h->arena, graph, function, &invariant);
  if (!invariant.count)
    return;
  if (!h->init.block.ptr)
    h->init = fr_init_builder(mlirOperationGetParentOperation(function),
                              mlirOperationGetLocation(function));

  h->copies = (fr_map){0};
  fr_op_list launches = fr_collect_ops(&h->arena, function, "kernel.launch");
  for (size_t i = 0; i < launches.count; i++)
    if (fr_map_get(&invariant, launches.items[i].ptr)) {
      copy_into_init(h, launches.items[i]);
      mlirOperationDestroy(launches.items[i]);
    }
  // What only other hoisted launches read is dead here, and stays a temporary there.
  fr_erase_dead_ops(&h->arena, function);
  fr_op_list allocations = fr_collect_ops(&h->arena, function, "kernel.alloc");
  for (size_t i = 0; i < allocations.count; i++) {
    if (!fr_map_get(&invariant, allocations.items[i].ptr))
      continue;
    MlirValue allocated = fr_result(allocations.items[i], 0);
    replace_with_state(fr_mapped(&h->copies, allocated), h->state_count);
    replace_with_state(allocated, h->state_count++);
  }
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  hoister h = {0};
  fr_call_graph graph = fr_find_calls(&h.arena, module);
  bool has_init = false;
  for (size_t i = 0; i < graph.callees.count; i++)
    has_init |= fr_get_attr(graph.callees.items[i]->op, FR_KERNEL_INIT).ptr != NULL;
  for (size_t i = 0; !has_init && i < graph.callees.count; i++)
    if (fr_is_host_function(graph.callees.items[i]->op))
      hoist(&h, &graph, graph.callees.items[i]->op);
  fr_arena_release(&h.arena);
  return true;
}

const fr_pass_def fr_hoist_init = {
    .flag = "kernel-hoist-init",
    .summary = "Move launches that depend on weights alone into an init function",
    .depends = "kernel, func",
    .run = run,
};
