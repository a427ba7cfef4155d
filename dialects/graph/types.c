// Tensor types, and the attribute that gives them symbolic sizes and a device.
//
// The parameters of #graph.sizes are the GPU's index (-1 for the CPU), then each size.
#include "dialects/graph/types.h"

#include <inttypes.h>

enum { CPU_INDEX = -1 };

static MlirAttribute sizes_on(MlirContext context, int64_t device, const fr_size *sizes,
                              size_t count) {
  MlirAttribute parameters[FR_MAX_RANK + 1] = {fr_int_attr(context, device)};
  for (size_t i = 0; i < count; i++)
    parameters[i + 1] = fr_size_to_attr(context, sizes[i]);
  return fr_attr_get(context, &fr_sizes_def, parameters, count + 1);
}

MlirAttribute fr_sizes_attr(MlirContext context, const fr_size *sizes, size_t count) {
  return sizes_on(context, CPU_INDEX, sizes, count);
}

size_t fr_sizes_count(MlirAttribute sizes) { return fr_attr_parameter_count(sizes) - 1; }

fr_size fr_sizes_at(MlirAttribute sizes, size_t index) {
  return fr_size_from_attr(fr_attr_parameter(sizes, index + 1));
}

fr_device_ref fr_sizes_device(MlirAttribute sizes) {
  int64_t index = mlirIntegerAttrGetValueInt(fr_attr_parameter(sizes, 0));
  return index == CPU_INDEX ? (fr_device_ref){0} : (fr_device_ref){FR_DEVICE_GPU, (int32_t)index};
}

static bool parse_list(fr_parser *parser, fr_size *sizes, size_t *count) {
  do {
    if (*count == FR_MAX_RANK)
      return fr_parser_error(parser, "a list has at most %d sizes", FR_MAX_RANK);
    if (!fr_size_parse(parser, &sizes[(*count)++]))
      return false;
  } while (fr_accept(parser, ","));
  return true;
}

bool fr_sizes_parse(fr_parser *parser, const char *close, MlirAttribute *out) {
  fr_size sizes[FR_MAX_RANK] = {0};
  size_t count = 0;
  if (!fr_accept(parser, close) && !(parse_list(parser, sizes, &count) && fr_parse(parser, close)))
    return false;
  *out = fr_sizes_attr(fr_parser_context(parser), sizes, count);
  return true;
}

static void print_entry(fr_printer *printer, size_t index, MlirAttribute size) {
  fr_print(printer, "%s%s", index ? ", " : "",
           fr_size_text(mlirAttributeGetContext(size), fr_size_from_attr(size)));
}

void fr_sizes_print(fr_printer *printer, MlirAttribute sizes) {
  for (size_t i = 0; i < fr_sizes_count(sizes); i++)
    print_entry(printer, i, fr_attr_parameter(sizes, i + 1));
}

static bool parse_gpu_index(fr_parser *parser, int64_t *index) {
  if (!fr_parse(parser, ":") || !fr_parse_int(parser, index))
    return false;
  return (*index >= 0 && *index <= INT32_MAX) ||
         fr_parser_error(parser, "%" PRId64 " is not the index of a GPU", *index);
}

static bool parse_encoding(fr_parser *parser) {
  MlirContext context = fr_parser_context(parser);
  fr_size sizes[FR_MAX_RANK] = {0};
  size_t count = 0;
  int64_t device = CPU_INDEX;
  if (!fr_parse(parser, "<"))
    return false;
  if (!fr_accept(parser, ">")) {
    if (!parse_list(parser, sizes, &count))
      return false;
    // A scalar has no sizes, and `on` may be a symbol too: what follows it decides.
    bool scalar = count == 1 && fr_size_same(sizes[0], fr_size_symbol(context, "on")) &&
                  fr_accept(parser, "gpu");
    count -= scalar;
    bool placed = !scalar && fr_accept(parser, "on");
    if ((placed && !fr_parse(parser, "gpu")) ||
        ((placed || scalar) && !parse_gpu_index(parser, &device)) || !fr_parse(parser, ">"))
      return false;
  }
  fr_parser_add_parameter(parser, fr_int_attr(context, device));
  for (size_t i = 0; i < count; i++)
    fr_parser_add_parameter(parser, fr_size_to_attr(context, sizes[i]));
  return true;
}

static void print_encoding(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  fr_print(printer, "<");
  for (size_t i = 1; i < count; i++)
    print_entry(printer, i - 1, parameters[i]);
  int64_t device = mlirIntegerAttrGetValueInt(parameters[0]);
  if (device != CPU_INDEX)
    fr_print(printer, "%son gpu:%" PRId64, count > 1 ? " " : "", device);
  fr_print(printer, ">");
}

const fr_param_def fr_sizes_def = {
    .name = "sizes",
    .summary = "A list of symbolic sizes; as a tensor's encoding, with its device.",
    .parse = parse_encoding,
    .print = print_encoding,
};

MlirAttribute fr_ints_attr(MlirContext context, const int64_t *values, size_t count) {
  return mlirDenseI64ArrayGet(context, (intptr_t)count, values);
}

size_t fr_ints_count(MlirAttribute ints) { return (size_t)mlirDenseArrayGetNumElements(ints); }

int64_t fr_ints_at(MlirAttribute ints, size_t index) {
  return mlirDenseI64ArrayGetElement(ints, (intptr_t)index);
}

fr_size fr_graph_size_at(MlirOperation op, const char *attribute, size_t index) {
  return fr_sizes_at(fr_get_attr(op, attribute), index);
}

fr_size fr_graph_size_attr(MlirOperation op, const char *attribute) {
  return fr_graph_size_at(op, attribute, 0);
}

int64_t fr_graph_int_at(MlirOperation op, const char *attribute, size_t index) {
  return fr_ints_at(fr_get_attr(op, attribute), index);
}

size_t fr_graph_int_count(MlirOperation op, const char *attribute) {
  return fr_ints_count(fr_get_attr(op, attribute));
}

static fr_size builtin_size(MlirType type, size_t axis) {
  int64_t size = mlirShapedTypeGetDimSize(type, (intptr_t)axis);
  return mlirShapedTypeIsDynamicSize(size) ? FR_SIZE_UNKNOWN : fr_size_of(size);
}

fr_shape fr_shape_of_type(MlirType type) {
  fr_shape shape = {.dtype = fr_dtype_of_type(mlirShapedTypeGetElementType(type)),
                    .rank = (size_t)mlirShapedTypeGetRank(type)};
  MlirAttribute encoding = mlirRankedTensorTypeGetEncoding(type);
  if (encoding.ptr)
    shape.device = fr_sizes_device(encoding);
  for (size_t i = 0; i < shape.rank; i++)
    shape.sizes[i] = encoding.ptr ? fr_sizes_at(encoding, i) : builtin_size(type, i);
  return shape;
}

fr_shape fr_shape_of(MlirValue value) { return fr_shape_of_type(fr_type(value)); }

MlirType fr_shape_type(MlirContext context, const fr_shape *shape) {
  int64_t sizes[FR_MAX_RANK];
  bool on_gpu = shape->device.kind == FR_DEVICE_GPU, symbolic = false;
  for (size_t i = 0; i < shape->rank; i++) {
    fr_size size = shape->sizes[i];
    sizes[i] = fr_size_is_constant(size) ? size.constant : mlirShapedTypeGetDynamicSize();
    symbolic |= size.terms.ptr != NULL;
  }
  MlirAttribute encoding = {0};
  if (on_gpu || symbolic)
    encoding =
        sizes_on(context, on_gpu ? shape->device.index : CPU_INDEX, shape->sizes, shape->rank);
  return mlirRankedTensorTypeGet((intptr_t)shape->rank, sizes,
                                 fr_type_of_dtype(context, shape->dtype), encoding);
}

bool fr_shape_is_known(const fr_shape *shape) {
  for (size_t i = 0; i < shape->rank; i++)
    if (!fr_size_is_known(shape->sizes[i]))
      return false;
  return true;
}

bool fr_shape_is_static(const fr_shape *shape) {
  for (size_t i = 0; i < shape->rank; i++)
    if (!fr_size_is_constant(shape->sizes[i]))
      return false;
  return true;
}

fr_size fr_shape_count(const fr_shape *shape) { return fr_size_product(shape->sizes, shape->rank); }

const char *fr_shape_problem(MlirContext context, const fr_shape *shape) {
  // Zeros are left out, as NumPy does: even an empty tensor has strides.
  int64_t count = 1;
  for (size_t i = 0; i < shape->rank; i++) {
    int64_t size = shape->sizes[i].constant;
    if (!fr_size_is_constant(shape->sizes[i]) || size == 0)
      continue;
    if (size < 0)
      return fr_format(context, "%s has a negative size", fr_shape_text(context, shape));
    if (__builtin_mul_overflow(count, size, &count) || count > FR_MAX_SIZE)
      return fr_format(context, "the sizes of %s multiply to more than 2^56",
                       fr_shape_text(context, shape));
  }
  return NULL;
}

static bool encoding_matches(MlirType type, MlirAttribute encoding) {
  if (!fr_attr_is(encoding, &fr_sizes_def) ||
      (int64_t)fr_sizes_count(encoding) != mlirShapedTypeGetRank(type))
    return false;
  for (size_t i = 0; i < fr_sizes_count(encoding); i++) {
    fr_size size = fr_sizes_at(encoding, i);
    if (!fr_size_same(builtin_size(type, i), size.terms.ptr ? FR_SIZE_UNKNOWN : size))
      return false;
  }
  return true;
}

const char *fr_type_problem(MlirType type) {
  MlirContext context = mlirTypeGetContext(type);
  if (!mlirTypeIsARankedTensor(type))
    return fr_format(context, "%s is not a ranked tensor", fr_type_text(type));
  if (mlirShapedTypeGetRank(type) > FR_MAX_RANK)
    return fr_format(context, "%s has more than %d axes", fr_type_text(type), FR_MAX_RANK);
  if (!fr_dtype_of_type(mlirShapedTypeGetElementType(type)))
    return fr_format(context, "%s has an element type that is no dtype", fr_type_text(type));
  MlirAttribute encoding = mlirRankedTensorTypeGetEncoding(type);
  if (encoding.ptr && !encoding_matches(type, encoding))
    return fr_format(context,
                     "the encoding of %s must be #graph.sizes with each static size, and a "
                     "symbolic one for each '?'",
                     fr_type_text(type));
  fr_shape shape = fr_shape_of_type(type);
  return fr_shape_problem(context, &shape);
}

const char *fr_device_text(MlirContext context, fr_device_ref device) {
  return device.kind == FR_DEVICE_GPU ? fr_format(context, "gpu:%d", device.index) : "cpu";
}

const char *fr_shape_text(MlirContext context, const fr_shape *shape) {
  const char *sizes = "";
  for (size_t i = 0; i < shape->rank; i++)
    sizes =
        fr_format(context, "%s%s%s", sizes, i ? ", " : "", fr_size_text(context, shape->sizes[i]));
  return fr_format(context, "%s[%s]", fr_dtype_name(shape->dtype), sizes);
}
