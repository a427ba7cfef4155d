// Matrix instructions of one warp: mma, ldmatrix, stmatrix and movmatrix.
#include "lib/sim/instructions/fragments.h"
#include "lib/sim/machine/access.h"

typedef struct mma {
  sim_product product;
  size_t a, b, c;
} mma;

static void run_mma(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const mma *form = in->detail;
  const sim_product *p = &form->product;
  sim_check_whole_warp(warp, mask);
  sim_line rows[SIM_MOST_ROWS], columns[8];
  sim_read_lines(warp, in->operands + form->a, p->a, p->m, p->k, rows);
  sim_read_lines(warp, in->operands + form->b, p->b, p->n, p->k, columns);
  sim_accumulate(warp, p, rows, columns, in->operands + form->c, in->operands);
}

static bool has_shape(const sim_product *p) {
  unsigned depth_bits = p->k * p->a.bits;
  if (p->a.bits == 64)
    return p->n == 8 &&
           (p->m == 8 ? p->k == 4 : p->m == 16 && (p->k == 4 || p->k == 8 || p->k == 16));
  return p->n == 8 && (p->m == 8 ? p->d.kind == SIM_SIGNED && p->k == 16
                                 : p->m == 16 && (depth_bits == 128 || depth_bits == 256));
}

static void decode_mma(sim_statement *s) {
  sim_require(s, 80, 70);
  mma *form = FR_NEW(&s->parser->program->arena, mma, 1);
  sim_product *p = &form->product;
  sim_take_product(s, p);
  sim_type c = sim_take_accumulator_type(s);
  if (!has_shape(p) || c.kind != p->d.kind || c.bits != p->d.bits ||
      sim_take_one(s, "row col") != 0)
    sim_invalid(s, "unknown instruction: this shape, layout or accumulator is not supported");
  sim_take_one(s, "col");
  sim_take_fragment(s, p->m * p->n, p->d, SIM_WRITE);
  form->a = sim_take_fragment(s, p->m * p->k, p->a, SIM_READ);
  form->b = sim_take_fragment(s, p->k * p->n, p->b, SIM_READ);
  form->c = sim_take_fragment(s, p->m * p->n, p->d, SIM_READ);
  sim_require_whole_warp(s);
  s->in->detail = form;
  s->in->run = run_mma;
}

// Eight rows of eight 16-bit elements. Lane l has elements 2 (l % 4) and the next of row l / 4.
typedef uint16_t tile[8][8];

static uint16_t *element_of(tile t, uint32_t lane, uint32_t half, bool transposed) {
  uint32_t row = lane / 4, column = lane % 4 * 2 + half;
  return transposed ? &t[column][row] : &t[row][column];
}

static void tile_to_register(tile t, uint64_t *row, bool transposed) {
  for (uint32_t lane = 0; lane < SIM_LANES; lane++)
    row[lane] = *element_of(t, lane, 0, transposed) | (uint64_t)*element_of(t, lane, 1, transposed)
                                                          << 16;
}

static void register_to_tile(const uint64_t *row, tile t, bool transposed) {
  for (uint32_t lane = 0; lane < SIM_LANES; lane++)
    for (uint32_t half = 0; half < 2; half++)
      *element_of(t, lane, half, transposed) = (uint16_t)(row[lane] >> 16 * half);
}

// Each of the first lanes has the address of one row of a tile.
static void begin_rows(sim_access *access, sim_warp *warp, const sim_instruction *in,
                       sim_operand address, uint32_t mask) {
  sim_check_whole_warp(warp, mask);
  sim_begin_access(access, warp, SIM_SHARED, address, in->offset,
                   (uint32_t)sim_low_bits(mask, 8u * in->elements), sizeof(tile) / 8);
}

static void run_ldmatrix(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_access access;
  begin_rows(&access, warp, in, in->operands[in->elements], mask);
  access.reads = true;
  sim_resolve(warp, &access);
  for (unsigned i = 0; i < in->elements; i++) {
    tile t;
    for (unsigned row = 0; row < 8; row++)
      memcpy(t[row], access.bytes[8 * i + row], sizeof t[row]);
    tile_to_register(t, sim_row_of(warp, in->operands[i]), in->flags);
  }
}

static void run_stmatrix(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint8_t values[SIM_LANES][SIM_WIDEST_ACCESS];
  for (unsigned i = 0; i < in->elements; i++) {
    tile t;
    register_to_tile(sim_row_of(warp, in->operands[1 + i]), t, in->flags);
    for (unsigned row = 0; row < 8; row++)
      memcpy(values[8 * i + row], t[row], sizeof t[row]);
  }
  sim_access access;
  begin_rows(&access, warp, in, in->operands[0], mask);
  access.writes = true;
  access.values = values;
  sim_resolve(warp, &access);
}

static void decode_tile_transfer(sim_statement *s) {
  sim_instruction *in = s->in;
  bool stores = s->variant;
  sim_require(s, stores ? 90 : 75, stores ? 78 : 65);
  sim_take_one(s, "m8n8");
  sim_take_one(s, "b16");
  in->elements = (uint16_t)(1 << sim_take_one(s, "x1 x2 x4"));
  in->flags = sim_take(s, "trans");
  if (!stores)
    sim_take_vector(s, in->elements, SIM_B32, SIM_WRITE);
  in->offset = sim_take_shared_address(s, sim_take_space(s));
  if (stores)
    sim_take_vector(s, in->elements, SIM_B32, SIM_READ);
  sim_require_whole_warp(s);
  in->run = stores ? run_stmatrix : run_ldmatrix;
}

static void run_movmatrix(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_check_whole_warp(warp, mask);
  tile t;
  register_to_tile(sim_row_of(warp, in->operands[1]), t, false);
  tile_to_register(t, sim_row_of(warp, in->operands[0]), true);
}

static void decode_movmatrix(sim_statement *s) {
  sim_take_one(s, "m8n8");
  sim_take_one(s, "trans");
  sim_take_one(s, "b16");
  sim_take_uniform(s, SIM_B32, 1);
  sim_require_whole_warp(s);
  s->in->run = run_movmatrix;
}

const sim_opcode sim_warp_matrix_opcodes[] = {{"mma", decode_mma, 0},
                                              {"ldmatrix", decode_tile_transfer, false},
                                              {"stmatrix", decode_tile_transfer, true},
                                              {"movmatrix", decode_movmatrix, 0},
                                              {0}};
