// Names in nested scopes, and the operands that they stand for.
#include "lib/sim/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_REGISTERS = 1 << 18, MOST_DEPTH = 200 };

sim_symbol *sim_declare(sim_parser *p, sim_symbol **binding, const char *name, sim_symbol symbol) {
  if (*binding && (*binding)->depth == p->depth)
    sim_reject(p, "'%s' is defined twice", name);
  symbol.depth = p->depth;
  symbol.binding = binding;
  symbol.hidden = *binding;
  symbol.older = p->newest_symbol;
  return *binding = p->newest_symbol = fr_arena_copy(&p->scratch, &symbol, sizeof symbol);
}

bool sim_look_up(sim_parser *p, const sim_name *name, sim_symbol *found) {
  size_t length = strlen(name->text), stem = length;
  while (stem && name->text[stem - 1] >= '0' && name->text[stem - 1] <= '9')
    stem--;
  if (stem < length) {
    unsigned long number = strtoul(name->text + stem, NULL, 10);
    const sim_symbol *family = sim_intern(p, name->text, stem)->family;
    while (family && number >= family->count)
      family = family->hidden;
    if (family && (!name->symbol || name->symbol->depth < family->depth)) {
      *found = *family;
      found->operand.index += (uint32_t)number;
      return true;
    }
  }
  if (name->symbol)
    *found = *name->symbol;
  return name->symbol;
}

uint32_t *sim_use_label(sim_parser *p, sim_name *name) {
  uint32_t *pc = FR_NEW(&p->program->arena, uint32_t, 1);
  FR_PUSH(&p->scratch, p->label_uses, (sim_label_use){name, pc, p->token.line});
  return pc;
}

size_t sim_open_scope(sim_parser *p) {
  if (++p->depth > MOST_DEPTH)
    sim_reject(p, "braces are nested too deeply");
  return p->label_uses.count;
}

void sim_close_scope(sim_parser *p, size_t opened) {
  size_t kept = opened;
  for (size_t i = opened; i < p->label_uses.count; i++) {
    sim_label_use use = p->label_uses.items[i];
    const sim_symbol *label = use.name->symbol;
    if (label && label->depth == p->depth && label->kind == SIM_LABEL_SYMBOL) {
      *use.pc = label->pc;
    } else if (p->depth == 1) {
      p->statement_line = use.line;
      sim_reject(p, "there is no label '%s'", use.name->text);
    } else {
      p->label_uses.items[kept++] = use;
    }
  }
  p->label_uses.count = kept;
  for (; p->newest_symbol && p->newest_symbol->depth == p->depth;
       p->newest_symbol = p->newest_symbol->older)
    *p->newest_symbol->binding = p->newest_symbol->hidden;
  p->depth--;
}

sim_operand sim_new_registers(sim_parser *p, uint32_t count, int bits) {
  if (count > MOST_REGISTERS - p->function->registers)
    sim_reject(p, "a function may have %d registers at most", MOST_REGISTERS);
  sim_operand first = {p->function->registers, SIM_REGISTERS, (uint8_t)bits, false};
  p->function->registers += count;
  return first;
}

sim_operand sim_constant_operand(sim_parser *p, uint64_t value) {
  sim_program *program = p->program;
  // The map takes no null key, so zero is the first constant.
  uintptr_t index = value ? (uintptr_t)fr_map_get(&p->constants, (void *)(uintptr_t)value) : 0;
  if (!program->constants.count)
    FR_PUSH(&program->arena, program->constants, (sim_constant){{0}});
  if (value && !index) {
    sim_constant constant;
    for (int lane = 0; lane < SIM_LANES; lane++)
      constant.row[lane] = value;
    index = program->constants.count;
    FR_PUSH(&program->arena, program->constants, constant);
    fr_map_put(&p->scratch, &p->constants, (void *)(uintptr_t)value, (void *)index);
  }
  return (sim_operand){(uint32_t)index, SIM_CONSTANTS, 64, false};
}

// Every block is a cluster of its own, and runs on the one multiprocessor.
static const struct {
  const char *name;
  bool has_axes, constant;
  int value;
} specials[] = {
    {"%tid", true, false, SIM_TID},
    {"%ntid", true, false, SIM_NTID},
    {"%ctaid", true, false, SIM_CTAID},
    {"%nctaid", true, false, SIM_NCTAID},
    {"%clusterid", true, false, SIM_CTAID},
    {"%nclusterid", true, false, SIM_NCTAID},
    {"%cluster_ctaid", true, true, 0},
    {"%cluster_nctaid", true, true, 1},
    {"%cluster_ctarank", false, true, 0},
    {"%cluster_nctarank", false, true, 1},
    {"%laneid", false, false, SIM_LANEID},
    {"%warpid", false, false, SIM_WARPID},
    {"%nwarpid", false, true, 64},
    {"%smid", false, true, 0},
    {"%lanemask_eq", false, false, SIM_LANEMASK_EQ},
    {"%lanemask_lt", false, false, SIM_LANEMASK_LT},
    {"%lanemask_le", false, false, SIM_LANEMASK_LE},
    {"%lanemask_gt", false, false, SIM_LANEMASK_GT},
    {"%lanemask_ge", false, false, SIM_LANEMASK_GE},
    {"%dynamic_smem_size", false, false, SIM_DYNAMIC_SHARED_SIZE},
    {"%clock", false, false, SIM_CLOCK},
    {"%clock64", false, false, SIM_CLOCK},
    {"%globaltimer", false, false, SIM_CLOCK},
    {"WARP_SZ", false, true, SIM_LANES},
};

bool sim_parse_special(sim_parser *p, const sim_name *name, sim_operand *operand) {
  for (size_t i = 0; i < sizeof specials / sizeof *specials; i++) {
    if (strcmp(specials[i].name, name->text) != 0)
      continue;
    uint32_t axis = 0;
    if (specials[i].has_axes && !sim_accept(p, ".x")) {
      axis = sim_accept(p, ".y") ? 1 : 2;
      if (axis == 2)
        sim_expect(p, ".z");
    }
    uint32_t value = (uint32_t)specials[i].value;
    *operand = specials[i].constant ? sim_constant_operand(p, value)
                                    : (sim_operand){value + axis, SIM_SPECIALS, 64, false};
    return true;
  }
  return false;
}

sim_operand sim_address_of(sim_parser *p, const sim_symbol *symbol) {
  if (symbol->kind == SIM_FUNCTION_SYMBOL) {
    symbol->function->address_taken = true;
    return sim_constant_operand(p, SIM_FUNCTION_BASE + symbol->function->index);
  }
  if (symbol->space == SIM_SHARED && p->function)
    FR_PUSH(&p->program->arena, p->function->shared_variables, symbol->operand.index);
  return symbol->operand;
}
