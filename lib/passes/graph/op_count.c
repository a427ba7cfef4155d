// How many ops a module would have with its calls inlined. That can be exponential in its length.
#include "lib/ir/limits.h"
#include "lib/passes/graph/passes.h"
#include "lib/passes/kernel/launches.h"

enum { MAX_CALL_DEPTH = 1000 };

typedef struct extent {
  size_t ops;
  int depth; // of the calls inside
} extent;

typedef struct counter {
  fr_arena arena;
  fr_call_graph graph;
  fr_map extents; // of each function; still 0 while it is being counted
} counter;

static bool add_ops(MlirOperation op, size_t more, size_t *total) {
  *total += more;
  return *total <= FR_MAX_OPS ||
         fr_op_error(op, "with its calls inlined, a program has at most %d ops", FR_MAX_OPS);
}

// NULL after an error. `depth` is the number of calls that lead here.
static const extent *measure(counter *c, MlirOperation function, int depth) {
  extent *known = fr_map_get(&c->extents, function.ptr), own = {0};
  if (known)
    return known;
  known = FR_NEW(&c->arena, extent, 1);
  fr_map_put(&c->arena, &c->extents, function.ptr, known);
  fr_op_list ops = fr_collect_ops(&c->arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    const fr_callee *callee = fr_op_is(op, "kernel.launch") ? NULL : fr_callee_of(&c->graph, op);
    const extent *inner = &(extent){0};
    if (callee && depth < MAX_CALL_DEPTH)
      inner = measure(c, callee->op, depth + 1);
    if (!inner || !add_ops(op, 1 + inner->ops, &own.ops))
      return NULL;
    if (callee && inner->depth >= own.depth)
      own.depth = inner->depth + 1;
    if (depth + own.depth > MAX_CALL_DEPTH) {
      fr_op_error(op, "calls nest at most %d deep", MAX_CALL_DEPTH);
      return NULL;
    }
  }
  *known = own;
  return known;
}

bool fr_check_op_count(MlirOperation module) {
  counter c = {0};
  c.graph = fr_find_calls(&c.arena, module);
  bool fits = true;
  size_t total = 0;
  for (size_t i = 0; fits && i < c.graph.callees.count; i++) {
    MlirOperation function = c.graph.callees.items[i]->op;
    const extent *own = measure(&c, function, 0);
    bool stays = fr_op_is(function, "kernel.func") || fr_is_public_function(function);
    fits = own && add_ops(function, stays ? own->ops : 0, &total);
  }
  fr_arena_release(&c.arena);
  return fits;
}
