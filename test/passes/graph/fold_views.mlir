// RUN: ferrule-opt %s --graph-simplify -o %t && FileCheck %s < %t
// RUN: ferrule-opt %t --graph-simplify | diff %t -
// Upstream's passes find the same rules.
// RUN: ferrule-opt %s --graph-bind-sizes --canonicalize --cse | FileCheck %s

!n = tensor<?xf32, #graph.sizes<n>>
!m = tensor<?xf32, #graph.sizes<m>>
!x = tensor<2x3xf32>

// CHECK-LABEL: @views_that_change_nothing(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: return %[[X]]
func.func @views_that_change_nothing(%x: !x, %s: tensor<f32>, %none: tensor<0x3xf32>) -> !x {
  %0 = graph.reshape %x : !x -> !x
  %1 = graph.broadcast %0 : !x -> !x
  %2 = graph.transpose %1 permutation = [0, 1] : !x -> !x
  %3 = graph.slice %2 starts = [0, 0], steps = [1, 1] : !x -> !x
  %4 = graph.concat %none, %3 axis = 0 : tensor<0x3xf32>, !x -> !x
  %5 = graph.pad %4, %s low = [0, 0], high = [0, 0] : !x, tensor<f32> -> !x
  %6 = graph.update_slice %5, %none starts = [9, 0], steps = [1, 1] : !x, tensor<0x3xf32> -> !x
  %7 = graph.sum %6 axes = [] : !x -> !x
  return %7 : !x
}

// CHECK-LABEL: @same_type_but_other_order(
// CHECK-NEXT: graph.transpose
// CHECK-NEXT: graph.slice
// CHECK-NEXT: graph.update_slice
func.func @same_type_but_other_order(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = graph.transpose %x permutation = [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %1 = graph.slice %0 starts = [0, 1], steps = [1, -1] : tensor<2x2xf32> -> tensor<2x2xf32>
  %2 = graph.update_slice %x, %1 starts = [1, 0], steps = [-1, 1]
      : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// CHECK-LABEL: @chains(
// CHECK-SAME: %[[X:[^:]+]]: tensor<2x3x4xf32>, %[[V:[^:]+]]:
// CHECK-NEXT: graph.reshape %[[X]] : {{.+}} -> tensor<6x4xf32>
// CHECK-NEXT: graph.transpose %[[X]] permutation = [0, 2, 1]
// CHECK-NEXT: graph.broadcast %[[V]] : {{.+}} -> tensor<5x2x20xf32>
// CHECK-NEXT: graph.slice %[[V]] starts = [15], steps = [-6] : {{.+}} -> tensor<2xf32>
// CHECK-NEXT: return
func.func @chains(%x: tensor<2x3x4xf32>, %v: tensor<20xf32>)
    -> (tensor<6x4xf32>, tensor<2x4x3xf32>, tensor<5x2x20xf32>, tensor<2xf32>) {
  %0 = graph.reshape %x : tensor<2x3x4xf32> -> tensor<24xf32>
  %1 = graph.reshape %0 : tensor<24xf32> -> tensor<6x4xf32>
  %2 = graph.transpose %x permutation = [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
  %3 = graph.transpose %2 permutation = [2, 1, 0] : tensor<3x4x2xf32> -> tensor<2x4x3xf32>
  %4 = graph.broadcast %v : tensor<20xf32> -> tensor<2x20xf32>
  %5 = graph.broadcast %4 : tensor<2x20xf32> -> tensor<5x2x20xf32>
  %6 = graph.slice %v starts = [19], steps = [-2] : tensor<20xf32> -> tensor<8xf32>
  %7 = graph.slice %6 starts = [2], steps = [3] : tensor<8xf32> -> tensor<2xf32>
  return %1, %3, %5, %7 : tensor<6x4xf32>, tensor<2x4x3xf32>, tensor<5x2x20xf32>, tensor<2xf32>
}

// CHECK-LABEL: @the_check_outlives_its_op(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: graph.check n eq m
// CHECK-NEXT: return %[[X]]
func.func @the_check_outlives_its_op(%x: !n, %y: !m) -> !n {
  %0 = graph.reshape %x : !n -> !m
  %1 = graph.reshape %0 : !m -> !n
  return %1 : !n
}

// CHECK-LABEL: @view_of_a_filled_tensor(
// CHECK-NEXT: graph.broadcast %{{.+}} : tensor<f32> -> tensor<6xf32>
// CHECK-NEXT: return
func.func @view_of_a_filled_tensor(%s: tensor<f32>) -> tensor<6xf32> {
  %0 = graph.broadcast %s : tensor<f32> -> !x
  %1 = graph.transpose %0 permutation = [1, 0] : !x -> tensor<3x2xf32>
  %2 = graph.reshape %1 : tensor<3x2xf32> -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// CHECK-LABEL: @updates(
// CHECK-SAME: %[[X:[^:]+]]: tensor<2x3xf32>, %[[Y:[^:]+]]: tensor<2x3xf32>, %[[ROW:[^:]+]]:
// CHECK-NEXT: return %[[Y]], %[[ROW]], %[[X]]
func.func @updates(%x: !x, %y: !x, %row: tensor<1x3xf32>) -> (!x, tensor<1x3xf32>, !x) {
  %whole = graph.update_slice %x, %y starts = [0, 0], steps = [1, 1] : !x, !x -> !x
  %set = graph.update_slice %x, %row starts = [1, 0], steps = [1, 1] : !x, tensor<1x3xf32> -> !x
  %read_back = graph.slice %set starts = [1, 0], steps = [1, 1] : !x -> tensor<1x3xf32>
  %old = graph.slice %x starts = [1, 0], steps = [1, 1] : !x -> tensor<1x3xf32>
  %unchanged = graph.update_slice %x, %old starts = [1, 0], steps = [1, 1] : !x, tensor<1x3xf32> -> !x
  return %whole, %read_back, %unchanged : !x, tensor<1x3xf32>, !x
}

// CHECK-LABEL: @small_constants(
// CHECK-NEXT: graph.constant dense<[4, 1, 7, 6, 3, 8]>
// CHECK-NEXT: return
func.func @small_constants() -> tensor<6xi32> {
  %c = graph.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %d = graph.constant dense<[[7], [8]]> : tensor<2x1xi32>
  %0 = graph.transpose %c permutation = [1, 0] : tensor<2x3xi32> -> tensor<3x2xi32>
  %1 = graph.slice %0 starts = [0, 1], steps = [2, -1] : tensor<3x2xi32> -> tensor<2x2xi32>
  %2 = graph.concat %1, %d axis = 1 : tensor<2x2xi32>, tensor<2x1xi32> -> tensor<2x3xi32>
  %3 = graph.broadcast %2 : tensor<2x3xi32> -> tensor<1x2x3xi32>
  %4 = graph.reshape %3 : tensor<1x2x3xi32> -> tensor<6xi32>
  return %4 : tensor<6xi32>
}

// CHECK-LABEL: @no_large_constant_is_made(
// CHECK: graph.broadcast
func.func @no_large_constant_is_made() -> tensor<100x2xi32> {
  %c = graph.constant dense<[1, 2]> : tensor<2xi32>
  %0 = graph.broadcast %c : tensor<2xi32> -> tensor<100x2xi32>
  return %0 : tensor<100x2xi32>
}
