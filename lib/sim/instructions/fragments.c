// Each group of four lanes holds one of eight rows, and each register the next few elements of it.
#include "lib/sim/instructions/fragments.h"

#include "lib/sim/instructions/floats.h"

#include <math.h>
#include <stdlib.h>

static bool read_extent(const char **text, char letter, unsigned *extent) {
  if (**text != letter)
    return false;
  char *end;
  unsigned long value = strtoul(*text + 1, &end, 10);
  *text = end;
  *extent = (unsigned)value;
  return value && value <= SIM_WIDEST_PRODUCT;
}

static void take_shape(sim_statement *s, sim_product *product) {
  for (int i = 0; i < s->modifier_count; i++) {
    const char *text = s->modifiers[i];
    if (read_extent(&text, 'm', &product->m) && read_extent(&text, 'n', &product->n) &&
        read_extent(&text, 'k', &product->k) && !*text) {
      s->taken[i] = true;
      return;
    }
  }
  sim_invalid(s, "it needs a shape such as .m16n8k16");
}

sim_type sim_take_accumulator_type(sim_statement *s) {
  static const sim_type types[] = {{SIM_FLOAT, 32, SIM_F32, false},
                                   {SIM_FLOAT, 16, SIM_F16, false},
                                   {SIM_FLOAT, 64, SIM_F64, false},
                                   {SIM_SIGNED, 32, 0, false}};
  return types[sim_take_one(s, "f32 f16 f64 s32")];
}

static sim_type take_input_type(sim_statement *s, sim_type d) {
  static const sim_type floats[] = {{SIM_FLOAT, 16, SIM_F16, false},
                                    {SIM_FLOAT, 8, SIM_E4M3, false},
                                    {SIM_FLOAT, 8, SIM_E5M2, false},
                                    {SIM_FLOAT, 16, SIM_BF16, false},
                                    {SIM_FLOAT, 32, SIM_TF32, false}};
  if (d.kind == SIM_SIGNED)
    return SIM_TYPE(sim_take_one(s, "s8 u8") ? SIM_UNSIGNED : SIM_SIGNED, 8);
  if (d.bits == 64) {
    sim_take_one(s, "f64");
    return d;
  }
  sim_type type =
      floats[sim_take_one(s, d.bits == 16 ? "f16 e4m3 e5m2" : "f16 e4m3 e5m2 bf16 tf32")];
  if (type.bits == 8)
    sim_require(s, 89, 80);
  return type;
}

void sim_take_product(sim_statement *s, sim_product *product) {
  take_shape(s, product);
  product->d = sim_take_accumulator_type(s);
  product->a = take_input_type(s, product->d);
  product->b = take_input_type(s, product->d);
  if (product->a.bits != product->b.bits ||
      (product->a.bits > 8 && product->a.format != product->b.format))
    sim_invalid(s, "its inputs differ in type");
  product->saturates = product->d.kind == SIM_SIGNED && sim_take(s, "satfinite");
}

static unsigned per_register(sim_type type) { return type.bits < 32 ? 32u / type.bits : 1; }

size_t sim_take_fragment(sim_statement *s, unsigned count, sim_type type, int use) {
  size_t first = s->operands.count;
  sim_take_vector(s, count / SIM_LANES / per_register(type), type.bits == 64 ? SIM_B64 : SIM_B32,
                  use);
  return first;
}

void sim_require_whole_warp(sim_statement *s) {
  sim_take_one(s, "sync");
  sim_take_one(s, "aligned");
  sim_push_constant(s, SIM_ALL_LANES);
  s->in->flow = SIM_COLLECTIVE;
}

void sim_check_whole_warp(sim_warp *warp, uint32_t mask) {
  if (mask != SIM_ALL_LANES)
    sim_report(warp, sim_first_lane(mask), SIM_FAILED,
               "divergent warp: this needs all 32 lanes, but has only 0x%08x", mask);
}

double sim_element_value(uint64_t bits, sim_type type) {
  return type.kind == SIM_FLOAT ? sim_float_value(bits, type.format)
                                : (double)(int64_t)sim_extend(bits, type);
}

void sim_read_lines(const sim_warp *warp, const sim_operand *registers, sim_type type,
                    unsigned count, unsigned depth, sim_line *lines) {
  const unsigned run = per_register(type);
  for (unsigned start = 0; start < depth; start += 4 * run)
    for (unsigned first = 0; first < count; first += 8) {
      const uint64_t *row = sim_row_of(warp, *registers++);
      for (unsigned lane = 0; lane < SIM_LANES; lane++)
        for (unsigned i = 0; i < run; i++)
          lines[first + lane / 4][start + lane % 4 * run + i] =
              sim_element_value(row[lane] >> i * type.bits, type);
    }
}

static double dot(const double *row, const double *column, unsigned depth) {
  double sums[4] = {0};
  for (unsigned i = 0; i < depth; i += 4)
    for (unsigned j = 0; j < 4; j++)
      sums[j] += row[i + j] * column[i + j];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static uint64_t result_bits(const sim_product *product, double sum) {
  if (product->d.kind == SIM_SIGNED)
    return (uint64_t)(int64_t)(product->saturates ? fmin(fmax(sum, INT32_MIN), INT32_MAX) : sum);
  return product->d.format == SIM_F32 ? sim_f32_bits((float)sum)
                                      : sim_round(sum, product->d.format, SIM_NEAREST_EVEN);
}

// A lane has two adjacent elements of each 8 by 8 tile. The tiles go down, then across.
void sim_accumulate(sim_warp *warp, const sim_product *product, sim_line *rows, sim_line *columns,
                    const sim_operand *c, const sim_operand *d) {
  const unsigned count = product->m * product->n / SIM_LANES, down = product->m / 8;
  const unsigned packed = per_register(product->d);
  sim_row results[SIM_MOST_ROWS * SIM_WIDEST_PRODUCT / SIM_LANES];
  for (unsigned i = 0; i < count; i++) {
    const uint64_t *before = c ? sim_row_of(warp, c[i / packed]) : NULL;
    unsigned row = i / 2 % down * 8, column = i / 2 / down * 8 + i % 2, shift = i % packed * 16;
    for (unsigned lane = 0; lane < SIM_LANES; lane++) {
      double sum = dot(rows[row + lane / 4], columns[column + lane % 4 * 2], product->k);
      sum += before ? sim_element_value(before[lane] >> shift, product->d) : 0;
      uint64_t *result = &results[i / packed][lane];
      *result = (shift ? *result : 0) | result_bits(product, sum) << shift;
    }
  }
  for (unsigned i = 0; i < count / packed; i++)
    sim_set_row(warp, d[i], results[i], SIM_ALL_LANES);
  warp->block->counters.tensor_instructions++;
}
