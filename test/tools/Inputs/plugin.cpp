#include <ferrule/plugin.h>

namespace {

MlirValue lowerTotal(fr_builder *b, fr_values in, MlirAttribute) {
  const int64_t axis = 0;
  MlirValue sizes = fr_graph_emit(b, "abs", in, FR_NO_ATTRS);
  return fr_graph_emit(b, "sum", FR_VALUES(sizes),
                       FR_ATTRS({"axes", mlirDenseI64ArrayGet(b->context, 1, &axis)}));
}

fr_status load() {
  static fr_graph_op_def total{};
  total.name = "total";
  total.operands = "x";
  total.lower = lowerTotal;
  return fr_register_graph_op(&total);
}

} // namespace

FR_PLUGIN(load);
