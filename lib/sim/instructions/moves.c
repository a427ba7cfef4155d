// Moves, packing, and conversions of addresses.
#include "lib/sim/instructions/lanewise.h"

SIM_LANEWISE(move_with_offset, a + (uint64_t)in->offset)

static void move_predicate(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_set_predicate(warp, in->operands[0], sim_predicate_of(warp, in->operands[1]), mask);
}

// Time is the count of instructions so far, so that it is the same in every run.
static void read_clock(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) {
    sim_row_of(warp, in->operands[0])[lane] = warp->block->counters.warp_instructions;
  }
  warp->polled = true;
}

// The first `elements` operands are the pieces of the result, and the rest those of the source.
static void repack(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  unsigned written = in->elements, read = in->operand_count - written;
  unsigned written_bits = in->type.bits / written, read_bits = in->type.bits / read;
  sim_row words[2] = {{0}}, piece;
  for (unsigned i = 0; i < read; i++) {
    const uint64_t *row = sim_row_of(warp, in->operands[written + i]);
    for (int lane = 0; lane < SIM_LANES; lane++)
      words[i * read_bits / 64][lane] |= sim_low_bits(row[lane], read_bits) << i * read_bits % 64;
  }
  for (unsigned i = 0; i < written; i++) {
    for (int lane = 0; lane < SIM_LANES; lane++)
      piece[lane] = words[i * written_bits / 64][lane] >> i * written_bits % 64;
    sim_set_row(warp, in->operands[i], piece, mask);
  }
}

static void take_pieces(sim_statement *s, sim_type type, int use) {
  const sim_argument *argument = sim_peek_argument(s);
  size_t count = argument && argument->bracket ? argument->terms.count : 1;
  if (!count || count == 3 || count > 4 || type.bits / count < 8)
    sim_invalid(s, "a value cannot be cut into %zu pieces", count);
  sim_take_vector(s, count, count == 1 ? type : SIM_TYPE(SIM_BITS, type.bits / count), use);
}

// A register, a number, or the address of a variable or a function.
static void take_source(sim_statement *s, sim_type type) {
  const sim_argument *argument = sim_peek_argument(s);
  if (!argument || argument->bracket || argument->terms.items->kind != SIM_SYMBOL_TERM) {
    sim_take_operand(s, type, SIM_READ);
    return;
  }
  const sim_term *term = sim_next_argument(s, 0)->terms.items;
  if (term->symbol.kind > SIM_FUNCTION_SYMBOL || type.bits < 32)
    sim_invalid(s, "'%s' has no address of this type", term->name->text);
  sim_push_operand(s, sim_address_of(s->parser, &term->symbol));
  s->in->offset = term->offset;
}

static void decode_mov(sim_statement *s) {
  sim_instruction *in = s->in;
  sim_type type = in->type = sim_take_type(s, SIM_DATA | SIM_PREDICATE);
  const sim_argument *arguments = s->arguments.items;
  if (type.bits == 128 ||
      (s->arguments.count == 2 && (arguments[0].bracket || arguments[1].bracket))) {
    take_pieces(s, type, SIM_WRITE);
    in->elements = (uint16_t)s->operands.count;
    take_pieces(s, type, SIM_READ);
    in->run = repack;
    return;
  }
  sim_take_operand(s, type, SIM_WRITE);
  take_source(s, type);
  sim_operand source = s->operands.items[1];
  in->role = SIM_MOVE;
  in->run = type.kind == SIM_PREDICATE                                 ? move_predicate
            : source.bank == SIM_SPECIALS && source.index == SIM_CLOCK ? read_clock
                                                                       : move_with_offset;
}

static sim_space take_named_space(sim_statement *s) {
  sim_space space = sim_take_space(s);
  if (space == SIM_GENERIC)
    sim_invalid(s, "it needs a state space");
  return space;
}

static void decode_cvta(sim_statement *s) {
  bool from_generic = sim_take(s, "to");
  sim_space space = take_named_space(s);
  sim_take_one(s, "u64");
  sim_take_operand(s, SIM_B64, SIM_WRITE);
  take_source(s, SIM_B64);
  uint64_t window = space != SIM_SHARED ? 0 : from_generic ? -SIM_SHARED_BASE : SIM_SHARED_BASE;
  s->in->offset = (int64_t)((uint64_t)s->in->offset + window);
  s->in->run = move_with_offset;
}

static sim_space space_of(uint64_t address) {
  if (address - SIM_SHARED_BASE < SIM_WINDOW_SIZE)
    return SIM_SHARED;
  if (address - SIM_LOCAL_BASE < SIM_WINDOW_SIZE)
    return SIM_LOCAL;
  if (address - SIM_PARAM_BASE < SIM_WINDOW_SIZE)
    return SIM_PARAM;
  const sim_allocation *allocation = sim_find_allocation(address);
  return allocation && allocation->read_only ? SIM_CONST : SIM_GLOBAL;
}

static void run_isspacep(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t result = 0;
  SIM_EACH_LANE(lane, mask) {
    result |= (uint32_t)(space_of(sim_row_of(warp, in->operands[1])[lane]) == in->space) << lane;
  }
  sim_set_predicate(warp, in->operands[0], result, mask);
}

static void decode_isspacep(sim_statement *s) {
  s->in->space = take_named_space(s);
  sim_take_operand(s, SIM_PRED, SIM_WRITE);
  sim_take_operand(s, SIM_B64, SIM_READ);
  s->in->run = run_isspacep;
}

const sim_opcode sim_move_opcodes[] = {
    {"mov", decode_mov, 0}, {"cvta", decode_cvta, 0}, {"isspacep", decode_isspacep, 0}, {0}};
