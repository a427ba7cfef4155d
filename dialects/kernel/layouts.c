// #kernel.fragment and #kernel.swizzle, and the instructions that have such layouts.
#include "dialects/kernel/layouts.h"
#include "dialects/kernel/language.h"

#include <inttypes.h>

// PTX's mma.m16n8k16 and mma.m16n8k8.
static const fr_fragment m16_pairs = {
    5, 3, {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}, {{0, 1}, {8, 0}, {0, 8}}};
static const fr_fragment n8_pairs = {
    5, 2, {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}, {{0, 1}, {0, 8}}};
static const fr_fragment m16_singles = {
    5, 2, {{0, 1}, {0, 2}, {1, 0}, {2, 0}, {4, 0}}, {{8, 0}, {0, 4}}};
static const fr_fragment n8_singles = {5, 1, {{0, 1}, {0, 2}, {1, 0}, {2, 0}, {4, 0}}, {{0, 4}}};
static const fr_fragment m16n8_sums = {
    5, 2, {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}, {{0, 1}, {8, 0}}};
// As AMD's Matrix Instruction Calculator has it. MFMA gives a lane four rows of a column, so it is
// handed the factors in the other order: then the sums run along rows, and have the layout of a
// factor.
static const fr_fragment wave_quads = {
    6, 2, {{1, 0}, {2, 0}, {4, 0}, {8, 0}, {0, 4}, {0, 8}}, {{0, 1}, {0, 2}}};

// clang-format off
static const fr_mma instructions[] = {
    {FR_ISA_MMA, FR_BFLOAT16, {16, 8}, 16, {&m16_pairs, &n8_pairs}, &m16n8_sums,
     "llvm.nvvm.mma.m16n8k16.row.col.bf16"},
    {FR_ISA_MMA, FR_FLOAT16, {16, 8}, 16, {&m16_pairs, &n8_pairs}, &m16n8_sums,
     "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"},
    {FR_ISA_MMA, FR_FLOAT32, {16, 8}, 8, {&m16_singles, &n8_singles}, &m16n8_sums,
     "llvm.nvvm.mma.m16n8k8.row.col.tf32"},
    {FR_ISA_MFMA, FR_BFLOAT16, {16, 16}, 16, {&wave_quads, &wave_quads}, &wave_quads,
     "llvm.amdgcn.mfma.f32.16x16x16bf16.1k"},
    {FR_ISA_MFMA, FR_FLOAT16, {16, 16}, 16, {&wave_quads, &wave_quads}, &wave_quads,
     "llvm.amdgcn.mfma.f32.16x16x16f16"},
};
// clang-format on

const fr_mma *fr_find_mma(unsigned isas, fr_dtype dtype) {
  for (size_t i = 0; i < FR_COUNT(instructions); i++)
    if (instructions[i].isa & isas && instructions[i].dtype == dtype)
      return &instructions[i];
  return NULL;
}

static bool has_layout(MlirOperation op, const char *name, const fr_fragment *fragment) {
  return mlirAttributeEqual(fr_get_attr(op, name),
                            fr_fragment_attr(mlirOperationGetContext(op), fragment));
}

const fr_mma *fr_mma_of(MlirOperation op) {
  fr_dtype dtype = fr_dtype_of_type(fr_type_attr_of(op, "element"));
  for (const fr_mma *mma = instructions; mma < instructions + FR_COUNT(instructions); mma++)
    if (mma->dtype == dtype && has_layout(op, "lhs", mma->factors[FR_LHS]) &&
        has_layout(op, "rhs", mma->factors[FR_RHS]) && has_layout(op, "sums", mma->sums))
      return mma;
  return NULL;
}

MlirType fr_factor_type(MlirContext context, const fr_mma *mma, size_t side) {
  int64_t words = fr_element_count(mma->factors[side]) * (int64_t)fr_dtype_size(mma->dtype) / 4;
  return mlirVectorTypeGet(1, &words, mlirIntegerTypeGet(context, 32));
}

MlirType fr_sums_type(MlirContext context, const fr_mma *mma) {
  int64_t count = fr_element_count(mma->sums);
  return mlirVectorTypeGet(1, &count, mlirF32TypeGet(context));
}

fr_place fr_element_place(const fr_fragment *fragment, int64_t element) {
  fr_place place = {0};
  for (unsigned bit = 0; bit < fragment->element_bits; bit++)
    if (element >> bit & 1) {
      place.row += fragment->elements[bit].row;
      place.column += fragment->elements[bit].column;
    }
  return place;
}

int64_t fr_fragment_run(const fr_fragment *fragment) {
  unsigned bits = 0;
  while (bits < fragment->element_bits && fragment->elements[bits].column == 1 << bits)
    bits++;
  return (int64_t)1 << bits;
}

// Parameters: the steps of the lanes, and of the elements, each as rows and columns in turn.

static const char *const step_lists[] = {"lanes", "elements"};

static MlirAttribute steps_attr(MlirContext context, const fr_place *steps, size_t count) {
  int32_t numbers[2 * FR_MOST_LANE_BITS];
  for (size_t i = 0; i < count; i++) {
    numbers[2 * i] = steps[i].row;
    numbers[2 * i + 1] = steps[i].column;
  }
  return mlirDenseI32ArrayGet(context, (intptr_t)(2 * count), numbers);
}

MlirAttribute fr_fragment_attr(MlirContext context, const fr_fragment *fragment) {
  MlirAttribute parameters[] = {steps_attr(context, fragment->lanes, fragment->lane_bits),
                                steps_attr(context, fragment->elements, fragment->element_bits)};
  return fr_attr_get(context, &fr_kernel_fragment_def, parameters, FR_COUNT(parameters));
}

static bool parse_steps(fr_parser *parser, const char *name) {
  enum { LONGEST_STEP = 256 };
  fr_place steps[FR_MOST_LANE_BITS];
  size_t count = 0;
  if (!fr_parse(parser, name))
    return false;
  for (int64_t row, column; fr_accept(parser, "("); count++) {
    if (!fr_parse_int(parser, &row) || !fr_parse(parser, ",") || !fr_parse_int(parser, &column))
      return false;
    if (count == FR_MOST_LANE_BITS || (uint64_t)(row | column) > LONGEST_STEP)
      return fr_parser_error(parser, "%s take at most %d steps, each from 0 to %d", name,
                             FR_MOST_LANE_BITS, LONGEST_STEP);
    steps[count] = (fr_place){(int32_t)row, (int32_t)column};
    if (!fr_parse(parser, ")"))
      return false;
  }
  fr_parser_add_parameter(parser, steps_attr(fr_parser_context(parser), steps, count));
  return true;
}

static bool parse_fragment(fr_parser *parser) {
  return fr_parse(parser, "<") && parse_steps(parser, step_lists[0]) && fr_parse(parser, ",") &&
         parse_steps(parser, step_lists[1]) && fr_parse(parser, ">");
}

static void print_fragment(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  (void)count;
  for (size_t list = 0; list < FR_COUNT(step_lists); list++) {
    fr_print(printer, "%s%s", list ? ", " : "<", step_lists[list]);
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(parameters[list]); i += 2)
      fr_print(printer, " (%d, %d)", mlirDenseI32ArrayGetElement(parameters[list], i),
               mlirDenseI32ArrayGetElement(parameters[list], i + 1));
  }
  fr_print(printer, ">");
}

const fr_param_def fr_kernel_fragment_def = {
    .name = "fragment",
    .summary =
        "A matrix in a warp's registers: the (row, column) step for each bit of a lane's "
        "number, and of an element's, as in `<lanes (0, 2) (0, 4) (1, 0), elements (0, 1)>`.",
    .parse = parse_fragment,
    .print = print_fragment,
};

// Parameters: the fields of an fr_swizzle.

static const char *const swizzle_fields[] = {"bits", "base", "shift"};

static fr_swizzle swizzle_from(const MlirAttribute *parameters) {
  return (fr_swizzle){mlirIntegerAttrGetValueInt(parameters[0]),
                      mlirIntegerAttrGetValueInt(parameters[1]),
                      mlirIntegerAttrGetValueInt(parameters[2])};
}

fr_swizzle fr_swizzle_of(MlirAttribute attr) {
  return swizzle_from((MlirAttribute[]){fr_attr_parameter(attr, 0), fr_attr_parameter(attr, 1),
                                        fr_attr_parameter(attr, 2)});
}

MlirAttribute fr_swizzle_attr(MlirContext context, fr_swizzle swizzle) {
  MlirAttribute parameters[] = {fr_int_attr(context, swizzle.bits),
                                fr_int_attr(context, swizzle.base),
                                fr_int_attr(context, swizzle.shift)};
  return fr_attr_get(context, &fr_kernel_swizzle_def, parameters, FR_COUNT(parameters));
}

static bool parse_swizzle(fr_parser *parser) {
  for (size_t i = 0; i < FR_COUNT(swizzle_fields); i++) {
    int64_t value;
    if (!fr_parse(parser, i ? "," : "<") || !fr_parse(parser, swizzle_fields[i]) ||
        !fr_parse_int(parser, &value))
      return false;
    fr_parser_add_parameter(parser, fr_int_attr(fr_parser_context(parser), value));
  }
  return fr_parse(parser, ">");
}

static void print_swizzle(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  (void)count;
  for (size_t i = 0; i < FR_COUNT(swizzle_fields); i++)
    fr_print(printer, "%s%s %" PRId64, i ? ", " : "<", swizzle_fields[i],
             mlirIntegerAttrGetValueInt(parameters[i]));
  fr_print(printer, ">");
}

static const char *verify_swizzle(MlirContext context, const MlirAttribute *parameters,
                                  size_t count) {
  (void)context, (void)count;
  fr_swizzle s = swizzle_from(parameters);
  return (uint64_t)(s.bits | s.base | s.shift) < 8 && s.bits <= s.shift
             ? NULL
             : "a swizzle's numbers are from 0 to 7, and its shift is at least its bits";
}

const fr_param_def fr_kernel_swizzle_def = {
    .name = "swizzle",
    .summary = "An order of shared memory, in which some bits of an offset are flipped by higher "
               "ones: `<bits 3, base 3, shift 3>` flips bits 3 to 5 by bits 6 to 8.",
    .parse = parse_swizzle,
    .print = print_swizzle,
    .verify = verify_swizzle,
};
