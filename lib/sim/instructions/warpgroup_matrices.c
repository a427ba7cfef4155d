// wgmma. Each of a warpgroup's four warps computes its own 16 rows when it gets there.
#include "lib/sim/instructions/copies.h"
#include "lib/sim/instructions/fragments.h"
#include "lib/sim/machine/tensor_map.h"

enum { PIECE = 16, WARPS = SIM_WARPGROUP_WARPS, ROWS = 16, DEPTH_BITS = 256 };

// An input, as places among the operands. The accumulators are the first of those.
typedef struct input {
  size_t place;
  bool in_registers, negated, transposed;
} input;

typedef struct wgmma {
  sim_product product;
  input a, b;
  size_t accumulators, keeps_sum;
} wgmma;

typedef struct descriptor {
  uint32_t start, leading, stride, swizzle_bytes;
} descriptor;

static descriptor read_descriptor(sim_warp *warp, sim_operand operand) {
  const uint64_t *row = sim_row_of(warp, operand);
  for (uint32_t lane = 1; lane < SIM_LANES; lane++)
    if (row[lane] != row[0])
      sim_report(warp, lane, SIM_FAILED, "the lanes of a warp give different matrix descriptors");
  if (*row >> 49 & 7)
    sim_report(warp, 0, SIM_BAD_INSTRUCTION, "a matrix descriptor's base offset is not simulated");
  static const uint32_t spans[] = {PIECE, 128, 64, 32};
  return (descriptor){(*row & 0x3fff) * PIECE, (*row >> 16 & 0x3fff) * PIECE,
                      (*row >> 32 & 0x3fff) * PIECE, spans[*row >> 62]};
}

// The address of a piece of a matrix that is stored as rows, eight to a tile. `along` counts bytes.
static uint32_t locate(descriptor d, bool transposed, uint32_t row, uint32_t along) {
  uint32_t span = d.swizzle_bytes;
  // A transposed matrix with no swizzle has its two offsets the other way round.
  bool swapped = transposed && span == PIECE;
  uint32_t down = swapped ? d.leading : d.stride, across = swapped ? d.stride : d.leading;
  return (uint32_t)sim_swizzle(
      d.start + row / 8 * down + row % 8 * span + along / span * across + along % span, span);
}

// Reads `count` lines, from line `first` on, and leaves them in flight.
static void read_shared(sim_warp *warp, const wgmma *form, input in, sim_type type, uint32_t first,
                        uint32_t count, sim_line *lines) {
  descriptor d = read_descriptor(warp, warp->current->operands[in.place]);
  const uint32_t size = type.bits / 8u, run = PIECE / size;
  uint32_t lowest = UINT32_MAX, highest = 0;
  for (uint32_t line = 0; line < count; line += in.transposed ? run : 1)
    for (uint32_t k = 0; k < form->product.k; k += in.transposed ? 1 : run) {
      uint32_t address = in.transposed ? locate(d, true, k, (first + line) * size)
                                       : locate(d, false, first + line, k * size);
      sim_start_flight(warp, 0, address, PIECE, false);
      lowest = address < lowest ? address : lowest;
      highest = address > highest ? address : highest;
      uint64_t words[2];
      memcpy(words, warp->block->shared + address, sizeof words);
      for (uint32_t i = 0; i < run; i++)
        *(in.transposed ? &lines[line + i][k] : &lines[line][k + i]) =
            sim_element_value(words[i * size / 8] >> i * size % 8 * 8, type);
    }
  sim_add_to_group(warp, 0, SIM_PRODUCTS, lowest, highest + PIECE - lowest);
}

static void run_product(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const wgmma *form = in->detail;
  const sim_product *p = &form->product;
  sim_check_whole_warp(warp, mask);
  if ((warp->index / WARPS + 1) * WARPS * SIM_LANES > warp->block->threads)
    sim_report(warp, 0, SIM_FAILED, "wgmma needs a whole warpgroup of 128 threads");
  if (!warp->fenced_products)
    sim_report(warp, 0, SIM_FAILED, "missing fence: no wgmma.fence comes before this wgmma");
  sim_line rows[ROWS], columns[SIM_WIDEST_PRODUCT];
  if (form->a.in_registers)
    sim_read_lines(warp, in->operands + form->a.place, p->a, ROWS, p->k, rows);
  else
    read_shared(warp, form, form->a, p->a, warp->index % WARPS * ROWS, ROWS, rows);
  read_shared(warp, form, form->b, p->b, 0, p->n, columns);
  for (unsigned i = 0; form->a.negated != form->b.negated && i < ROWS * p->k; i++)
    rows[i / p->k][i % p->k] *= -1;
  bool keeps_sum = sim_predicate_of(warp, in->operands[form->keeps_sum]);
  sim_accumulate(warp, p, rows, columns, keeps_sum ? in->operands : NULL, in->operands);
  for (size_t i = 0; i < form->accumulators; i++)
    sim_hold_register(warp, in->operands[i]);
}

static void take_input(sim_statement *s, input *in, const sim_product *p) {
  in->place = s->operands.count;
  if (in->in_registers)
    sim_take_fragment(s, ROWS * p->k, p->a, SIM_READ);
  else
    sim_take_operand(s, SIM_B64, SIM_READ);
}

static bool take_sign(sim_statement *s) {
  int64_t scale = sim_take_integer(s, -1, 1);
  if (!scale)
    sim_invalid(s, "an input is scaled by 1 or -1");
  return scale < 0;
}

static void decode_product(sim_statement *s) {
  wgmma *form = FR_NEW(&s->parser->program->arena, wgmma, 1);
  sim_product *p = &form->product;
  sim_take_product(s, p);
  if (p->m != WARPS * ROWS || p->n % 8 || p->k * p->a.bits != DEPTH_BITS || p->a.bits == 64)
    sim_invalid(s, "unknown instruction: there is no such shape for this type");
  p->m = ROWS;
  sim_take_fragment(s, ROWS * p->n, p->d, SIM_WRITE);
  form->accumulators = s->operands.count;
  form->a.in_registers = sim_peek_argument(s) && sim_peek_argument(s)->bracket;
  take_input(s, &form->a, p);
  take_input(s, &form->b, p);
  form->keeps_sum = s->operands.count;
  sim_take_operand(s, SIM_PRED, SIM_READ);
  if (p->d.kind == SIM_FLOAT) {
    form->a.negated = take_sign(s);
    form->b.negated = take_sign(s);
  }
  if (p->a.bits == 16) {
    form->a.transposed = !form->a.in_registers && sim_take_integer(s, 0, 1);
    form->b.transposed = sim_take_integer(s, 0, 1);
  }
  s->in->role = SIM_WARPGROUP_PRODUCT;
  s->in->detail = form;
  s->in->run = run_product;
}

static void run_fence(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  (void)in;
  sim_check_whole_warp(warp, mask);
  warp->fenced_products = true;
}

static void decode_wgmma(sim_statement *s) {
  const sim_program *program = s->parser->program;
  if (program->architecture != 90 || program->architecture_suffix != 'a')
    sim_invalid(s, "it needs sm_90a");
  if (sim_take(s, "fence"))
    s->in->run = run_fence;
  else if (sim_take(s, "mma_async"))
    decode_product(s);
  else if (!sim_decode_group(s, SIM_PRODUCTS))
    sim_invalid(s, "unknown instruction");
  sim_require_whole_warp(s);
}

static void run_setmaxnreg(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  (void)in;
  sim_check_whole_warp(warp, mask);
}

// PTX's registers are not the hardware's, so there is no budget to keep.
static void decode_setmaxnreg(sim_statement *s) {
  sim_require(s, 90, 80);
  sim_take_one(s, "inc dec");
  sim_take_one(s, "u32");
  if (sim_take_integer(s, 24, 256) % 8)
    sim_invalid(s, "the count must be a multiple of 8");
  sim_require_whole_warp(s);
  s->in->run = run_setmaxnreg;
}

const sim_opcode sim_warpgroup_matrix_opcodes[] = {
    {"wgmma", decode_wgmma, 0}, {"setmaxnreg", decode_setmaxnreg, 0}, {0}};
