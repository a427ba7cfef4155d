// Where memory is, and copies between devices.
#include "dialects/kernel/ops.h"

MlirAttribute fr_device_attr(MlirContext context, int64_t device) {
  return device == FR_ON_HOST ? mlirAttributeGetNull() : fr_int_attr(context, device);
}

int64_t fr_device_of_attr(MlirAttribute device) {
  return device.ptr && mlirAttributeIsAInteger(device) ? mlirIntegerAttrGetValueInt(device)
                                                       : FR_ON_HOST;
}

int64_t fr_device_of(MlirOperation op) {
  return fr_device_of_attr(fr_get_attr(op, FR_KERNEL_DEVICE));
}

static bool verify_transfer(MlirOperation op) {
  MlirType to = fr_type(fr_operand(op, FR_TRANSFER_TO));
  MlirType from = fr_type(fr_operand(op, FR_TRANSFER_FROM));
  if (!fr_is_buffer(to) || !fr_is_buffer(from) ||
      fr_layout_of(to).dtype != fr_layout_of(from).dtype)
    return fr_op_error(op, "needs two buffers of one dtype, not %s and %s", fr_type_text(to),
                       fr_type_text(from));
  return fr_verify_index_operands(op, FR_TRANSFER_TO + 1, 1) &&
         fr_verify_index_operands(op, FR_TRANSFER_FROM + 1, 2) && fr_verify_on_host(op);
}

static const fr_op_def ops[] = {
    {.name = "transfer",
     .summary = "Copies consecutive elements between two buffers, on any devices.",
     .operands = "to, to_offset, from, from_offset, count",
     .attributes = "to_device?: int, from_device?: int",
     .verify = verify_transfer},
};

const fr_op_table fr_kernel_device_ops = FR_OP_TABLE(ops);

MlirOperation fr_kernel_transfer(fr_builder *b, MlirValue to, MlirValue to_offset, MlirValue from,
                                 MlirValue from_offset, MlirValue count) {
  return fr_create(b, "kernel.transfer",
                   (fr_op_spec){.operands = FR_VALUES(to, to_offset, from, from_offset, count)});
}
