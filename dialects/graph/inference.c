// Runs an op's inference rule, to verify it, to retype it or to build it.
#include "dialects/graph/inference.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { FEW_SHAPES = 6, MAX_SHAPES_IN_MESSAGE = 4 };

bool fr_reject(fr_inference *inf, fr_code code, const char *format, ...) {
  char text[1024];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  inf->code = code;
  inf->problem = fr_format(inf->context, "%s", text);
  return false;
}

MlirAttribute fr_infer_attr(const fr_inference *inf, const char *name) {
  for (size_t i = 0; i < inf->attrs.count; i++)
    if (strcmp(inf->attrs.items[i].name, name) == 0)
      return inf->attrs.items[i].value;
  return inf->op.ptr ? fr_get_attr(inf->op, name) : (MlirAttribute){0};
}

bool fr_infer_sizes(fr_inference *inf, const char *name, size_t count, fr_size *out) {
  MlirAttribute sizes = fr_infer_attr(inf, name);
  if (!fr_attr_is(sizes, &fr_sizes_def) || fr_sizes_device(sizes).kind != FR_DEVICE_CPU)
    return fr_reject(inf, FR_CODE_ARGUMENT, "'%s' must be a list of sizes", name);
  if (fr_sizes_count(sizes) != count)
    return fr_reject(inf, FR_CODE_SHAPE, "'%s' has %zu sizes but needs %zu", name,
                     fr_sizes_count(sizes), count);
  for (size_t i = 0; i < count; i++) {
    out[i] = fr_sizes_at(sizes, i);
    if (!fr_size_is_known(out[i]))
      return fr_reject(inf, FR_CODE_SHAPE, "'%s' has a size that is unknown or too large", name);
  }
  return true;
}

bool fr_infer_axis(fr_inference *inf, size_t *out) {
  int64_t axis = mlirIntegerAttrGetValueInt(fr_infer_attr(inf, "axis"));
  *out = (size_t)axis;
  return *out < inf->in[0].rank ||
         fr_reject(inf, FR_CODE_SHAPE, "axis %" PRId64 " is out of range for rank %zu", axis,
                   inf->in[0].rank);
}

bool fr_infer_same_dtype(fr_inference *inf, size_t first) {
  for (size_t i = first + 1; i < inf->in_count; i++)
    if (inf->in[i].dtype != inf->in[first].dtype)
      return fr_reject(inf, FR_CODE_DTYPE, "dtypes differ: %s and %s",
                       fr_dtype_name(inf->in[first].dtype), fr_dtype_name(inf->in[i].dtype));
  return true;
}

static const char *kinds_text(unsigned kinds) {
  if (kinds == FR_KIND_FLOAT)
    return "floats";
  if (kinds == FR_KIND_INTEGER)
    return "integers";
  return kinds == FR_KIND_NUMBER ? "integers or floats" : "integers or bool";
}

static bool check_operands(fr_inference *inf) {
  const fr_graph_op *row = inf->def->data;
  inf->exact = true;
  for (size_t i = 0; i < inf->in_count; i++) {
    inf->exact &= fr_shape_is_known(&inf->in[i]);
    if (!row->changes_device && !fr_same_device(inf->in[i].device, inf->in[0].device))
      return fr_reject(inf, FR_CODE_DEVICE,
                       "operands are on different devices: %s and %s; move one with .to(device)",
                       fr_device_text(inf->context, inf->in[0].device),
                       fr_device_text(inf->context, inf->in[i].device));
  }
  return !row->accepts || !inf->in_count || fr_dtype_is(inf->in[0].dtype, row->accepts) ||
         fr_reject(inf, FR_CODE_DTYPE, "takes %s, not %s", kinds_text(row->accepts),
                   fr_dtype_name(inf->in[0].dtype));
}

// A declared size stands, since the result's users rely on it. `inferred` must equal it.
static bool keep_declared(fr_inference *inf, const fr_shape *declared, fr_shape *inferred) {
  if (declared->dtype != inferred->dtype || declared->rank != inferred->rank)
    return fr_reject(inf, declared->rank != inferred->rank ? FR_CODE_SHAPE : FR_CODE_DTYPE,
                     "the result is %s, but is declared as %s",
                     fr_shape_text(inf->context, inferred), fr_shape_text(inf->context, declared));
  if (!fr_same_device(declared->device, inferred->device))
    return fr_reject(inf, FR_CODE_DEVICE, "the result is on %s, but is declared on %s",
                     fr_device_text(inf->context, inferred->device),
                     fr_device_text(inf->context, declared->device));
  for (size_t i = 0; i < declared->rank; i++) {
    if (!fr_size_is_known(declared->sizes[i]))
      continue;
    if (!fr_require_equal(inf, &inferred->sizes[i], declared->sizes[i],
                          "axis %zu of the result has size {0}, but is declared as {1}", i))
      return false;
    inferred->sizes[i] = declared->sizes[i];
  }
  return true;
}

static bool check_result(fr_inference *inf, const fr_shape *result) {
  if (inf->exact && !fr_shape_is_known(result))
    return fr_reject(inf, FR_CODE_SHAPE, "a size of the result is too large or too complex");
  const char *problem = fr_shape_problem(inf->context, result);
  return !problem || fr_reject(inf, FR_CODE_SHAPE, "%s", problem);
}

static bool apply_rule(fr_inference *inf, const fr_shape *declared) {
  const fr_graph_op *row = inf->def->data;
  size_t count = inf->out_count;
  for (size_t i = 0; i < count; i++)
    inf->out[i] = declared ? declared[i] : (fr_shape){0};
  if (!check_operands(inf) || !row->infer(inf))
    return false;
  for (size_t i = 0; i < count; i++) {
    if (inf->in_count && !row->changes_device)
      inf->out[i].device = inf->in[0].device;
    if ((declared && !keep_declared(inf, &declared[i], &inf->out[i])) ||
        !check_result(inf, &inf->out[i]))
      return false;
  }
  return true;
}

static bool infer(fr_inference *inf, const fr_shape *declared) {
  inf->unproven = 0;
  if (apply_rule(inf, declared))
    return true;
  if (inf->code != FR_CODE_SHAPE || !inf->in_count || inf->in_count > MAX_SHAPES_IN_MESSAGE)
    return false;
  const char *shapes = fr_shape_text(inf->context, &inf->in[0]);
  for (size_t i = 1; i < inf->in_count; i++)
    shapes = fr_format(inf->context, "%s, %s", shapes, fr_shape_text(inf->context, &inf->in[i]));
  inf->problem = fr_format(inf->context, "%s (given %s)", inf->problem, shapes);
  return false;
}

// The operands' shapes, then the results'. Neighbours often have one type, which is read once.
static bool read_types(fr_inference *inf, fr_shape *shapes) {
  MlirType last = {0};
  for (size_t i = 0; i < inf->in_count + inf->out_count; i++) {
    MlirType type =
        fr_type(i < inf->in_count ? fr_operand(inf->op, i) : fr_result(inf->op, i - inf->in_count));
    const char *problem = type.ptr == last.ptr ? NULL : fr_type_problem(type);
    if (problem)
      return fr_reject(inf, FR_CODE_SHAPE, "%s", problem);
    shapes[i] = i && type.ptr == last.ptr ? shapes[i - 1] : fr_shape_of_type(type);
    last = type;
  }
  return true;
}

bool fr_graph_infer(fr_inference *inf, MlirOperation op, bool retype) {
  inf->context = mlirOperationGetContext(op);
  inf->def = fr_op_def_of(op);
  inf->op = op;
  inf->attrs = FR_NO_ATTRS;
  inf->in_count = fr_operand_count(op);
  inf->out_count = fr_result_count(op);

  fr_arena arena = {0};
  fr_shape few[FEW_SHAPES];
  size_t count = inf->in_count + 2 * inf->out_count;
  fr_shape *in = count <= FEW_SHAPES ? few : FR_NEW(&arena, fr_shape, count);
  fr_shape *declared = in + inf->in_count;
  inf->in = in;
  inf->out = declared + inf->out_count;

  bool valid = read_types(inf, in) && infer(inf, declared);
  for (size_t i = 0; valid && retype && i < inf->out_count; i++)
    mlirValueSetType(fr_result(op, i), fr_shape_type(inf->context, &inf->out[i]));
  inf->in = inf->out = NULL;
  fr_arena_release(&arena);
  return valid;
}

bool fr_graph_verify(MlirOperation op) {
  fr_inference inf = {0};
  return fr_graph_infer(&inf, op, false) || fr_op_error(op, "%s", inf.problem);
}

MlirOperation fr_graph_build(fr_builder *b, const char *name, fr_graph_spec spec,
                             fr_inference *inf) {
  fr_inference unwatched = {0};
  inf = inf ? inf : &unwatched;
  inf->context = b->context;
  inf->def = fr_graph_op_named(name);
  inf->op = (MlirOperation){0};
  inf->attrs = spec.attrs;
  inf->in_count = spec.operands.count;
  inf->out_count = spec.result_count ? spec.result_count : inf->def->results != NULL;

  fr_arena arena = {0};
  fr_shape few[FEW_SHAPES];
  MlirType few_types[FEW_SHAPES];
  size_t count = inf->in_count + inf->out_count;
  fr_shape *in = count <= FEW_SHAPES ? few : FR_NEW(&arena, fr_shape, count);
  MlirType *types = count <= FEW_SHAPES ? few_types : FR_NEW(&arena, MlirType, count);
  for (size_t i = 0; i < inf->in_count; i++)
    in[i] = fr_shape_of(spec.operands.items[i]);
  inf->in = in;
  inf->out = in + inf->in_count;

  MlirOperation op = {0};
  if (infer(inf, spec.results) && !(spec.only_if_proven && inf->unproven)) {
    for (size_t i = 0; i < inf->out_count; i++)
      types[i] = fr_shape_type(b->context, &inf->out[i]);
    char full_name[64] = "graph.";
    strncat(full_name, name, sizeof full_name - sizeof "graph.");
    op = fr_create(b, full_name,
                   (fr_op_spec){.operands = spec.operands,
                                .results = {types, inf->out_count},
                                .attrs = spec.attrs});
  }
  inf->in = inf->out = NULL;
  fr_arena_release(&arena);
  return op;
}

bool fr_graph_rebuild(fr_builder *b, MlirOperation op, const char *name, fr_values operands,
                      fr_attrs attrs) {
  fr_shape result = fr_shape_of(fr_result(op, 0));
  fr_graph_spec spec = {operands, attrs, &result, .result_count = 1, .only_if_proven = true};
  MlirOperation replacement = fr_graph_build(b, name, spec, NULL);
  if (replacement.ptr)
    fr_replace(b, op, FR_VALUES(fr_result(replacement, 0)));
  return replacement.ptr != NULL;
}
