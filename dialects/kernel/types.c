// !kernel.buffer, !kernel.indices and #kernel.sizes, and the widths that types carry.
#include "dialects/kernel/ops.h"
#include "lib/ir/arena.h"

#include <inttypes.h>

bool fr_is_index_scalar(MlirType type) {
  return mlirTypeIsAIndex(type) || fr_dtype_is(fr_dtype_of_type(type), FR_KIND_INTEGER);
}

unsigned fr_width_bits(MlirType width) {
  return mlirTypeIsAIndex(width) ? 64 : mlirIntegerTypeGetWidth(width);
}

bool fr_width_is_unsigned(MlirType width) {
  return mlirTypeIsAInteger(width) && mlirIntegerTypeIsUnsigned(width);
}

__int128 fr_width_least(MlirType width) {
  return fr_width_is_unsigned(width) ? 0 : -((__int128)1 << (fr_width_bits(width) - 1));
}

__int128 fr_width_most(MlirType width) {
  return fr_width_least(width) + ((__int128)1 << fr_width_bits(width)) - 1;
}

bool fr_width_holds(MlirType width, __int128 least, __int128 most) {
  return least >= fr_width_least(width) && most <= fr_width_most(width);
}

bool fr_is_narrowing(MlirType from, MlirType to) {
  MlirType width = fr_width_of(from);
  return !mlirTypeEqual(from, to) &&
         !fr_width_holds(fr_width_of(to), fr_width_least(width), fr_width_most(width));
}

// Buffers and lists spell a signed width one way, so that equal ones compare equal.
static MlirAttribute width_parameter(MlirType width) {
  if (fr_dtype_is(fr_dtype_of_type(width), FR_KIND_INTEGER) && mlirIntegerTypeIsSignless(width))
    width = mlirIntegerTypeSignedGet(mlirTypeGetContext(width), mlirIntegerTypeGetWidth(width));
  return mlirTypeAttrGet(width);
}

static const char *verify_width(MlirContext context, MlirAttribute parameter) {
  MlirType width = mlirTypeAttrGetValue(parameter);
  return fr_is_index_scalar(width)
             ? NULL
             : fr_format(context, "a width is index or an integer of 8 to 64 bits, not %s",
                         fr_type_text(width));
}

// Parameters: a tensor type that holds the sizes and the dtype; the width.

static MlirAttribute shape_parameter(const int64_t *sizes, size_t rank, MlirType element) {
  return mlirTypeAttrGet(
      mlirRankedTensorTypeGet((intptr_t)rank, sizes, element, mlirAttributeGetNull()));
}

static bool parse_buffer(fr_parser *parser) {
  MlirContext context = fr_parser_context(parser);
  int64_t sizes[FR_MAX_RANK];
  size_t rank;
  MlirType element, width = mlirIndexTypeGet(context);
  if (!fr_parse(parser, "<") || !fr_parse_dimensions(parser, sizes, &rank) ||
      !fr_parse_type(parser, &element))
    return false;
  fr_dtype dtype = fr_dtype_of_type(element);
  if (!dtype)
    return fr_parser_error(parser, "a buffer cannot hold %s", fr_type_text(element));
  if (fr_accept(parser, ",") && !fr_parse_type(parser, &width))
    return false;
  fr_parser_add_parameter(parser, shape_parameter(sizes, rank, fr_type_of_dtype(context, dtype)));
  fr_parser_add_parameter(parser, width_parameter(width));
  return fr_parse(parser, ">");
}

static fr_buffer_layout layout_from(MlirAttribute shape_attr, MlirAttribute width) {
  MlirType shape = mlirTypeAttrGetValue(shape_attr);
  fr_buffer_layout layout = {.dtype = fr_dtype_of_type(fr_element_type(shape)),
                             .rank = (size_t)mlirShapedTypeGetRank(shape),
                             .width = mlirTypeAttrGetValue(width)};
  for (size_t i = 0; i < layout.rank; i++)
    layout.sizes[i] = mlirShapedTypeGetDimSize(shape, (intptr_t)i);
  return layout;
}

static void print_buffer(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  (void)count;
  fr_buffer_layout layout = layout_from(parameters[0], parameters[1]);
  fr_print(printer, "<");
  for (size_t i = 0; i < layout.rank; i++) {
    if (layout.sizes[i] == FR_DYNAMIC)
      fr_print(printer, "?x");
    else
      fr_print(printer, "%" PRId64 "x", layout.sizes[i]);
  }
  fr_print_type(printer, fr_element_type(mlirTypeAttrGetValue(parameters[0])));
  if (!mlirTypeIsAIndex(layout.width)) {
    fr_print(printer, ", ");
    fr_print_type(printer, layout.width);
  }
  fr_print(printer, ">");
}

static const char *verify_buffer(MlirContext context, const MlirAttribute *parameters,
                                 size_t count) {
  (void)count;
  fr_buffer_layout layout = layout_from(parameters[0], parameters[1]);
  double elements = 1;
  for (size_t i = 0; i < layout.rank; i++)
    elements *= layout.sizes[i] == FR_DYNAMIC ? 1 : (double)layout.sizes[i];
  if (elements > (double)FR_MAX_SIZE)
    return "a buffer has at most 2^56 elements";
  if (fr_width_is_unsigned(layout.width))
    return "a buffer's layout has a signed width";
  return verify_width(context, parameters[1]);
}

const fr_param_def fr_kernel_buffer_def = {
    .name = "buffer",
    .summary = "Dense row-major memory: its sizes, its dtype, and the width of its layout.",
    .parse = parse_buffer,
    .print = print_buffer,
    .verify = verify_buffer,
};

bool fr_is_buffer(MlirType type) { return fr_type_is(type, &fr_kernel_buffer_def); }

fr_buffer_layout fr_layout_of(MlirType buffer) {
  return layout_from(fr_type_parameter(buffer, 0), fr_type_parameter(buffer, 1));
}

MlirType fr_buffer_type(MlirContext context, const fr_buffer_layout *layout) {
  MlirAttribute parameters[] = {
      shape_parameter(layout->sizes, layout->rank, fr_type_of_dtype(context, layout->dtype)),
      width_parameter(layout->width.ptr ? layout->width : mlirIndexTypeGet(context))};
  return fr_type_get(context, &fr_kernel_buffer_def, parameters, 2);
}

MlirType fr_flat_buffer_type(MlirContext context, fr_dtype dtype, int64_t count) {
  return fr_buffer_type(context, &(fr_buffer_layout){.dtype = dtype, .rank = 1, .sizes = {count}});
}

int64_t fr_static_count(const fr_buffer_layout *layout) {
  uint64_t count = 1; // unsigned: it may wrap on the way to a zero
  for (size_t i = 0; i < layout->rank; i++) {
    if (layout->sizes[i] == FR_DYNAMIC)
      return FR_DYNAMIC;
    count *= (uint64_t)layout->sizes[i];
  }
  return (int64_t)count;
}

MlirType fr_storage_type(MlirContext context, fr_dtype dtype) {
  return fr_dtype_is(dtype, FR_KIND_UNSIGNED)
             ? mlirIntegerTypeGet(context, 8 * (unsigned)fr_dtype_size(dtype))
             : fr_type_of_dtype(context, dtype);
}

// Parameters: the length; the width.

static bool parse_indices(fr_parser *parser) {
  int64_t sizes[FR_MAX_RANK];
  size_t rank;
  MlirType width;
  if (!fr_parse(parser, "<") || !fr_parse_dimensions(parser, sizes, &rank))
    return false;
  if (rank != 1 || sizes[0] < 1 || sizes[0] > FR_MAX_RANK)
    return fr_parser_error(parser, "an index list has a length of 1 to %d, as in <2xsi32>",
                           FR_MAX_RANK);
  if (!fr_parse_type(parser, &width))
    return false;
  fr_parser_add_parameter(parser, fr_int_attr(fr_parser_context(parser), sizes[0]));
  fr_parser_add_parameter(parser, width_parameter(width));
  return fr_parse(parser, ">");
}

static void print_indices(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  (void)count;
  fr_print(printer, "<%" PRId64 "x", mlirIntegerAttrGetValueInt(parameters[0]));
  fr_print_type(printer, mlirTypeAttrGetValue(parameters[1]));
  fr_print(printer, ">");
}

static const char *verify_indices(MlirContext context, const MlirAttribute *parameters,
                                  size_t count) {
  (void)count;
  return verify_width(context, parameters[1]);
}

const fr_param_def fr_kernel_indices_def = {
    .name = "indices",
    .summary = "A position in several dimensions: a list of indices of one width.",
    .parse = parse_indices,
    .print = print_indices,
    .verify = verify_indices,
};

bool fr_is_index_list(MlirType type) { return fr_type_is(type, &fr_kernel_indices_def); }

size_t fr_index_list_length(MlirType list) {
  return (size_t)mlirIntegerAttrGetValueInt(fr_type_parameter(list, 0));
}

static MlirType index_list_type(size_t length, MlirType width) {
  MlirContext context = mlirTypeGetContext(width);
  MlirAttribute parameters[] = {fr_int_attr(context, (int64_t)length), width_parameter(width)};
  return fr_type_get(context, &fr_kernel_indices_def, parameters, 2);
}

size_t fr_part_count(MlirType type) {
  return fr_is_buffer(type) ? fr_layout_of(type).rank : fr_index_list_length(type);
}

MlirType fr_width_of(MlirType type) {
  MlirType element = mlirTypeIsAVector(type) ? fr_element_type(type) : type;
  if (fr_is_index_scalar(element))
    return element;
  if (fr_is_buffer(type) || fr_is_index_list(type))
    return mlirTypeAttrGetValue(fr_type_parameter(type, 1));
  return (MlirType){0};
}

MlirType fr_with_width(MlirType type, MlirType width) {
  if (fr_is_index_list(type))
    return index_list_type(fr_index_list_length(type), width);
  if (!fr_is_buffer(type))
    return fr_type_like(type, width);
  MlirAttribute parameters[] = {fr_type_parameter(type, 0), width_parameter(width)};
  return fr_type_get(mlirTypeGetContext(type), &fr_kernel_buffer_def, parameters, 2);
}

static const char *kind_of(MlirType type) {
  return fr_is_buffer(type)        ? "a buffer"
         : fr_is_index_list(type)  ? "an index list"
         : mlirTypeIsAVector(type) ? "a vector"
                                   : "an index";
}

static const char *layout_obstacle(MlirContext context, MlirType from, MlirType to) {
  fr_buffer_layout a = fr_layout_of(from), b = fr_layout_of(to);
  if (a.dtype != b.dtype)
    return fr_format(context, "the element types differ: %s and %s", fr_dtype_name(a.dtype),
                     fr_dtype_name(b.dtype));
  if (a.rank != b.rank)
    return fr_format(context, "the ranks differ: %zu and %zu", a.rank, b.rank);
  for (size_t i = 0; i < a.rank; i++)
    if (a.sizes[i] != b.sizes[i])
      return fr_format(context, "the sizes of axis %zu differ: %s and %s", i,
                       fr_size_text(context, fr_size_of(a.sizes[i])),
                       fr_size_text(context, fr_size_of(b.sizes[i])));
  return NULL;
}

const char *fr_rebind_obstacle(MlirType from, MlirType to) {
  if (mlirTypeEqual(from, to))
    return NULL;
  MlirContext context = mlirTypeGetContext(from);
  if (!fr_width_of(from).ptr || !fr_width_of(to).ptr)
    return fr_format(context, "%s is not an index, an index list or a buffer",
                     fr_type_text(fr_width_of(from).ptr ? to : from));
  if (kind_of(from) != kind_of(to))
    return fr_format(context, "one is %s and the other %s", kind_of(from), kind_of(to));
  if (fr_is_buffer(from))
    return layout_obstacle(context, from, to);
  if (fr_is_index_list(from) && fr_index_list_length(from) != fr_index_list_length(to))
    return fr_format(context, "the lengths differ: %zu and %zu", fr_index_list_length(from),
                     fr_index_list_length(to));
  if (mlirTypeIsAVector(from) && !mlirTypeEqual(fr_type_like(from, fr_element_type(to)), to))
    return "the vectors' lengths differ";
  return NULL;
}

static bool parse_sizes(fr_parser *parser) {
  if (!fr_parse(parser, "<"))
    return false;
  if (fr_accept(parser, ">"))
    return true;
  do {
    fr_size size;
    if (!fr_size_parse(parser, &size))
      return false;
    fr_parser_add_parameter(parser, fr_size_to_attr(fr_parser_context(parser), size));
  } while (fr_accept(parser, ","));
  return fr_parse(parser, ">");
}

static void print_sizes(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  fr_print(printer, "<");
  for (size_t i = 0; i < count; i++)
    fr_print(
        printer, "%s%s", i ? ", " : "",
        fr_size_text(mlirAttributeGetContext(parameters[i]), fr_size_from_attr(parameters[i])));
  fr_print(printer, ">");
}

const fr_param_def fr_kernel_sizes_def = {
    .name = "sizes",
    .summary = "A list of symbolic sizes.",
    .parse = parse_sizes,
    .print = print_sizes,
};

MlirAttribute fr_kernel_sizes_attr(MlirContext context, const fr_size *sizes, size_t count) {
  fr_arena arena = {0};
  MlirAttribute *parameters = FR_NEW(&arena, MlirAttribute, count);
  for (size_t i = 0; i < count; i++)
    parameters[i] = fr_size_to_attr(context, sizes[i]);
  MlirAttribute attr = fr_attr_get(context, &fr_kernel_sizes_def, parameters, count);
  fr_arena_release(&arena);
  return attr;
}

bool fr_is_kernel_sizes(MlirAttribute attr) { return fr_attr_is(attr, &fr_kernel_sizes_def); }

fr_size fr_kernel_size_at(MlirAttribute sizes, size_t index) {
  return fr_size_from_attr(fr_attr_parameter(sizes, index));
}
