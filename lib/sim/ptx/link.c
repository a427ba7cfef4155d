// What can be settled only once the whole module is read: branch targets, and what each kernel
// needs for itself and for the functions that it may call.
#include "lib/sim/ptx/parser.h"

#include <string.h>

enum { MOST_STATIC_SHARED = 48 << 10, FRAME_PADDING = 64 };

typedef FR_ARRAY(sim_function *) function_list;

static void add_once(fr_arena *arena, function_list *list, bool *listed, sim_function *function) {
  if (!listed[function->index])
    FR_PUSH(arena, *list, function);
  listed[function->index] = true;
}

static function_list reachable_from(sim_parser *p, sim_function *kernel) {
  const sim_program *program = p->program;
  bool *listed = FR_NEW(&p->scratch, bool, program->functions.count);
  function_list list = {0};
  add_once(&p->scratch, &list, listed, kernel);
  for (size_t i = 0; i < list.count; i++) {
    const sim_function *caller = list.items[i];
    for (size_t j = 0; j < caller->callees.count; j++)
      add_once(&p->scratch, &list, listed, caller->callees.items[j]);
    for (size_t j = 0; caller->calls_indirectly && j < program->functions.count; j++)
      if (program->functions.items[j]->address_taken)
        add_once(&p->scratch, &list, listed, program->functions.items[j]);
  }
  return list;
}

static void link_kernel(sim_parser *p, sim_function *kernel) {
  sim_program *program = p->program;
  bool *used = FR_NEW(&p->scratch, bool, program->shared.count + 1);
  function_list functions = reachable_from(p, kernel);
  uint64_t stack = 0, shared = 0;
  for (size_t i = 0; i < functions.count; i++) {
    const sim_function *function = functions.items[i];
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
  for (size_t i = 0; i < program->functions.count; i++)
    if (program->functions.items[i]->is_kernel && program->functions.items[i]->defined)
      link_kernel(p, program->functions.items[i]);
}
