// A stable merge sort of each row, in kernels whose positions are independent of each other.
//
// The first kernel orders short runs by counting. Each later launch merges pairs of runs, in
// chunks: a binary search finds where a chunk starts in both runs. A run is cut to the number of
// elements that the result keeps, so the k greatest of n take about n log k steps.
#include "lib/passes/fusion/emit.h"

enum { RUN_BITS = 5, RUN = 1 << RUN_BITS, SIZE_BITS = 56 };

// Values of the host function. The two work buffers have two halves, which take turns.
typedef struct sorter {
  fr_host *host;
  fr_dtype dtype;
  bool descending;
  MlirValue keys, positions;
  MlirValue rows, length, kept;
} sorter;

static MlirValue both(fr_builder *b, MlirValue x, MlirValue y) {
  return fr_binary(b, "arith.andi", x, y);
}

static MlirValue is_false(fr_builder *b, MlirValue x) {
  return fr_binary(b, "arith.xori", x, fr_const_int(b, fr_type(x), 1));
}

// NaN is greater than every number.
static MlirValue precedes(fr_builder *b, const sorter *s, MlirValue x, MlirValue y) {
  MlirValue low = s->descending ? y : x, high = s->descending ? x : y;
  if (!fr_dtype_is(s->dtype, FR_KIND_FLOAT))
    return fr_cmpi(b, fr_dtype_is(s->dtype, FR_KIND_SIGNED) ? FR_SLT : FR_ULT, low, high);
  MlirValue is_number = fr_cmpf(b, FR_ORDERED, low, low);
  return both(b, is_number, is_false(b, fr_cmpf(b, FR_FGE, low, high)));
}

static fr_builder open_parallel(fr_kernel_writer *w, fr_values on_host) {
  MlirValue extents[3];
  for (size_t i = 0; i < on_host.count; i++)
    extents[i] = fr_kernel_parameter(w, on_host.items[i]);
  return fr_kernel_loop(&w->top, "kernel.parallel", on_host.count,
                        (fr_op_spec){.operands = {extents, on_host.count}});
}

static void order_runs(const sorter *s, MlirValue source) {
  fr_builder *host = &s->host->body;
  MlirValue run = fr_index_min(host, s->length, fr_const_index(host, RUN));
  MlirValue runs = fr_index_ceildiv(host, s->length, RUN);
  fr_kernel_writer w = fr_begin_kernel(s->host, "sort_runs", s->keys);
  fr_builder b = open_parallel(&w, FR_VALUES(s->rows, runs, run));
  MlirValue length = fr_kernel_parameter(&w, s->length), x = fr_kernel_parameter(&w, source);
  MlirValue row = fr_index_mul(&b, fr_argument(b.block, 0), length);
  MlirValue first = fr_index_scale(&b, fr_argument(b.block, 1), RUN);
  MlirValue own = fr_index_add(&b, first, fr_argument(b.block, 2));
  MlirValue exists = fr_cmpi(&b, FR_SLT, own, length);
  MlirValue key = fr_emit_load(&b, x, fr_index_add(&b, row, own), exists);

  MlirType i32 = mlirIntegerTypeGet(b.context, 32), i64 = mlirIntegerTypeGet(b.context, 64);
  fr_builder each =
      fr_kernel_loop(&b, "kernel.reduce", 1,
                     (fr_op_spec){.operands = FR_VALUES(fr_kernel_parameter(&w, run)),
                                  .results = FR_TYPES(i32),
                                  .attrs = FR_ATTRS({"kind", fr_string_attr(b.context, "add")})});
  MlirValue at = fr_index_add(&each, first, fr_argument(each.block, 0));
  MlirValue is_inside = fr_cmpi(&each, FR_SLT, at, length);
  MlirValue other = fr_emit_load(&each, x, fr_index_add(&each, row, at), is_inside);
  MlirValue stays_before = is_false(&each, precedes(&each, s, key, other));
  MlirValue moves_before = precedes(&each, s, other, key);
  MlirValue was_before = fr_cmpi(&each, FR_SLT, at, own);
  MlirValue counts =
      both(&each, is_inside, fr_select(&each, was_before, stays_before, moves_before));
  MlirValue count = fr_emit(&each, "arith.extui", i32, FR_VALUES(counts));
  fr_create(&each, "kernel.yield", (fr_op_spec){.operands = FR_VALUES(count)});

  // The clamps matter only if the caller changes its input meanwhile.
  MlirValue rank = fr_to_index(&b, fr_result(mlirBlockGetParentOperation(each.block), 0));
  MlirValue place = fr_index_add(&b, first, fr_index_max(&b, rank, fr_const_index(&b, 0)));
  MlirValue last = fr_index_sub(&b, length, fr_const_index(&b, 1));
  place = fr_index_add(&b, row, fr_index_min(&b, place, last));
  MlirValue keys = fr_kernel_parameter(&w, s->keys);
  fr_kernel_store(&b, key, keys, place, exists);
  fr_kernel_store(&b, fr_rebind(&b, own, i64), fr_kernel_parameter(&w, s->positions), place,
                  exists);
  fr_launch_kernel(&w);
}

// Two neighbouring runs, inside the merging kernel.
typedef struct run_pair {
  const sorter *sorter;
  MlirValue keys;
  MlirValue starts[2], lengths[2];
} run_pair;

// A range analysis cannot follow what a loop carries.
static MlirValue bounded(fr_builder *b, MlirValue index, MlirValue most) {
  MlirValue capped = fr_index_min(b, index, most);
  return fr_index_max(b, capped, fr_const_index(b, 0));
}

// Whether element `j` of the second run goes before element `i` of the first.
static MlirValue second_wins(fr_builder *b, const run_pair *p, MlirValue i, MlirValue j,
                             MlirValue both_exist) {
  MlirValue x = fr_emit_load(b, p->keys, fr_index_add(b, p->starts[0], i), both_exist);
  MlirValue y = fr_emit_load(b, p->keys, fr_index_add(b, p->starts[1], j), both_exist);
  return precedes(b, p->sorter, y, x);
}

// How many of the first `done` merged elements come from the first run.
static MlirValue find_split(fr_builder *b, const run_pair *p, MlirValue done, MlirValue steps) {
  MlirValue zero = fr_const_index(b, 0), one = fr_const_index(b, 1);
  MlirValue least = fr_index_max(b, fr_index_sub(b, done, p->lengths[1]), zero);
  MlirValue most = fr_index_min(b, done, p->lengths[0]);
  fr_loop search = fr_for(b, zero, steps, one, FR_VALUES(least, most));
  b = &search.body;
  MlirValue low = bounded(b, fr_loop_carried(&search, 0), most);
  MlirValue high = bounded(b, fr_loop_carried(&search, 1), most);
  MlirValue sum = fr_index_add(b, low, high);
  MlirValue middle = fr_index_div(b, sum, fr_const_index(b, 2));
  MlirValue above = fr_index_add(b, middle, one), is_open = fr_cmpi(b, FR_SLT, low, high);
  MlirValue is_below = second_wins(b, p, middle, fr_index_sub(b, done, above), is_open);
  low = fr_select(b, both(b, is_open, is_false(b, is_below)), above, low);
  high = fr_select(b, is_below, middle, high);
  fr_yield(b, FR_VALUES(low, high));
  return fr_result(search.op, 0);
}

static void merge_chunk(fr_builder *b, const run_pair *p, MlirValue positions, MlirValue to,
                        MlirValue begin, MlirValue end, MlirValue split) {
  MlirValue one = fr_const_index(b, 1), always = {0};
  fr_loop merge = fr_for(b, begin, end, one, FR_VALUES(split));
  b = &merge.body;
  MlirValue i = bounded(b, fr_loop_carried(&merge, 0), p->lengths[0]);
  MlirValue j = fr_index_sub(b, merge.index, i);
  MlirValue has_first = fr_cmpi(b, FR_SLT, i, p->lengths[0]);
  MlirValue has_second = fr_cmpi(b, FR_SLT, j, p->lengths[1]);
  MlirValue has_both = both(b, has_first, has_second);
  MlirValue takes_second = fr_select(b, has_both, second_wins(b, p, i, j, has_both), has_second);
  MlirValue in_first = fr_index_add(b, p->starts[0], i);
  MlirValue from = fr_select(b, takes_second, fr_index_add(b, p->starts[1], j), in_first);
  to = fr_index_add(b, to, merge.index);
  fr_emit_store(b, fr_emit_load(b, p->keys, from, always), p->keys, to);
  fr_emit_store(b, fr_emit_load(b, positions, from, always), positions, to);
  MlirValue next = fr_select(b, takes_second, i, fr_index_add(b, i, one));
  fr_yield(b, FR_VALUES(next));
}

// Merges runs of `width` from the half at `from` into that at `to`. `steps` halvings cover a run.
static void merge_runs(const sorter *s, MlirValue width, MlirValue steps, MlirValue from,
                       MlirValue to) {
  fr_builder *host = &s->host->body;
  MlirValue doubled = fr_index_scale(host, width, 2);
  MlirValue last = fr_index_sub(host, s->length, fr_const_index(host, 1));
  MlirValue pairs = fr_index_div(host, fr_index_add(host, last, doubled), doubled);
  MlirValue chunks = fr_index_ceildiv(host, fr_index_min(host, doubled, s->kept), RUN);
  fr_kernel_writer w = fr_begin_kernel(s->host, "merge_runs", s->keys);
  fr_builder b = open_parallel(&w, FR_VALUES(s->rows, pairs, chunks));
  MlirValue length = fr_kernel_parameter(&w, s->length), kept = fr_kernel_parameter(&w, s->kept);
  width = fr_kernel_parameter(&w, width);

  MlirValue start = fr_index_mul(&b, fr_argument(b.block, 1), fr_kernel_parameter(&w, doubled));
  MlirValue left = fr_index_sub(&b, length, start), longest = fr_index_min(&b, width, kept);
  start = fr_index_add(&b, fr_index_mul(&b, fr_argument(b.block, 0), length), start);
  run_pair p = {s, .keys = fr_kernel_parameter(&w, s->keys)};
  p.starts[0] = fr_index_add(&b, fr_kernel_parameter(&w, from), start);
  p.starts[1] = fr_index_add(&b, p.starts[0], width);
  p.lengths[0] = bounded(&b, left, longest);
  p.lengths[1] = bounded(&b, fr_index_sub(&b, left, width), longest);

  MlirValue total = fr_index_min(&b, fr_index_add(&b, p.lengths[0], p.lengths[1]), kept);
  MlirValue begin = fr_index_min(&b, fr_index_scale(&b, fr_argument(b.block, 2), RUN), total);
  MlirValue end = fr_index_min(&b, fr_index_add(&b, begin, fr_const_index(&b, RUN)), total);
  MlirValue split = find_split(&b, &p, begin, fr_kernel_parameter(&w, steps));
  to = fr_index_add(&b, fr_kernel_parameter(&w, to), start);
  merge_chunk(&b, &p, fr_kernel_parameter(&w, s->positions), to, begin, end, split);
  fr_launch_kernel(&w);
}

// Gives the start of the half that holds the sorted rows.
static MlirValue merge_all(const sorter *s, MlirValue half) {
  fr_builder *b = &s->host->body, outer = *b;
  MlirValue zero = fr_const_index(b, 0), run = fr_const_index(b, RUN), one = fr_const_index(b, 1);
  MlirValue first = fr_const_index(b, RUN_BITS + 1);
  fr_loop passes = fr_for(b, first, fr_const_index(b, SIZE_BITS + 1), one, FR_VALUES(run, zero));
  *b = passes.body;
  MlirValue width = fr_index_max(b, fr_index_min(b, fr_loop_carried(&passes, 0), s->length), run);
  MlirValue from = bounded(b, fr_loop_carried(&passes, 1), half), to = fr_index_sub(b, half, from);
  MlirValue is_needed = fr_cmpi(b, FR_SLT, width, s->length);
  *b = fr_if(b, is_needed).then;
  merge_runs(s, width, passes.index, from, to);
  fr_yield(b, FR_NO_VALUES);
  *b = passes.body;
  MlirValue doubled = fr_index_scale(b, width, 2), latest = fr_select(b, is_needed, to, from);
  fr_yield(b, FR_VALUES(doubled, latest));
  *b = outer;
  return bounded(b, fr_result(passes.op, 1), half);
}

static void copy_kept(const sorter *s, MlirValue from, MlirValue destination) {
  fr_kernel_writer w = fr_begin_kernel(s->host, "sorted", destination);
  fr_builder b = open_parallel(&w, FR_VALUES(s->rows, s->kept));
  MlirValue row = fr_argument(b.block, 0), i = fr_argument(b.block, 1);
  MlirValue to = fr_index_add(&b, fr_index_mul(&b, row, fr_kernel_parameter(&w, s->kept)), i);
  MlirValue at = fr_index_add(&b, fr_index_mul(&b, row, fr_kernel_parameter(&w, s->length)), i);
  at = fr_index_add(&b, at, fr_kernel_parameter(&w, from));
  MlirValue position = fr_emit_load(&b, fr_kernel_parameter(&w, s->positions), at, (MlirValue){0});
  fr_emit_store(&b, position, fr_kernel_parameter(&w, destination), to);
  fr_launch_kernel(&w);
}

void fr_emit_sort(fr_host *host, const fr_tensor_plan *sort, MlirValue destination) {
  fr_tensor_plan *x = sort->operands.items[0];
  size_t last = x->shape.rank - 1;
  fr_size count = fr_size_product(x->shape.sizes, x->shape.rank);
  bool is_one_run = fr_size_proven_le(x->shape.sizes[last], fr_size_of(RUN));
  sorter s = {host, x->shape.dtype, .descending = fr_get_attr(sort->op, "descending").ptr != NULL};
  s.rows = fr_host_size(host, fr_size_product(x->shape.sizes, last));
  s.length = fr_host_size(host, x->shape.sizes[last]);
  s.kept = fr_host_size(host, sort->shape.sizes[last]);

  // Half floats are compared as float32, and kept so.
  fr_shape work = {fr_dtype_of_type(fr_compute_type(host->plan->context, s.dtype)), x->shape.device,
                   2, .sizes = {fr_size_of(is_one_run ? 1 : 2), count}};
  s.keys = fr_allocate_flat(host, &work);
  work.dtype = FR_INT64;
  s.positions = fr_allocate_flat(host, &work);
  order_runs(&s, fr_stored_as(x)->round.storage->flat);
  MlirValue from =
      is_one_run ? fr_const_index(&host->body, 0) : merge_all(&s, fr_host_size(host, count));
  copy_kept(&s, from, destination);
}
