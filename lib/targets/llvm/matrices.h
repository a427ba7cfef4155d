// What the conversions of the tensor cores' ops share.
#ifndef FERRULE_TARGETS_LLVM_MATRICES_H
#define FERRULE_TARGETS_LLVM_MATRICES_H

#include "lib/targets/llvm/to_llvm.h"

MlirValue fr_in_space(fr_builder *b, MlirValue pointer, unsigned space);
void fr_unpack_lanes(fr_builder *b, MlirValue vector, MlirValue *lanes);
MlirType fr_struct_of(MlirType field, size_t count);
// A vector of up to four of a struct's fields, from `first` on.
MlirValue fr_pack_fields(fr_builder *b, MlirValue fields, int64_t first, MlirType vector);

#endif
