// Upstream's conversion of a gpu.func drops llvm.byval, so tensor maps are marked after it.
#include "lib/targets/llvm/to_llvm.h"
#include "lib/targets/nvptx/nvptx.h"

#include <mlir-c/Dialect/LLVM.h>

enum { MAP_ALIGNMENT = 64 };

static void mark(fr_arena *arena, MlirOperation function, size_t maps) {
  MlirContext context = mlirOperationGetContext(function);
  MlirType bytes = mlirLLVMArrayTypeGet(mlirIntegerTypeGet(context, 8), FR_ABI_TENSOR_MAP_BYTES);
  MlirAttribute by_value =
      fr_dictionary_attr(context, FR_ATTRS({"llvm.byval", mlirTypeAttrGet(bytes)},
                                           {"llvm.align", fr_int_attr(context, MAP_ALIGNMENT)},
                                           {"nvvm.grid_constant", mlirUnitAttrGet(context)}));
  size_t count = fr_argument_count(fr_body(function, 0));
  MlirAttribute *attrs = FR_NEW(arena, MlirAttribute, count);
  for (size_t i = 0; i < count; i++)
    attrs[i] = i < maps ? by_value : fr_dictionary_attr(context, FR_NO_ATTRS);
  fr_set_attr(function, "arg_attrs", mlirArrayAttrGet(context, (intptr_t)count, attrs));
}

void fr_nvptx_pass_tensor_maps(fr_arena *arena, MlirOperation module) {
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (fr_get_attr(op, FR_ATTR_TENSOR_MAPS).ptr)
      mark(arena, op, (size_t)fr_get_int(op, FR_ATTR_TENSOR_MAPS));
  }
}
