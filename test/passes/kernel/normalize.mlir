// RUN: ferrule-opt %s --kernel-normalize | FileCheck %s --implicit-check-not=call --implicit-check-not=@helper
// RUN: ferrule-opt %s --kernel-normalize -o %t && ferrule-opt %t --kernel-normalize | diff %t -

!matrix = !kernel.buffer<?x?xf32>

// CHECK-LABEL: @one_offset(
// CHECK-SAME: %[[X:[^:]+]]: {{[^,]+}}, %[[I:[^:]+]]: index, %[[J:[^:]+]]: i32, %[[M:[^:]+]]: i1
// CHECK-DAG: %[[COLUMN:.+]] = kernel.rebind %[[J]] : i32 -> index
// CHECK-DAG: %[[COLUMNS:.+]] = kernel.dim %[[X]] axis = 1
// CHECK-DAG: %[[ROW:.+]] = arith.muli %[[I]], %[[COLUMNS]]
// CHECK-DAG: %[[AT:.+]] = arith.addi %[[ROW]], %[[COLUMN]]
// CHECK: kernel.store %{{.+}}, %[[X]][%[[AT]]] if %[[M]]
kernel.func @one_offset(%x: !matrix, %i: index, %j: i32, %m: i1, %v: f32) {
  kernel.store %v, %x[%i, %j : i32] if %m : f32, !matrix
}

// CHECK-LABEL: @rank_0(
// CHECK: kernel.store %{{.+}}, %{{.+}}[%c0]
kernel.func @rank_0(%x: !kernel.buffer<f32>, %v: f32) {
  kernel.store %v, %x[] : f32, !kernel.buffer<f32>
}

// CHECK-LABEL: @lists_are_taken_apart(
// CHECK-SAME: %[[I:[^:]+]]: index, %[[J:[^:]+]]: index
// CHECK-NOT: kernel.pack
// CHECK: %[[ROW:.+]] = arith.muli %[[I]], %c4
// CHECK-NEXT: arith.addi %[[ROW]], %[[J]]
kernel.func @lists_are_taken_apart(%i: index, %j: index, %x: !kernel.buffer<3x4xf32>, %v: f32) {
  %at = kernel.pack %i, %j : index, index -> !kernel.indices<2xindex>
  kernel.store %v, %x[%at : !kernel.indices<2xindex>] : f32, !kernel.buffer<3x4xf32>
}

func.func private @helper_inner(%i: index) -> index {
  %0 = arith.muli %i, %i : index
  return %0 : index
}

func.func private @helper_outer(%i: index) -> index {
  %0 = func.call @helper_inner(%i) : (index) -> index
  return %0 : index
}

// CHECK-LABEL: @inlining_keeps_widths(
// CHECK-SAME: %[[I:[^:]+]]: i32
// CHECK: %[[WIDE:.+]] = kernel.rebind %[[I]] : i32 -> index
// CHECK-NEXT: %[[SQUARE:.+]] = arith.muli %[[WIDE]], %[[WIDE]] : index
// CHECK-NEXT: %[[NARROW:.+]] = kernel.rebind %[[SQUARE]] : index -> i32
// CHECK: kernel.store %[[NARROW]]
kernel.func @inlining_keeps_widths(%i: i32, %y: !kernel.buffer<i32>) {
  %0 = kernel.call @helper_outer(%i) : i32 -> i32
  kernel.store %0, %y[] : i32, !kernel.buffer<i32>
}

// CHECK-LABEL: @conversions_are_rebinds(
// CHECK-SAME: %[[X:[^:]+]]: {{[^,]+}}, %[[I:[^:]+]]: i32
// CHECK-NEXT: kernel.rebind %[[I]] : i32 -> index
// CHECK-NEXT: %[[WIDE:.+]] = arith.extui %[[I]] : i32 to i64
// CHECK-NEXT: kernel.rebind %[[WIDE]] : i64 -> index
// CHECK-NEXT: %[[ROWS:.+]] = kernel.dim %[[X]] axis = 0 : {{.+}} -> index
// CHECK-NEXT: kernel.rebind %[[ROWS]] : index -> i16
func.func @conversions_are_rebinds(%x: !matrix, %i: i32) -> (index, index, i16) {
  %0 = arith.index_cast %i : i32 to index
  %1 = arith.index_castui %i : i32 to index
  %2 = kernel.dim %x axis = 0 : !matrix -> i16
  return %0, %1, %2 : index, index, i16
}
