// Finding the axes along which a scan's state falls into rows that never read each other.
//
// A stage that touches a local at its own counter takes that counter for its row, and a local that
// a stage touches at its row's counter is cut along that axis. Any other access is a conflict.
#include "dialects/graph/inference.h"
#include "lib/ir/inspect.h"
#include "lib/passes/fusion/recurrence.h"

#include <string.h>

enum {
  MOST_ROW_BYTES = 32 << 10, // within a GPU block's shared memory, and a CPU's L1
  MOST_REPEATED = 64,        // elements of a local that each row computes again
  // Operations in one step of one row. Beyond them, its weights no longer stay in cache, or too
  // few rows would leave threads idle that a kernel for each op keeps busy.
  MOST_WORK = 1 << 18,
  MOST_WORK_OF_FEW_ROWS = 1 << 16,
  FEW_ROWS = 24,
  MOST_UNPACKED = 1024, // elements of a matrix that changes from step to step
};

typedef struct splitter {
  fr_plan *plan;
  fr_recurrence *r;
  fr_facts facts;
  bool changed;
} splitter;

typedef struct access {
  fr_local *local;
  const fr_shape *shape;
  const fr_size *position;
  fr_size *offset;
} access;

// Number 0 is the group's store, and the others are its elements.
static access access_of(const splitter *s, fr_group *group, size_t number) {
  const fr_tensor_plan *tensor = group->destination;
  fr_local *written = fr_local_of(s->r, tensor->round.storage);
  if (!number)
    return (access){written, &tensor->shape, group->position, &group->offset};
  fr_element *element = group->elements.items[number - 1];
  fr_local *local = element->how == FR_ELEMENT_LOADED
                        ? fr_local_of(s->r, element->tensor->round.storage)
                    : element->how >= FR_ELEMENT_KEPT ? written
                                                      : NULL;
  return (access){local, &element->tensor->shape, element->position, &element->offset};
}

static void learn_checks(splitter *s) {
  for (const fr_region *region = &s->r->control->regions[0]; region;
       region = region->control ? region->control->start->region : NULL)
    for (size_t i = 0; i < region->checks.count; i++) {
      MlirOperation check = region->checks.items[i];
      if (strcmp(fr_string_of_attr(fr_get_attr(check, "predicate")), "eq") != 0)
        continue;
      fr_size lhs = fr_graph_size_attr(check, "lhs"), rhs = fr_graph_size_attr(check, "rhs");
      fr_facts_add(&s->facts, lhs, rhs);
      fr_facts_add(&s->facts, rhs, lhs);
    }
}

static bool are_equal(splitter *s, fr_size x, fr_size y) {
  return fr_size_same(x, y) ||
         (fr_facts_prove_le(&s->facts, x, y) && fr_facts_prove_le(&s->facts, y, x));
}

static fr_size stride_of(const fr_shape *shape, size_t axis) {
  return fr_size_product(shape->sizes + axis + 1, shape->rank - axis - 1);
}

// The axis of `shape` that is axis `row` of the rows; SIZE_MAX if there is none.
static size_t find_axis(splitter *s, const fr_local *local, const fr_shape *shape, size_t row) {
  for (size_t d = 0; fr_size_is_known(local->strides[row]) && d < shape->rank; d++)
    if (are_equal(s, shape->sizes[d], s->r->extents[row]) &&
        are_equal(s, stride_of(shape, d), local->strides[row]))
      return d;
  return SIZE_MAX;
}

static bool can_be_row(splitter *s, const fr_stage *stage, const fr_variable *counter) {
  const fr_group *group = stage->group;
  bool is_outermost = false;
  for (size_t i = 0; i < group->scope.counters.count; i++)
    is_outermost |= group->scope.counters.items[i] == counter;
  for (size_t row = 0; row < s->r->rank; row++)
    if (stage->rows[row] == counter)
      return false;
  return is_outermost && (group->kind == FR_GROUP_STORE || counter->is_row) &&
         are_equal(s, counter->extent, s->r->extents[s->r->rank]);
}

static bool follow_access(splitter *s, fr_stage *stage, access at, bool is_write) {
  size_t row = s->r->rank;
  fr_variable **own = &stage->rows[row];
  if (fr_size_is_known(at.local->strides[row])) {
    size_t axis = find_axis(s, at.local, at.shape, row);
    fr_variable *counter =
        axis == SIZE_MAX ? NULL : fr_variable_of(stage->group, at.position[axis]);
    if (!counter || (*own ? *own != counter : !can_be_row(s, stage, counter)))
      return false;
    s->changed |= !*own;
    *own = counter;
    return true;
  }
  for (size_t d = 0; *own && d < at.shape->rank; d++)
    if (fr_size_same(at.position[d], (*own)->index) &&
        are_equal(s, at.shape->sizes[d], (*own)->extent)) {
      at.local->strides[row] = stride_of(at.shape, d);
      return s->changed = fr_size_is_known(at.local->strides[row]);
    }
  return !*own || !is_write;
}

static bool spread(splitter *s) {
  do {
    s->changed = false;
    for (size_t i = 0; i < s->r->stages.count; i++) {
      fr_stage *stage = &s->r->stages.items[i];
      for (size_t n = 0; n <= stage->group->elements.count; n++) {
        access at = access_of(s, stage->group, n);
        if (at.local && !follow_access(s, stage, at, n == 0))
          return false;
      }
    }
  } while (s->changed);
  return true;
}

// What goes to memory must be written by one row alone.
static bool give_row(splitter *s, fr_stage *stage) {
  const fr_scope *scope = &stage->group->scope;
  fr_variable **own = &stage->rows[s->r->rank];
  for (size_t i = 0; !*own && i < scope->counters.count; i++)
    if (can_be_row(s, stage, scope->counters.items[i]))
      *own = scope->counters.items[i];
  return *own && spread(s);
}

static bool try_axis(splitter *s, fr_stage *seed, fr_variable *counter) {
  fr_recurrence *r = s->r;
  size_t row = r->rank;
  r->extents[row] = counter->extent;
  for (size_t i = 0; i < r->stages.count; i++)
    r->stages.items[i].rows[row] = NULL;
  for (size_t i = 0; i < r->locals.count; i++)
    r->locals.items[i]->strides[row] = FR_SIZE_UNKNOWN;
  if (!can_be_row(s, seed, counter))
    return false;
  seed->rows[row] = counter;
  if (!spread(s))
    return false;
  for (size_t i = 0; i < r->stages.count; i++) {
    fr_stage *stage = &r->stages.items[i];
    if (!stage->rows[row] && !access_of(s, stage->group, 0).local && !give_row(s, stage))
      return false;
  }
  for (size_t i = 0; i < r->locals.count; i++)
    if (!fr_size_is_known(r->locals.items[i]->strides[row]) &&
        fr_typical_count(&r->locals.items[i]->storage->first->shape) > MOST_REPEATED)
      return false;
  return true;
}

// An access within the row: its axes of rows have size 1 and position 0.
static fr_shape within_row(splitter *s, access at, fr_size *position) {
  fr_shape shape = *at.shape;
  memcpy(position, at.position, shape.rank * sizeof *position);
  for (size_t row = 0; row < s->r->rank; row++) {
    size_t axis = find_axis(s, at.local, at.shape, row);
    if (axis != SIZE_MAX) {
      shape.sizes[axis] = fr_size_of(1);
      position[axis] = fr_size_of(0);
    }
  }
  return shape;
}

static bool measure_locals(splitter *s) {
  for (size_t i = 0; i < s->r->stages.count; i++) {
    access at = access_of(s, s->r->stages.items[i].group, 0);
    if (!at.local)
      continue;
    fr_size position[FR_MAX_RANK];
    fr_shape part = within_row(s, at, position);
    fr_size count = fr_shape_count(&part);
    if (!fr_size_is_constant(count) || count.constant < 1 || count.constant > MOST_ROW_BYTES)
      return false;
    at.local->count = count.constant;
  }
  int64_t bytes = 0;
  for (size_t i = 0; i < s->r->locals.count; i++) {
    const fr_local *local = s->r->locals.items[i];
    bytes += local->count * (int64_t)fr_dtype_size(local->storage->first->shape.dtype);
  }
  return bytes <= MOST_ROW_BYTES;
}

static bool is_row_counter(const fr_recurrence *r, const fr_stage *stage,
                           const fr_variable *counter) {
  for (size_t row = 0; row < r->rank; row++)
    if (stage->rows[row] == counter)
      return true;
  return false;
}

static double trips(const fr_recurrence *r, const fr_stage *stage, const fr_scope *scope,
                    bool only_outer) {
  double count = 1;
  for (size_t i = 0; i < scope->counters.count; i++) {
    const fr_variable *counter = scope->counters.items[i];
    if (!is_row_counter(r, stage, counter) && (!only_outer || counter->is_row))
      count *= fr_typical_size(counter->extent);
  }
  return count;
}

static bool is_small_enough(splitter *s) {
  const fr_recurrence *r = s->r;
  double work = 0, rows = 1;
  for (size_t i = r->first_in_step; i < r->end_of_step; i++) {
    const fr_stage *stage = &r->stages.items[i];
    const fr_group *group = stage->group;
    work += trips(r, stage, &group->scope, false);
    for (size_t n = 0; n < group->reductions.count; n++)
      work += trips(r, stage, &group->scope, true) *
              trips(r, stage, group->reductions.items[n]->loop, false);
  }
  for (size_t row = 0; row < r->rank; row++)
    rows *= fr_typical_size(r->extents[row]);
  return work <= (rows < FEW_ROWS ? MOST_WORK_OF_FEW_ROWS : MOST_WORK) && measure_locals(s);
}

static void confine_to_row(splitter *s, fr_stage *stage) {
  fr_group *group = stage->group;
  for (size_t n = 0; n <= group->elements.count; n++) {
    access at = access_of(s, group, n);
    if (!at.local)
      continue;
    fr_size position[FR_MAX_RANK];
    fr_shape part = within_row(s, at, position);
    *at.offset = fr_offset_in(&part, position);
  }
  size_t kept = 0;
  for (size_t i = 0; i < group->scope.counters.count; i++)
    if (!is_row_counter(s->r, stage, group->scope.counters.items[i]))
      group->scope.counters.items[kept++] = group->scope.counters.items[i];
  group->scope.counters.count = kept;
}

// The stage that loads the largest carry or, without carries, the last.
static fr_stage *choose_seed(fr_recurrence *r) {
  fr_stage *seed = &r->stages.items[r->first_in_step ? 0 : r->stages.count - 1];
  for (size_t i = 1; i < r->first_in_step; i++)
    if (fr_typical_count(&r->stages.items[i].group->destination->shape) >
        fr_typical_count(&seed->group->destination->shape))
      seed = &r->stages.items[i];
  return seed;
}

// Such a matrix is worth packing in each step, which only a kernel for the product does.
static bool rows_share_a_changing_matrix(MlirOperation scan) {
  FR_FOR_EACH_OP(op, fr_body(scan, 0)) {
    if (!fr_op_is(op, "graph.matmul") || !fr_is_defined_inside(fr_operand(op, 1), scan))
      continue;
    fr_shape left = fr_shape_of(fr_operand(op, 0)), right = fr_shape_of(fr_operand(op, 1));
    if (right.rank == 2 && fr_typical_count(&right) > MOST_UNPACKED &&
        fr_typical_size(left.sizes[left.rank - 2]) >= FEW_ROWS)
      return true;
  }
  return false;
}

bool fr_split_into_rows(fr_plan *plan, fr_recurrence *r) {
  if (rows_share_a_changing_matrix(r->control->start->op))
    return false;
  splitter s = {plan, r, .facts = {.arena = plan->arena}};
  learn_checks(&s);
  fr_stage *seed = choose_seed(r);
  const fr_scope *scope = &seed->group->scope;
  for (size_t i = 0; i < scope->counters.count && !(r->rank && is_small_enough(&s)); i++)
    r->rank += try_axis(&s, seed, scope->counters.items[i]);
  if (!is_small_enough(&s))
    return false;
  for (size_t i = 0; i < r->stages.count; i++)
    confine_to_row(&s, &r->stages.items[i]);
  return true;
}
