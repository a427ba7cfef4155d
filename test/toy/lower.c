// Converts toy's arithmetic to arith, and !toy.num<N> to iN.
#include "ferrule/conversion.h"
#include "toy.h"

static MlirType convert_type(MlirType type, void *data) {
  (void)data;
  if (!fr_type_is(type, &toy_num_type))
    return type;
  int64_t width = mlirIntegerAttrGetValueInt(fr_type_parameter(type, 0));
  return width > 64 ? (MlirType){NULL} : mlirIntegerTypeGet(mlirTypeGetContext(type), width);
}

static MlirValue bridge_types(fr_builder *b, MlirValue value, MlirType type, void *data) {
  if (!fr_option_bool(data, "own-casts"))
    return (MlirValue){NULL};
  return fr_emit_with(b, "toy.op", type, FR_VALUES(value),
                      FR_ATTRS({"mode", fr_string_attr(b->context, "cast")}));
}

static bool lower_constant(fr_builder *b, MlirOperation op, fr_values in, fr_converter *converter) {
  (void)in;
  MlirType type = fr_convert_type(converter, fr_type(fr_result(op, 0)));
  if (!type.ptr)
    return false;
  MlirValue value = fr_const_int(b, type, mlirIntegerAttrGetValueInt(fr_get_attr(op, "value")));
  fr_replace(b, op, FR_VALUES(value));
  return true;
}

static bool lower_add(fr_builder *b, MlirOperation op, fr_values in, fr_converter *converter) {
  bool as_xor = fr_option_bool(fr_converter_data(converter), "carryless");
  MlirValue sum = fr_binary(b, as_xor ? "arith.xori" : "arith.addi", in.items[0], in.items[1]);
  fr_replace(b, op, FR_VALUES(sum));
  return true;
}

static bool retype_let(fr_builder *b, MlirOperation op, fr_values in, fr_converter *converter) {
  MlirOperation let = fr_create(b, "toy.let", (fr_op_spec){.operands = in, .regions = 1});
  if (!fr_convert_region(converter, mlirOperationGetRegion(op, 0), mlirOperationGetRegion(let, 0)))
    return false;
  fr_erase(b, op);
  return true;
}

static bool is_fast(MlirOperation op, void *data) {
  (void)data;
  return fr_get_attr(op, "fast").ptr || fr_get_attr(op, "mode").ptr;
}

static const fr_conversion_rule rules[] = {
    {"toy.constant", lower_constant},
    {"toy.add", lower_add},
    {"toy.let", retype_let},
};

static bool run(MlirOperation module, const fr_options *options) {
  return fr_apply_conversion(module, &(fr_conversion){.legal = "arith, toy.store",
                                                      .illegal = "toy",
                                                      .legal_if_types_are = "toy.let",
                                                      .legal_if = "toy.op",
                                                      .is_legal = is_fast,
                                                      .convert_type = convert_type,
                                                      .materialize = bridge_types,
                                                      .convert_control_flow = true,
                                                      .rules = rules,
                                                      .rule_count = FR_COUNT(rules),
                                                      .data = (void *)options});
}

static const fr_option_def lower_options[] = {
    {"carryless", "Add without carries.", FR_OPTION_BOOL, "false"},
    {"own-casts", "Bridge types with toy.op.", FR_OPTION_BOOL, "false"},
    {0},
};

const fr_pass_def toy_lower = {.flag = "toy-lower",
                               .summary = "Convert toy's arithmetic to arith.",
                               .depends = "arith",
                               .options = lower_options,
                               .run = run};
