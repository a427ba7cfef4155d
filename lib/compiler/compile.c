// fr_compile: the one way from a module to an artifact.
#include "dialects/graph/graph.h"
#include "dialects/kernel/kernel.h"
#include "ferrule/compiler.h"
#include "lib/compiler/bug_report.h"
#include "lib/compiler/describe.h"
#include "lib/ir/inspect.h"
#include "lib/passes/graph/passes.h"
#include "lib/passes/passes.h"

#include <stdlib.h>
#include <string.h>

typedef struct compilation {
  fr_arena arena;
  fr_compile_options options;
  fr_cpu cpu;
  MlirOperation source, module;
  const char *passes;   // all that have run
  bool is_hand_written; // below the graph dialect, where the verifiers promise less
} compilation;

static fr_status read_options(const fr_compile_options *given, fr_compile_options *options) {
  if (given)
    memcpy(options, given,
           given->struct_size && given->struct_size < sizeof *given ? given->struct_size
                                                                    : sizeof *given);
  options->target = options->target ? options->target : "cpu";
  options->index_width = options->index_width ? options->index_width : "auto";
  options->narrow_bits = options->narrow_bits ? options->narrow_bits : 32;
  const char *width = options->index_width, *target = options->target;
  if (strcmp(width, "auto") != 0 && strcmp(width, "32") != 0 && strcmp(width, "64") != 0)
    return fr_status_create(FR_CODE_ARGUMENT, "the index width is auto, 32 or 64, not '%s'", width);
  if (options->narrow_bits != 8 && options->narrow_bits != 16 && options->narrow_bits != 32)
    return fr_status_create(FR_CODE_ARGUMENT, "narrow_bits is 8, 16 or 32, not %d",
                            options->narrow_bits);
  if ((unsigned)options->emit > FR_EMIT_WIDTHS)
    return fr_status_create(FR_CODE_ARGUMENT, "%d is no kind of output", (int)options->emit);
  // The name goes into the text of a pipeline.
  if (!*target || target[strspn(target, "abcdefghijklmnopqrstuvwxyz0123456789-_.")])
    return fr_status_create(FR_CODE_ARGUMENT, "unknown target '%s'", target);
  return FR_OK;
}

// These passes judge the program; the others only translate it.
static bool reports_mistakes(const char *pass) {
  static const char *const judges[] = {"graph-inline", "graph-bind-sizes", "graph-fuse",
                                       "rebind-index-widths"};
  for (size_t i = 0; i < FR_COUNT(judges); i++)
    if (strcmp(pass, judges[i]) == 0)
      return true;
  return false;
}

static fr_status with_code(fr_status status, fr_code code) {
  fr_status recoded = fr_status_create(code, "%s", fr_status_message(status));
  fr_status_destroy(status);
  return recoded;
}

static fr_status blame(compilation *c, fr_status failure, const char *stage) {
  if (c->is_hand_written)
    return with_code(failure, FR_CODE_UNSUPPORTED);
  return fr_report_bug(failure, stage, c->source, c->passes);
}

static fr_status run(compilation *c, const char *passes) {
  c->passes = c->passes ? fr_arena_format(&c->arena, "%s,%s", c->passes, passes) : passes;
  const char *pass = NULL;
  fr_status status = fr_run_passes(c->module, passes, false, &pass);
  if (!status)
    return FR_OK;
  if (pass && reports_mistakes(pass))
    return with_code(status, FR_CODE_SHAPE);
  return blame(c, status, fr_arena_format(&c->arena, "the pass --%s", pass ? pass : passes));
}

static fr_status verify(MlirOperation module) {
  fr_capture *capture = fr_capture_begin(mlirOperationGetContext(module));
  mlirOperationVerify(module);
  return fr_capture_end(capture, FR_CODE_ARGUMENT);
}

static fr_status refuse_gpu_tensor(MlirValue value) {
  if (!mlirTypeIsARankedTensor(fr_type(value)) || fr_shape_of(value).device.kind == FR_DEVICE_CPU)
    return FR_OK;
  fr_capture *capture = fr_capture_begin(mlirValueGetContext(value));
  fr_error_at(mlirValueGetLocation(value), "this tensor is on gpu:%d, but the target is a CPU",
              fr_shape_of(value).device.index);
  return fr_capture_end(capture, FR_CODE_DEVICE);
}

static fr_status refuse_gpu_tensors(MlirOperation module) {
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (!fr_is_graph_function(function) || !fr_body(function, 0).ptr)
      continue;
    for (size_t i = 0; i < fr_argument_count(fr_body(function, 0)); i++)
      FR_TRY(refuse_gpu_tensor(fr_argument(fr_body(function, 0), i)));
    FR_FOR_EACH_OP(op, fr_body(function, 0)) {
      if (fr_result_count(op))
        FR_TRY(refuse_gpu_tensor(fr_result(op, 0)));
    }
  }
  return FR_OK;
}

static fr_status refuse_unlowered_ops(compilation *c) {
  fr_capture *capture = fr_capture_begin(mlirOperationGetContext(c->module));
  fr_op_list ops = fr_collect_ops(&c->arena, c->module, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (strncmp(fr_op_name(ops.items[i]), "llvm.", strlen("llvm.")) != 0) {
      fr_op_error(ops.items[i], "has no lowering for a CPU");
      break;
    }
  return fr_capture_end(capture, FR_CODE_UNSUPPORTED);
}

static fr_status emit_code(compilation *c, void **bytes, size_t *size) {
  fr_status status = verify(c->module);
  if (!status && c->is_hand_written)
    status = refuse_unlowered_ops(c);
  fr_emit_kind emit = c->options.emit;
  fr_code_form form = emit == FR_EMIT_LLVM  ? FR_FORM_LLVM
                      : emit == FR_EMIT_ASM ? FR_FORM_ASSEMBLY
                                            : FR_FORM_LIBRARY;
  if (!status)
    status = fr_cpu_generate_code(&c->arena, &c->cpu, c->module, form, bytes, size);
  if (status)
    return fr_status_code(status) == FR_CODE_IO || fr_status_code(status) == FR_CODE_MEMORY
               ? status
               : blame(c, status, "code generation");
  if (emit != FR_EMIT_ARTIFACT)
    return FR_OK;

  void *library = *bytes;
  fr_artifact artifact = fr_describe_artifact(&c->arena, &c->cpu, c->module);
  artifact.host_code = library;
  artifact.host_code_size = *size;
  *bytes = NULL;
  status = fr_artifact_encode(&artifact, bytes, size);
  free(library);
  return status;
}

static fr_status emit_width_report(compilation *c, void **bytes, size_t *size) {
  MlirAttribute report = fr_get_attr(c->module, FR_ATTR_WIDTH_REPORT);
  *bytes = strdup(report.ptr ? fr_string_of_attr(report) : "");
  *size = *bytes ? strlen(*bytes) : 0;
  return *bytes ? FR_OK : fr_status_create(FR_CODE_MEMORY, "out of memory for the report");
}

static fr_status compile(compilation *c, void **bytes, size_t *size) {
  const fr_compile_options *options = &c->options;
  bool has_entry = false;
  FR_FOR_EACH_OP(op, fr_body(c->module, 0)) {
    c->is_hand_written |= !fr_is_graph_function(op);
    has_entry |= fr_is_host_function(op) && !fr_get_attr(op, FR_KERNEL_INIT).ptr;
  }
  if (!has_entry)
    return fr_status_create(FR_CODE_ARGUMENT, "there is nothing to compile: no public func.func");
  // Nothing is generated for a GPU yet, but its widths can be chosen.
  bool stops_early = options->emit == FR_EMIT_GRAPH || options->emit == FR_EMIT_KERNEL ||
                     options->emit == FR_EMIT_WIDTHS;
  bool is_gpu = stops_early && fr_is_gpu_target(options->target);
  if (!is_gpu)
    FR_TRY(fr_describe_cpu(&c->arena, options->target, &c->cpu));
  if (options->emit == FR_EMIT_GPU)
    return fr_status_create(FR_CODE_ARGUMENT, "there is no gpu stage for the target '%s'",
                            options->target);

  FR_TRY(run(c, "graph-simplify"));
  if (options->emit == FR_EMIT_GRAPH)
    return fr_print_module(c->module, (char **)bytes, size);
  if (!is_gpu)
    FR_TRY(refuse_gpu_tensors(c->module));
  FR_TRY(run(c, options->no_fusion ? "graph-fuse{fuse=false},kernel-merge-equal"
                                   : "graph-fuse,kernel-merge-equal"));
  if (options->emit == FR_EMIT_KERNEL)
    return fr_print_module(c->module, (char **)bytes, size);
  FR_TRY(run(c, fr_arena_format(&c->arena, "%s{target=%s policy=%s narrow-bits=%d}",
                                is_gpu ? "rebind-index-widths" : "lower-to-cpu", options->target,
                                options->index_width, options->narrow_bits)));
  return options->emit == FR_EMIT_WIDTHS ? emit_width_report(c, bytes, size)
                                         : emit_code(c, bytes, size);
}

fr_status fr_compile(MlirModule module, const fr_compile_options *options, void **bytes,
                     size_t *size) {
  *bytes = NULL;
  *size = 0;
  if (!module.ptr)
    return fr_status_create(FR_CODE_ARGUMENT, "fr_compile needs a module");
  compilation c = {.source = mlirModuleGetOperation(module)};
  FR_TRY(fr_initialize());
  FR_TRY(read_options(options, &c.options));
  FR_TRY(verify(c.source));
  c.module = mlirOperationClone(c.source);
  fr_status status = compile(&c, bytes, size);
  mlirOperationDestroy(c.module);
  fr_arena_release(&c.arena);
  return status;
}
