// RUN: ferrule-opt %s --verify-diagnostics --graph-simplify --graph-fuse=explain-copies=true \
// RUN:   | FileCheck %s
// RUN: ferrule-opt %s --graph-simplify --graph-fuse 2>&1 | not grep remark:

!all = tensor<64xf32>
!part = tensor<4xf32>

// CHECK-LABEL: func.func @in_place(
// CHECK-SAME: %[[X:[^:]+]]: !kernel.buffer<64xf32> {kernel.mutable}
// CHECK-NOT: kernel.alloc
// CHECK: kernel.launch @{{.+}}(%[[X]],
// CHECK-NEXT: return
func.func @in_place(%x: !all, %new: !part) -> (!all {graph.alias = 0}) {
  %0 = graph.update_slice %x, %new starts = [8], steps = [1] : !all, !part -> !all
  return %0 : !all
}

// CHECK-LABEL: func.func @elementwise_in_place(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: kernel.launch @{{.+}}(%[[X]])
// CHECK-NEXT: return
func.func @elementwise_in_place(%x: !all) -> (!all {graph.alias = 0}) {
  %0 = graph.exp %x : !all -> !all
  return %0 : !all
}

// CHECK-LABEL: func.func @reversal_needs_a_temporary(
// CHECK: kernel.alloc
// CHECK-COUNT-2: kernel.launch
func.func @reversal_needs_a_temporary(%x: !all) -> (!all {graph.alias = 0}) {
  %0 = graph.slice %x starts = [63], steps = [-1] : !all -> !all
  %1 = graph.add %x, %0 : !all, !all -> !all
  return %1 : !all
}

// CHECK-LABEL: func.func @temporary_is_updated_in_place(
// CHECK: %[[Y:.+]] = kernel.alloc
// CHECK-NEXT: kernel.launch @{{.+}}(%[[Y]],
// CHECK-NEXT: kernel.launch @{{.+}}(%[[Y]],
// CHECK-NEXT: return %[[Y]]
func.func @temporary_is_updated_in_place(%x: !all, %new: !part, %i: tensor<4xi64>) -> !all {
  %0 = graph.exp %x : !all -> !all
  %1 = graph.scatter %0, %new, %i axis = 0, mode = add : !all, !part, tensor<4xi64> -> !all
  return %1 : !all
}

// CHECK-LABEL: func.func @read_only_argument(
// CHECK-NOT: kernel.mutable
// CHECK: kernel.alloc
func.func @read_only_argument(%x: !all, %new: !part) -> !all {
  // expected-remark @+1 {{graph.update_slice copies its tensor: it is not mutable}}
  %0 = graph.update_slice %x, %new starts = [8], steps = [1] : !all, !part -> !all
  return %0 : !all
}

// CHECK-LABEL: func.func @old_value_is_needed(
func.func @old_value_is_needed(%x: !all, %new: !part) -> (!all, !all) {
  %0 = graph.exp %x : !all -> !all
  // expected-remark @+1 {{graph.update_slice copies its tensor: the old value is used afterwards}}
  %1 = graph.update_slice %0, %new starts = [8], steps = [1] : !all, !part -> !all
  return %0, %1 : !all, !all
}

// The small part that moves is copied, not the whole.
// CHECK-LABEL: func.func @overlapping_update(
// CHECK: kernel.alloc : !kernel.buffer<4xf32>
// CHECK-NOT: kernel.alloc
// CHECK: return
func.func @overlapping_update(%x: !all) -> (!all {graph.alias = 0}) {
  %0 = graph.slice %x starts = [7], steps = [1] : !all -> !part
  %1 = graph.update_slice %x, %0 starts = [8], steps = [1] : !all, !part -> !all
  return %1 : !all
}

// CHECK-LABEL: func.func @update_from_itself(
func.func @update_from_itself(%x: tensor<4xi64>, %i: tensor<4xi64>)
    -> (tensor<4xi64> {graph.alias = 0}) {
  // expected-remark @+1 {{graph.scatter copies its tensor: the update reads other parts of it}}
  %0 = graph.scatter %x, %x, %i axis = 0, mode = set
      : tensor<4xi64>, tensor<4xi64>, tensor<4xi64> -> tensor<4xi64>
  return %0 : tensor<4xi64>
}
