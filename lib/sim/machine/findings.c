#include "lib/sim/machine/block.h"

#include <stdarg.h>
#include <stdio.h>

sim_phrase sim_place_of(const sim_block *block, const sim_instruction *in) {
  const sim_program *program = block->launch->program;
  sim_phrase place;
  snprintf(place.text, sizeof place.text, "PTX line %u", in->ptx_line);
  for (size_t i = 0; i < program->files.count && in->location.line; i++)
    if (program->files.items[i].number == in->location.file)
      snprintf(place.text, sizeof place.text, "%s:%u:%u", program->files.items[i].path,
               in->location.line, in->location.column);
  return place;
}

sim_phrase sim_thread_name(const sim_block *block, uint32_t thread) {
  const uint32_t *size = block->launch->block;
  sim_phrase name = {"the copy engine"};
  if (thread / SIM_LANES >= SIM_FIRST_WARPGROUP)
    snprintf(name.text, sizeof name.text, "warpgroup %u", thread / SIM_LANES - SIM_FIRST_WARPGROUP);
  else if (thread / SIM_LANES != SIM_COPY_ENGINE)
    snprintf(name.text, sizeof name.text, "thread (%u, %u, %u)", thread % size[0],
             thread / size[0] % size[1], thread / size[0] / size[1]);
  return name;
}

void sim_report(sim_warp *warp, uint32_t lane, sim_fault fault, const char *format, ...) {
  sim_block *block = warp->block;
  char what[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(what, sizeof what, format, values);
  va_end(values);
  snprintf(block->finding, SIM_TEXT_SIZE, "%s: %s, in kernel %.256s, block (%u, %u, %u), %.64s",
           sim_place_of(block, warp->current).text, what, block->launch->kernel->name, block->id[0],
           block->id[1], block->id[2], sim_thread_name(block, warp->index * SIM_LANES + lane).text);
  block->fault = fault;
  longjmp(block->escape, 1);
}
