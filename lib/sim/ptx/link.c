// What can be settled only once the whole module is read: branch targets, and what each kernel
// needs for itself and for the functions that it may call.
#include "lib/sim/ptx/parser.h"

#include <string.h>

enum { MOST_STATIC_SHARED = 48 << 10, FRAME_PADDING = 64 };

// Room that each kernel uses in turn.
typedef struct reach {
  sim_function **functions;
  size_t count;
  bool *listed, *uses_shared;
} reach;

static void add_once(reach *r, sim_function *function) {
  if (!r->listed[function->index])
    r->functions[r->count++] = function;
  r->listed[function->index] = true;
}

static void find_reachable(const sim_program *program, sim_function *kernel, reach *r) {
  memset(r->listed, 0, program->functions.count);
  r->count = 0;
  add_once(r, kernel);
  for (size_t i = 0; i < r->count; i++) {
    const sim_function *caller = r->functions[i];
    for (size_t j = 0; j < caller->callees.count; j++)
      add_once(r, caller->callees.items[j]);
    for (size_t j = 0; caller->calls_indirectly && j < program->functions.count; j++)
      if (program->functions.items[j]->address_taken)
        add_once(r, program->functions.items[j]);
  }
}

static void link_kernel(sim_parser *p, sim_function *kernel, reach *r) {
  sim_program *program = p->program;
  bool *used = memset(r->uses_shared, 0, program->shared.count);
  find_reachable(program, kernel, r);
  uint64_t stack = 0, shared = 0;
  for (size_t i = 0; i < r->count; i++) {
    const sim_function *function = r->functions[i];
    if (!function->defined && !function->builtin)
      sim_reject(p, "the function '%s' is called but not defined", function->name);
    stack += function->frame_size + FRAME_PADDING;
    if (function->defined && function->narrowest_shared_access < kernel->narrowest_shared_access)
      kernel->narrowest_shared_access = function->narrowest_shared_access;
    for (size_t j = 0; j < function->shared_variables.count; j++)
      used[function->shared_variables.items[j]] = true;
  }
  kernel->shared_variables.count = 0;
  for (uint32_t i = 0; i < program->shared.count; i++) {
    if (!used[i])
      continue;
    const sim_shared_variable *variable = &program->shared.items[i];
    FR_PUSH(&program->arena, kernel->shared_variables, i);
    if (!variable->dynamic)
      shared =
          ((shared + variable->alignment - 1) & -(uint64_t)variable->alignment) + variable->size;
  }
  // Code for one architecture alone may use all of that architecture's shared memory.
  if (shared > (program->architecture_suffix == 'a' ? 227 << 10 : MOST_STATIC_SHARED))
    sim_reject(p, "the kernel '%s' has %llu bytes of static shared memory, over the limit",
               kernel->name, (unsigned long long)shared);
  uint32_t most_parameters = program->version >= 81 ? 32764 : 4352;
  if (kernel->parameter_bytes > most_parameters)
    sim_reject(p, "the kernel '%s' has %u bytes of parameters, over the limit of %u", kernel->name,
               kernel->parameter_bytes, most_parameters);
  kernel->static_shared_bytes = (uint32_t)shared;
  kernel->stack_size = stack < 1 << 20 ? (uint32_t)stack : 1 << 20;
}

void sim_link(sim_parser *p) {
  sim_program *program = p->program;
  for (size_t i = 0; i < p->branches.count; i++)
    program->code.items[p->branches.items[i].pc].target = *p->branches.items[i].target;
  for (size_t i = 0; i < program->functions.count; i++) {
    sim_function *function = program->functions.items[i];
    if (function->defined)
      sim_rank_instructions(program, function);
    else if (!strcmp(function->name, "vprintf") && function->parameters.count == 2)
      function->builtin = SIM_VPRINTF;
    else if (!strcmp(function->name, "__assertfail") && function->parameters.count == 5)
      function->builtin = SIM_ASSERTFAIL;
  }
  reach r = {.functions = FR_NEW(&p->scratch, sim_function *, program->functions.count),
             .listed = FR_NEW(&p->scratch, bool, program->functions.count),
             .uses_shared = FR_NEW(&p->scratch, bool, program->shared.count)};
  for (size_t i = 0; i < program->functions.count; i++)
    if (program->functions.items[i]->is_kernel && program->functions.items[i]->defined)
      link_kernel(p, program->functions.items[i], &r);
}
