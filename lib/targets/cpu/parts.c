// Small builders that the CPU's schedules share.
#include "lib/targets/cpu/schedule.h"

MlirValue fr_part_of(fr_builder *b, MlirValue whole, int64_t most, MlirValue index,
                     MlirValue *first) {
  int64_t count = 0;
  bool is_static = fr_match_int(whole, &count);
  *first = is_static && count <= most ? fr_const_index(b, 0) : fr_index_scale(b, index, most);
  MlirValue full = fr_const_index(b, most);
  if (is_static && count > 0 && count % most == 0)
    return full;
  MlirValue length = fr_index_min(b, fr_index_sub(b, whole, *first), full);
  // It is never negative, but a range analysis cannot see that.
  return fr_index_max(b, length, fr_const_index(b, 0));
}

MlirValue fr_scratch(fr_builder *b, fr_dtype dtype, int64_t count) {
  return fr_emit(b, "kernel.scratch", fr_flat_buffer_type(b->context, dtype, count), FR_NO_VALUES);
}

void fr_prefetch(fr_builder *b, MlirValue buffer, MlirValue offset, bool is_distant) {
  MlirAttribute distant = is_distant ? mlirUnitAttrGet(b->context) : mlirAttributeGetNull();
  fr_create(
      b, "kernel.prefetch",
      (fr_op_spec){.operands = FR_VALUES(buffer, offset), .attrs = FR_ATTRS({"distant", distant})});
}
