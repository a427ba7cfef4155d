// Orders a function's instructions so that running the lowest first makes a warp reconverge as
// hardware does: both arms of a branch come before their join, and a loop before what follows it.
// The order in the text will not do, since compilers move rare blocks to the end.
//
// The strongly connected components are put in topological order; then each loses its header and
// is ordered in the same way.
#include "lib/sim/ptx/program.h"

#include <string.h>

enum { MOST_NESTING = 64, PLACED = INT32_MAX };

typedef struct node {
  uint32_t region, number, lowest, next_edge;
} node;

// Nodes are numbered from the function's entry.
typedef struct graph {
  const sim_instruction *code;
  uint32_t entry, regions;
  node *nodes;
  uint32_t *path, *open, *sorted;
} graph;

// False once `from` has no more edges. An edge that does not exist leads back to `from`.
static bool next_successor(graph *g, uint32_t from, uint32_t *to) {
  const sim_instruction *in = &g->code[from];
  uint32_t edge = g->nodes[from].next_edge++;
  const sim_targets *targets = in->flow == SIM_BRANCH ? in->detail : NULL;
  uint32_t jumps = targets ? targets->count : in->flow == SIM_BRANCH;
  if (edge < jumps)
    *to = (targets ? *targets->pcs[edge] : in->target) - g->entry;
  else
    *to = in->ends_path && !in->guarded ? from : from + 1;
  return edge <= jumps;
}

// Tarjan's algorithm from `root`, without recursion. Components are written downward from
// sorted[*top], each with its header first and a region of its own.
static void find_components(graph *g, uint32_t root, uint32_t region, uint32_t *top) {
  uint32_t depth = 0, open = 0, numbered = 0;
  g->path[depth++] = root;
  while (depth) {
    uint32_t at = g->path[depth - 1], to;
    node *n = &g->nodes[at];
    if (!n->number) {
      n->number = n->lowest = ++numbered;
      g->open[open++] = at;
    }
    if (next_successor(g, at, &to)) {
      const node *next = &g->nodes[to];
      if (next->region == region && !next->number)
        g->path[depth++] = to;
      else if (next->region == region && next->number < n->lowest)
        n->lowest = next->number;
      continue;
    }
    depth--;
    if (depth && n->lowest < g->nodes[g->path[depth - 1]].lowest)
      g->nodes[g->path[depth - 1]].lowest = n->lowest;
    if (n->lowest != n->number)
      continue;
    g->regions++;
    do {
      to = g->sorted[--*top] = g->open[--open];
      g->nodes[to].region = g->regions;
    } while (to != at);
  }
}

// Reorders `members`, which make up one region.
static void order_region(graph *g, uint32_t *members, uint32_t count, int nesting) {
  uint32_t region = g->nodes[members[0]].region, top = count;
  for (uint32_t i = 0; i < count; i++)
    g->nodes[members[i]] = (node){.region = region};
  for (uint32_t i = 0; i < count; i++)
    if (g->nodes[members[i]].region == region)
      find_components(g, members[i], region, &top);
  memcpy(members, g->sorted, count * sizeof *members);

  for (uint32_t first = 0, end; first < count; first = end) {
    for (end = first + 1;
         end < count && g->nodes[members[end]].region == g->nodes[members[first]].region;)
      end++;
    g->nodes[members[first]].region = PLACED;
    if (end - first > 2 && nesting < MOST_NESTING)
      order_region(g, members + first + 1, end - first - 1, nesting + 1);
  }
}

void sim_rank_instructions(sim_program *program, const sim_function *function) {
  fr_arena scratch = {0};
  uint32_t count = function->end - function->entry;
  sim_instruction *code = &program->code.items[function->entry];
  graph g = {.code = code,
             .entry = function->entry,
             .nodes = FR_NEW(&scratch, node, count),
             .path = FR_NEW(&scratch, uint32_t, count),
             .open = FR_NEW(&scratch, uint32_t, count),
             .sorted = FR_NEW(&scratch, uint32_t, count)};
  uint32_t *order = FR_NEW(&scratch, uint32_t, count);
  for (uint32_t i = 0; i < count; i++)
    order[i] = i;
  order_region(&g, order, count, 0);
  for (uint32_t i = 0; i < count; i++)
    code[order[i]].rank = i;
  fr_arena_release(&scratch);
}
