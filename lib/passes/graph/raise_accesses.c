// A load becomes a view where its indices are the loop's counters, and otherwise a gather. A store
// must write each element of its buffer at that element's own position.
#include "lib/passes/graph/raise.h"

static const fr_raised_number *index_of(fr_raiser *r, MlirOperation op, const fr_access *access,
                                        size_t axis) {
  return fr_raised(r, fr_operand(op, access->first_index + axis));
}

static size_t axis_of(MlirValue counter) { return (size_t)mlirBlockArgumentGetArgNumber(counter); }

static bool is_at_own_position(fr_raiser *r, MlirOperation op, const fr_access *access,
                               const fr_shape *shape) {
  bool is_own = fr_enclosing(op, "kernel.parallel").ptr && shape->rank == r->space.rank &&
                access->index_count == (r->is_flat ? 1 : shape->rank);
  for (size_t d = 0; is_own && d < shape->rank; d++)
    is_own = fr_size_same(shape->sizes[d], r->space.sizes[d]);
  for (size_t d = 0; is_own && d < access->index_count; d++) {
    const fr_raised_number *index = index_of(r, op, access, d);
    is_own = index->counter.ptr && axis_of(index->counter) == d && fr_size_is(index->offset, 0);
  }
  return is_own;
}

fr_attrs fr_unit_slice(fr_raiser *r, const fr_size *starts, size_t rank) {
  int64_t steps[FR_MAX_RANK];
  for (size_t d = 0; d < rank; d++)
    steps[d] = 1;
  fr_attr attrs[] = {{"starts", fr_sizes_attr(r->b.context, starts, rank)},
                     {"steps", fr_ints_attr(r->b.context, steps, rank)}};
  return (fr_attrs){fr_arena_copy(r->arena, attrs, sizeof attrs), FR_COUNT(attrs)};
}

// Null, with nothing failed, unless each index is a different counter, shifted, or a size.
static MlirValue load_as_view(fr_raiser *r, MlirOperation op, const fr_access *access,
                              MlirValue whole) {
  fr_shape part = fr_shape_of(whole), spread = r->space;
  fr_size starts[FR_MAX_RANK];
  int64_t order[FR_MAX_RANK];
  size_t source_of[FR_MAX_RANK] = {0}, placed = 0; // one more than the axis that a counter runs on
  bool may_be_skipped = r->mask.ptr;
  for (size_t d = 0; d < part.rank; d++) {
    const fr_raised_number *index = index_of(r, op, access, d);
    if (!fr_size_is_known(index->offset) ||
        (index->counter.ptr && (r->is_flat || source_of[axis_of(index->counter)])))
      return (MlirValue){0};
    starts[d] = index->offset;
    part.sizes[d] = index->counter.ptr ? r->space.sizes[axis_of(index->counter)] : fr_size_of(1);
    may_be_skipped |= !index->counter.ptr; // the loop may be empty
    if (index->counter.ptr)
      source_of[axis_of(index->counter)] = d + 1;
    else
      order[placed++] = (int64_t)d;
  }
  for (size_t d = 0; d < spread.rank; d++) {
    if (source_of[d])
      order[placed++] = (int64_t)source_of[d] - 1;
    else
      spread.sizes[d] = fr_size_of(1);
  }
  MlirContext context = r->b.context;
  fr_graph_spec spec = {FR_VALUES(whole), fr_unit_slice(r, starts, part.rank), &part,
                        .only_if_proven = may_be_skipped};
  MlirOperation slice = fr_graph_build(&r->b, "slice", spec, NULL);
  if (!slice.ptr)
    return (MlirValue){0};
  MlirValue turned = fr_raise_op(
      r, "transpose",
      (fr_graph_spec){FR_VALUES(fr_result(slice, 0)),
                      .attrs = FR_ATTRS({"permutation", fr_ints_attr(context, order, part.rank)})});
  return fr_raise_view(r, "reshape", turned, &spread);
}

static MlirValue load_as_gather(fr_raiser *r, MlirOperation op, const fr_access *access,
                                MlirValue whole) {
  MlirValue operands[FR_MAX_RANK + 1] = {whole};
  for (size_t d = 0; d < access->index_count; d++)
    operands[1 + d] = fr_raise_view(r, "broadcast", index_of(r, op, access, d)->tensor, &r->space);
  // It would also check the positions that a branch leaves out.
  r->failed |= r->mask.ptr != NULL;
  return fr_raise_op(r, "gather",
                     (fr_graph_spec){{operands, 1 + access->index_count},
                                     .attrs = FR_ATTRS({"axis", fr_int_attr(r->b.context, 0)})});
}

static bool is_plain(const fr_access *access, MlirType type, const fr_raised_buffer *buffer) {
  return buffer && !access->mask.ptr &&
         mlirTypeEqual(type, fr_storage_type(mlirTypeGetContext(type), buffer->shape.dtype));
}

MlirValue fr_raise_load(fr_raiser *r, MlirOperation op, const fr_access *access) {
  const fr_raised_buffer *buffer = fr_map_get(&r->values, access->buffer.ptr);
  r->failed |= !is_plain(access, fr_type(fr_result(op, 0)), buffer) || !buffer->contents.ptr;
  if (r->failed)
    return (MlirValue){0};
  MlirValue whole = buffer->contents;
  if (!fr_same_device(buffer->shape.device, r->device))
    return fr_raise_op(
        r, "transfer",
        (fr_graph_spec){FR_VALUES(whole),
                        .results = &(fr_shape){buffer->shape.dtype, .device = r->device}});
  if (!buffer->shape.rank || is_at_own_position(r, op, access, &buffer->shape))
    return whole;
  r->failed |= !fr_enclosing(op, "kernel.parallel").ptr;
  if (access->index_count != buffer->shape.rank)
    whole = fr_raise_view(r, "reshape", whole,
                          &(fr_shape){.rank = 1, .sizes = {fr_shape_count(&buffer->shape)}});
  MlirValue view = r->failed ? (MlirValue){0} : load_as_view(r, op, access, whole);
  return view.ptr ? view : load_as_gather(r, op, access, whole);
}

void fr_raise_store(fr_raiser *r, MlirOperation op, const fr_access *access) {
  fr_raised_buffer *buffer = fr_map_get(&r->values, access->buffer.ptr);
  if (!is_plain(access, fr_type(access->stored), buffer) ||
      !is_at_own_position(r, op, access, &buffer->shape)) {
    r->failed = true;
    return;
  }
  MlirValue value = fr_raise_cast(r, fr_raised(r, access->stored)->tensor, buffer->shape.dtype);
  // What was never written may hold anything.
  if (r->mask.ptr && buffer->contents.ptr)
    value = fr_raise_op(r, "where",
                        (fr_graph_spec){.operands = FR_VALUES(r->mask, value, buffer->contents)});
  buffer->contents = fr_raise_view(r, "broadcast", value, &r->space);
}
