// Branches, calls and exits. The scheduler has already moved the lanes to the next instruction.
#include "lib/sim/instructions/builtins.h"
#include "lib/sim/instructions/lanewise.h"

static void run_branch(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) { warp->frame->pcs[lane] = in->target; }
}

static void decode_branch(sim_statement *s) {
  sim_parser *p = s->parser;
  sim_take(s, "uni");
  const sim_term *label = sim_next_argument(s, 0)->terms.items;
  if (!label->name || label->offset)
    sim_invalid(s, "it needs a label");
  uint32_t *target = sim_use_label(p, label->name);
  FR_PUSH(&p->scratch, p->branches, (sim_branch){(uint32_t)p->program->code.count - 1, target});
  s->in->flow = SIM_BRANCH;
  s->in->ends_path = true;
  s->in->run = run_branch;
}

static void run_indexed_branch(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const sim_targets *targets = in->detail;
  SIM_EACH_LANE(lane, mask) {
    uint32_t index = (uint32_t)sim_row_of(warp, in->operands[0])[lane];
    if (index >= targets->count)
      sim_report(warp, lane, SIM_BAD_INSTRUCTION, "a branch takes target %u of %u", index,
                 targets->count);
    warp->frame->pcs[lane] = *targets->pcs[index];
  }
}

static void decode_indexed_branch(sim_statement *s) {
  sim_take_one(s, "idx");
  sim_take(s, "uni");
  sim_take_operand(s, SIM_B32, SIM_READ);
  if (!(s->in->detail = sim_next_argument(s, 0)->terms.items->symbol.targets))
    sim_invalid(s, "it needs a list of targets");
  s->in->flow = SIM_BRANCH;
  s->in->ends_path = true;
  s->in->run = run_indexed_branch;
}

static void run_exit(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  (void)in;
  warp->live &= ~mask;
  for (sim_frame *frame = warp->frame; frame; frame = frame->caller) {
    frame->live &= ~mask;
    // Lanes that were waiting for these need not any more, so they look again.
    frame->ready = (frame->ready | frame->parked) & ~mask;
    frame->parked = 0;
  }
}

static void run_return(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  if (!warp->frame->caller) {
    run_exit(warp, in, mask);
    return;
  }
  warp->frame->live &= ~mask;
  warp->frame->ready &= ~mask;
}

static void run_trap(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  (void)in;
  sim_report(warp, sim_first_lane(mask), SIM_FAILED, "the kernel executed a trap");
}

static void decode_end(sim_statement *s) {
  static sim_handler *const handlers[] = {run_return, run_exit, run_trap};
  sim_take(s, "uni");
  s->in->flow = SIM_CONTROL;
  s->in->ends_path = true;
  s->in->run = handlers[s->variant];
}

// The slots are in the caller's frame. The instruction's offset is the result's.
typedef struct call_site {
  const sim_function *callee; // NULL if operand 0 has its address
  sim_slots arguments, results;
} call_site;

static bool slots_match(const sim_slots *a, const sim_slots *b) {
  for (size_t i = 0; i < a->count && a->count == b->count; i++)
    if (a->items[i].size != b->items[i].size)
      return false;
  return a->count == b->count;
}

static bool matches(const call_site *site, const sim_function *callee) {
  return !callee->is_kernel && slots_match(&site->arguments, &callee->parameters) &&
         slots_match(&site->results, &callee->results) && site->results.count <= 1;
}

// Lanes that call another function than the first lane does come back to the call.
static const sim_function *find_callee(sim_warp *warp, const sim_instruction *in, uint32_t *mask) {
  const uint64_t *addresses = sim_row_of(warp, in->operands[0]);
  uint64_t address = addresses[sim_first_lane(*mask)], index = address - SIM_FUNCTION_BASE;
  SIM_EACH_LANE(lane, *mask) {
    if (addresses[lane] != address) {
      warp->frame->pcs[lane]--;
      *mask &= ~(1u << lane);
    }
  }
  const sim_program *program = warp->block->launch->program;
  if (index >= program->functions.count || !program->functions.items[index]->address_taken)
    sim_report(warp, sim_first_lane(*mask), SIM_BAD_INSTRUCTION, "a call's target is no function");
  return program->functions.items[index];
}

static void call_builtin(sim_warp *warp, const call_site *site, sim_builtin builtin,
                         uint32_t lane) {
  uint8_t *frame = sim_stack_of(warp, lane) + warp->frame->stack_base;
  uint64_t values[3] = {0};
  for (size_t i = 0; i < site->arguments.count && i < 3; i++) {
    sim_slot slot = site->arguments.items[i];
    memcpy(&values[i], frame + slot.offset, slot.size < 8 ? slot.size : 8);
  }
  if (builtin == SIM_ASSERTFAIL)
    sim_fail_assertion(warp, lane, values[0], values[1], (uint32_t)values[2]);
  uint32_t count = sim_vprintf(warp, lane, values[0], values[1]);
  if (site->results.count && site->results.items->size == sizeof count) {
    memcpy(frame + site->results.items->offset, &count, sizeof count);
    memset(frame + site->results.items->offset + warp->block->stack_size, 1, sizeof count);
  }
}

static void run_call(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const call_site *site = in->detail;
  const sim_function *callee = site->callee ? site->callee : find_callee(warp, in, &mask);
  if (!matches(site, callee))
    sim_report(warp, sim_first_lane(mask), SIM_BAD_INSTRUCTION,
               "a call does not match the parameters of %s", callee->name);
  if (callee->builtin) {
    SIM_EACH_LANE(lane, mask) { call_builtin(warp, site, callee->builtin, lane); }
    return;
  }
  sim_frame *frame = sim_push_frame(warp, callee, mask);
  frame->call = in;
  SIM_EACH_LANE(lane, mask) {
    uint8_t *stack = sim_stack_of(warp, lane);
    for (size_t i = 0; i < site->arguments.count; i++) {
      sim_slot from = site->arguments.items[i];
      uint8_t *to = stack + frame->stack_base + callee->parameters.items[i].offset;
      memcpy(to, stack + frame->caller->stack_base + from.offset, from.size);
      memset(to + warp->block->stack_size, 1, from.size);
    }
  }
}

static void take_slots(sim_statement *s, sim_slots *slots) {
  const sim_argument *list = sim_peek_argument(s);
  if (!list || list->bracket != '(')
    return;
  sim_next_argument(s, '(');
  for (size_t i = 0; i < list->terms.count; i++) {
    const sim_symbol *symbol = &list->terms.items[i].symbol;
    if (symbol->space != SIM_PARAM || !symbol->slot.address_register)
      sim_invalid(s, "arguments and results must be .param variables of the caller");
    FR_PUSH(&s->parser->program->arena, *slots, symbol->slot);
  }
}

static void decode_call(sim_statement *s) {
  sim_parser *p = s->parser;
  call_site *site = FR_NEW(&p->program->arena, call_site, 1);
  sim_take(s, "uni");
  take_slots(s, &site->results);
  const sim_term *target = sim_next_argument(s, 0)->terms.items;
  take_slots(s, &site->arguments);
  if ((site->callee = target->symbol.function)) {
    FR_PUSH(&p->program->arena, p->function->callees, target->symbol.function);
  } else {
    sim_push_term(s, target, SIM_B64, SIM_READ);
    sim_next_argument(s, 0);
    p->function->calls_indirectly = true;
  }
  s->in->offset = site->results.count ? site->results.items->offset : 0;
  s->in->detail = site;
  s->in->flow = SIM_CONTROL;
  s->in->run = run_call;
}

static void run_nanosleep(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  (void)in, (void)mask;
  warp->polled = true;
}

static void decode_nanosleep(sim_statement *s) {
  sim_take_one(s, "u32");
  sim_take_operand(s, SIM_B32, SIM_READ);
  s->in->run = run_nanosleep;
}

const sim_opcode sim_control_opcodes[] = {
    {"bra", decode_branch, 0},
    {"brx", decode_indexed_branch, 0},
    {"ret", decode_end, 0},
    {"exit", decode_end, 1},
    {"trap", decode_end, 2},
    {"brkpt", decode_end, 2},
    {"call", decode_call, 0},
    {"nanosleep", decode_nanosleep, 0},
    {0},
};
