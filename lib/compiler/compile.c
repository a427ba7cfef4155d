// fr_compile: the one way from a module to an artifact.
#include "dialects/kernel/kernel.h"
#include "ferrule/compiler.h"
#include "lib/bridge/passes.h"
#include "lib/compiler/bug_report.h"
#include "lib/compiler/describe.h"
#include "lib/compiler/hooks.h"
#include "lib/compiler/targets.h"
#include "lib/ir/inspect.h"
#include "lib/ir/points.h"
#include "lib/passes/graph/passes.h"
#include "lib/passes/passes.h"
#include "lib/targets/gpu/codegen.h"

#include <stdlib.h>
#include <string.h>

typedef struct compilation {
  fr_arena arena;
  fr_compile_options options;
  const fr_pass_hooks *hooks; // may be NULL
  fr_targets targets;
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
  const char *width = options->index_width;
  if (strcmp(width, "auto") != 0 && strcmp(width, "32") != 0 && strcmp(width, "64") != 0)
    return fr_status_create(FR_CODE_ARGUMENT, "the index width is auto, 32 or 64, not '%s'", width);
  if (options->narrow_bits != 8 && options->narrow_bits != 16 && options->narrow_bits != 32)
    return fr_status_create(FR_CODE_ARGUMENT, "narrow_bits is 8, 16 or 32, not %d",
                            options->narrow_bits);
  if ((unsigned)options->emit > FR_EMIT_LOOPS)
    return fr_status_create(FR_CODE_ARGUMENT, "%d is no kind of output", (int)options->emit);
  return FR_OK;
}

// These passes judge the program; the others only translate it.
static bool reports_mistakes(const char *pass) {
  static const char *const judges[] = {"graph-inline", "graph-bind-sizes", "graph-expand-custom",
                                       "graph-fuse",   "kernel-expand",    "rebind-index-widths"};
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
  return c->hooks ? failure : fr_report_bug(failure, stage, c->source, c->passes);
}

static fr_status run(compilation *c, const char *passes) {
  c->passes = c->passes ? fr_arena_format(&c->arena, "%s,%s", c->passes, passes) : passes;
  const char *pass = NULL;
  // Ferrule's own passes are trusted to leave valid IR.
  fr_status status = c->hooks
                         ? fr_run_passes_with_hooks(c->module, passes, c->hooks, &pass)
                         : fr_bridge_run_passes(c->module, passes, fr_any_pass_is_at_a_point(),
                                                &pass, c->options.should_stop, c->options.context);
  if (!status || fr_status_code(status) == FR_CODE_STOPPED)
    return status;
  if (pass && fr_find_point(pass, NULL))
    return fr_status_note(with_code(status, FR_CODE_UNSUPPORTED), "in a plugin's pass --%s", pass);
  if (pass && reports_mistakes(pass))
    return with_code(status, FR_CODE_SHAPE);
  return blame(c, status, fr_arena_format(&c->arena, "the pass --%s", pass ? pass : passes));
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

// Without a GPU if `gpu` is NULL.
static fr_status lower(compilation *c, const fr_gpu *gpu) {
  const fr_compile_options *options = &c->options;
  const char *widths = fr_arena_format(&c->arena, "policy=%s narrow-bits=%d", options->index_width,
                                       options->narrow_bits);
  if (!gpu)
    return run(
        c, fr_arena_format(&c->arena, "lower-to-cpu{target=%s %s}", c->targets.cpu_name, widths));
  const char *stage = options->emit == FR_EMIT_GPU || options->emit == FR_EMIT_WIDTHS ? "gpu"
                      : gpu->vendor == FR_GPU_NVIDIA                                  ? "nvvm"
                                                                                      : "rocdl";
  return run(c, fr_arena_format(&c->arena, "lower-to-%s{target=%s host=%s offload=%d %s}", stage,
                                gpu->name, c->targets.cpu_name, c->targets.offloads, widths));
}

static fr_status blame_generation(compilation *c, fr_status status) {
  fr_code code = status ? fr_status_code(status) : FR_CODE_IO;
  return code == FR_CODE_IO || code == FR_CODE_MEMORY || code == FR_CODE_UNSUPPORTED
             ? status
             : blame(c, status, "code generation");
}

// Takes the gpu.module, if there is one, out of the lowered module.
static fr_status generate_gpu_code(compilation *c, const fr_gpu *gpu, fr_code_form form,
                                   void **bytes, size_t *size) {
  FR_TRY(blame_generation(c, fr_verify(c->module)));
  FR_FOR_EACH_OP(op, fr_body(c->module, 0)) {
    if (!gpu || !fr_op_is(op, "gpu.module"))
      continue;
    FR_TRY(blame_generation(c, fr_gpu_generate_code(&c->arena, gpu, op, form, bytes, size)));
    mlirOperationDestroy(op);
  }
  return FR_OK;
}

static fr_status generate_host_code(compilation *c, fr_code_form form, void **bytes, size_t *size) {
  if (c->is_hand_written)
    FR_TRY(refuse_unlowered_ops(c));
  return blame_generation(c, fr_cpu_generate_code(&c->targets.cpu, c->module, form, bytes, size));
}

static const void *keep(compilation *c, void *bytes, size_t size) {
  const void *kept = bytes ? fr_arena_copy(&c->arena, bytes, size) : NULL;
  free(bytes);
  return kept;
}

static fr_status build_program(compilation *c, const fr_gpu *gpu, fr_artifact *program) {
  FR_TRY(lower(c, gpu));
  void *bytes = NULL;
  size_t size = 0;
  FR_TRY(generate_gpu_code(c, gpu, FR_FORM_LIBRARY, &bytes, &size));
  *program = fr_describe_artifact(&c->arena, &c->targets.cpu, c->module);
  program->gpu.target = gpu && bytes ? gpu->chip : NULL;
  program->gpu.image = keep(c, bytes, size);
  program->gpu.image_size = size;
  FR_TRY(generate_host_code(c, FR_FORM_LIBRARY, &bytes, &size));
  program->host_code = keep(c, bytes, size);
  program->host_code_size = size;
  return FR_OK;
}

// Each GPU has host code of its own, since grids differ.
static fr_status emit_artifact(compilation *c, void **bytes, size_t *size) {
  size_t gpus = c->targets.gpus.count;
  fr_artifact *programs = FR_NEW(&c->arena, fr_artifact, gpus + 1);
  MlirOperation fused = c->module;
  const char *passes = c->passes;
  for (size_t i = gpus; i-- > 1;) {
    c->module = mlirOperationClone(fused);
    fr_status status = build_program(c, &c->targets.gpus.items[i], &programs[i]);
    mlirOperationDestroy(c->module);
    c->module = fused;
    c->passes = passes;
    FR_TRY(status);
  }
  FR_TRY(build_program(c, gpus ? c->targets.gpus.items : NULL, programs));
  for (size_t i = 1; i < gpus && programs->gpu.target; i++)
    programs[i - 1].alternative = &programs[i];
  return fr_artifact_encode(programs, bytes, size);
}

static fr_status emit_report(compilation *c, const char *attribute, void **bytes, size_t *size) {
  MlirAttribute report = fr_get_attr(c->module, attribute);
  const char *text = report.ptr ? fr_string_of_attr(report) : "";
  return fr_copy_code(text, strlen(text), bytes, size);
}

// Code is the GPU's, if there is any.
static fr_status emit_text(compilation *c, void **bytes, size_t *size) {
  fr_emit_kind emit = c->options.emit;
  const fr_gpu *gpu = c->targets.gpus.count ? c->targets.gpus.items : NULL;
  if (c->targets.gpus.count > 1)
    return fr_status_create(FR_CODE_ARGUMENT, "only an artifact can be for several GPUs; name one");
  if (emit == FR_EMIT_GPU && !gpu)
    return fr_status_create(FR_CODE_ARGUMENT, "there is no gpu stage for the target '%s'",
                            c->options.target);
  FR_TRY(lower(c, gpu));
  if (emit == FR_EMIT_GPU)
    return fr_print_module(c->module, (char **)bytes, size);
  if (emit == FR_EMIT_WIDTHS)
    return emit_report(c, FR_ATTR_WIDTH_REPORT, bytes, size);
  fr_code_form form = emit == FR_EMIT_LLVM ? FR_FORM_LLVM : FR_FORM_ASSEMBLY;
  FR_TRY(generate_gpu_code(c, gpu, form, bytes, size));
  return *bytes ? FR_OK : generate_host_code(c, form, bytes, size);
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
  FR_TRY(fr_read_targets(&c->arena, options->target, c->module, &c->targets));

  FR_TRY(run(c, "graph-simplify"));
  if (!options->no_reroll)
    FR_TRY(run(c, options->emit == FR_EMIT_LOOPS ? "reroll-loops{report=true}" : "reroll-loops"));
  if (options->emit == FR_EMIT_LOOPS)
    return emit_report(c, FR_ATTR_LOOP_REPORT, bytes, size);
  if (options->emit == FR_EMIT_GRAPH)
    return fr_print_module(c->module, (char **)bytes, size);
  bool fuses = !options->no_fusion, on_cpu = fuses && !c->targets.offloads;
  FR_TRY(run(c, fr_arena_format(&c->arena,
                                "graph-optimize-loops{fuse=%d},graph-channels-last{fuse=%d},graph-"
                                "find-attention{fuse=%d offload=%d},graph-fuse{fuse=%d},"
                                "kernel-expand,kernel-merge-equal",
                                fuses, on_cpu, fuses, c->targets.offloads, fuses)));
  const char *added = fr_passes_at(&c->arena, FR_POINT_KERNEL);
  if (added)
    FR_TRY(run(c, added));
  if (options->emit == FR_EMIT_KERNEL)
    return fr_print_module(c->module, (char **)bytes, size);
  FR_TRY(fr_settle_gpus(&c->arena, c->module, &c->targets));
  return options->emit == FR_EMIT_ARTIFACT ? emit_artifact(c, bytes, size)
                                           : emit_text(c, bytes, size);
}

fr_status fr_compile(MlirModule module, const fr_compile_options *options, void **bytes,
                     size_t *size) {
  return fr_compile_with_hooks(module, options, NULL, bytes, size);
}

fr_status fr_compile_with_hooks(MlirModule module, const fr_compile_options *options,
                                const fr_pass_hooks *hooks, void **bytes, size_t *size) {
  *bytes = NULL;
  *size = 0;
  if (!module.ptr)
    return fr_status_create(FR_CODE_ARGUMENT, "fr_compile needs a module");
  compilation c = {.hooks = hooks, .source = mlirModuleGetOperation(module)};
  FR_TRY(fr_initialize());
  FR_TRY(read_options(options, &c.options));
  FR_TRY(fr_verify(c.source));
  c.module = mlirOperationClone(c.source);
  fr_status status = compile(&c, bytes, size);
  mlirOperationDestroy(c.module);
  fr_arena_release(&c.arena);
  return status;
}
