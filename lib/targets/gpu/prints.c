// gpu-log-prints: let the host print what a GPU's threads have to say.
//
// In:  placed kernels.
// Out: no kernel.print on a GPU. A thread adds a record to a log in the GPU's memory instead, and
//      the host waits for each such launch and prints the log. That needs no vendor's library.
#include "dialects/kernel/language.h"
#include "lib/passes/kernel/launches.h"
#include "lib/targets/gpu/passes.h"

enum { MOST_RECORDS = 16384 };

// The log is a count, then records: the number of a print, and the bits of its values.
typedef struct logger {
  fr_arena *arena;
  fr_op_list prints;
  int64_t record_size, device;
  MlirType type, i64;
} logger;

static const MlirValue no_mask;

static MlirType bits_like(MlirType type) {
  unsigned width = mlirTypeIsAFloat(type) ? mlirFloatTypeGetWidth(type) : fr_width_bits(type);
  return mlirIntegerTypeGet(mlirTypeGetContext(type), width);
}

static MlirValue convert(fr_builder *b, const char *name, MlirValue value, MlirType type) {
  return mlirTypeEqual(fr_type(value), type) ? value : fr_emit(b, name, type, FR_VALUES(value));
}

static const char *same_bits(MlirType type) {
  return mlirTypeIsAIndex(type) ? "kernel.rebind" : "arith.bitcast";
}

static MlirValue field_of(fr_builder *b, const logger *l, MlirValue record, size_t field) {
  MlirValue start = fr_index_scale(b, record, l->record_size);
  return fr_index_add(b, start, fr_const_index(b, 1 + (int64_t)field));
}

static void write_record(const logger *l, size_t number, MlirValue log) {
  MlirOperation print = l->prints.items[number];
  fr_builder b = fr_builder_before(print);
  MlirValue zero = fr_const_index(&b, 0), one = fr_const_int(&b, l->i64, 1);
  MlirValue taken = fr_emit_with(&b, "kernel.atomic", l->i64, FR_VALUES(log, zero, one),
                                 FR_ATTRS({"kind", fr_string_attr(b.context, "add")}));
  fr_builder then =
      fr_if(&b, fr_cmpi(&b, FR_ULT, taken, fr_const_int(&b, l->i64, MOST_RECORDS))).then;
  MlirValue record = fr_to_index(&then, taken), tag = fr_const_int(&then, l->i64, (int64_t)number);
  fr_kernel_store(&then, tag, log, field_of(&then, l, record, 0), no_mask);
  for (size_t i = 0; i < fr_operand_count(print); i++) {
    MlirValue value = fr_operand(print, i);
    value = convert(&then, same_bits(fr_type(value)), value, bits_like(fr_type(value)));
    value = convert(&then, "arith.extui", value, l->i64);
    fr_kernel_store(&then, value, log, field_of(&then, l, record, 1 + i), no_mask);
  }
  fr_yield(&then, FR_NO_VALUES);
}

static void print_record(const logger *l, fr_builder *b, MlirValue log, MlirValue record) {
  MlirValue tag = fr_kernel_load(b, l->i64, log, field_of(b, l, record, 0), no_mask);
  for (size_t p = 0; p < l->prints.count; p++) {
    MlirOperation print = l->prints.items[p];
    fr_builder then = fr_if(b, fr_cmpi(b, FR_EQ, tag, fr_const_int(b, l->i64, (int64_t)p))).then;
    fr_map values = {0};
    for (size_t i = 0; i < fr_operand_count(print); i++) {
      MlirType type = fr_type(fr_operand(print, i));
      MlirValue value =
          fr_kernel_load(&then, l->i64, log, field_of(&then, l, record, 1 + i), no_mask);
      value = convert(&then, "arith.trunci", value, bits_like(type));
      value = convert(&then, same_bits(type), value, type);
      fr_map_put(l->arena, &values, fr_operand(print, i).ptr, value.ptr);
    }
    fr_clone_mapped(&then, l->arena, &values, print);
    fr_yield(&then, FR_NO_VALUES);
  }
}

static void copy_start(const logger *l, fr_builder *b, MlirValue to, MlirValue from,
                       MlirValue count, const char *gpu_side) {
  MlirValue zero = fr_const_index(b, 0);
  fr_set_attr(fr_kernel_transfer(b, to, zero, from, zero, count), gpu_side,
              fr_device_attr(b->context, l->device));
}

static void print_log(const logger *l, fr_builder *b, MlirValue log, MlirValue on_gpu) {
  MlirValue zero = fr_const_index(b, 0), one = fr_const_index(b, 1);
  copy_start(l, b, log, on_gpu, one, "from_device");
  MlirValue wanted = fr_kernel_load(b, l->i64, log, zero, no_mask);
  MlirValue kept = fr_binary(b, "arith.minui", wanted, fr_const_int(b, l->i64, MOST_RECORDS));
  MlirValue count = fr_to_index(b, kept);
  copy_start(l, b, log, on_gpu, field_of(b, l, count, 0), "from_device");
  fr_loop records = fr_for(b, zero, count, one, FR_NO_VALUES);
  print_record(l, &records.body, log, records.index);
  fr_yield(&records.body, FR_NO_VALUES);

  fr_builder then = fr_if(b, fr_cmpi(b, FR_NE, wanted, kept)).then;
  MlirAttribute note = fr_string_attr(b->context, "({} more prints were left out)\n");
  fr_create(&then, "kernel.print",
            (fr_op_spec){.operands = FR_VALUES(fr_binary(&then, "arith.subi", wanted, kept)),
                         .attrs = FR_ATTRS({"format", note})});
  fr_yield(&then, FR_NO_VALUES);
}

static void surround_launch(const logger *l, MlirOperation launch) {
  fr_builder b = fr_builder_before(launch), after = fr_builder_after(launch);
  fr_builder top =
      fr_builder_before(mlirBlockGetFirstOperation(fr_body(fr_enclosing(launch, "func.func"), 0)));
  MlirValue log = fr_emit(&top, "kernel.alloc", l->type, FR_NO_VALUES);
  MlirValue on_gpu =
      fr_emit_with(&top, "kernel.alloc", l->type, FR_NO_VALUES,
                   FR_ATTRS({FR_KERNEL_DEVICE, fr_device_attr(b.context, l->device)}));
  MlirValue none = fr_const_int(&b, l->i64, 0);
  fr_kernel_store(&b, none, log, fr_const_index(&b, 0), no_mask);
  copy_start(l, &b, on_gpu, log, fr_const_index(&b, 1), "to_device");

  fr_value_list operands = {0};
  for (size_t i = 0; i < fr_operand_count(launch); i++)
    FR_PUSH(l->arena, operands, fr_operand(launch, i));
  FR_PUSH(l->arena, operands, on_gpu);
  mlirOperationSetOperands(launch, (intptr_t)operands.count, operands.items);
  print_log(l, &after, log, on_gpu);
}

static void log_prints(fr_arena *arena, const fr_callee *kernel) {
  MlirContext context = mlirOperationGetContext(kernel->op);
  logger l = {arena, fr_collect_ops(arena, kernel->op, "kernel.print"),
              .device = fr_device_of(kernel->op), .i64 = mlirIntegerTypeGet(context, 64)};
  if (!l.prints.count)
    return;
  for (size_t i = 0; i < l.prints.count; i++)
    if ((int64_t)fr_operand_count(l.prints.items[i]) >= l.record_size)
      l.record_size = (int64_t)fr_operand_count(l.prints.items[i]) + 1;
  l.type = fr_flat_buffer_type(context, FR_INT64, 1 + MOST_RECORDS * l.record_size);
  for (size_t s = 0; s < kernel->sites.count; s++)
    surround_launch(&l, kernel->sites.items[s]);
  MlirValue log =
      mlirBlockAddArgument(fr_body(kernel->op, 0), l.type, mlirOperationGetLocation(kernel->op));
  for (size_t i = 0; i < l.prints.count; i++) {
    write_record(&l, i, log);
    mlirOperationDestroy(l.prints.items[i]);
  }
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_call_graph graph = fr_find_calls(&arena, module);
  for (size_t i = 0; i < graph.callees.count; i++)
    if (fr_device_of(graph.callees.items[i]->op) != FR_ON_HOST)
      log_prints(&arena, graph.callees.items[i]);
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_gpu_log_prints = {
    .flag = "gpu-log-prints",
    .summary = "Let the host print what a GPU's threads have to say",
    .depends = "kernel, arith, scf",
    .run = run,
};
