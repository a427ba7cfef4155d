// --canonicalize on IR whose sizes are not bound yet.
// RUN: ferrule-opt %s --canonicalize | FileCheck %s

// Two bare `?` need not be equal.
// CHECK-LABEL: @equal_types_but_unknown_sizes(
// CHECK: graph.pad
// CHECK: graph.update_slice
func.func @equal_types_but_unknown_sizes(%x: tensor<?xf32>, %s: tensor<f32>) -> tensor<?xf32> {
  %0 = graph.pad %x, %s low = [1], high = [0] : tensor<?xf32>, tensor<f32> -> tensor<?xf32>
  %1 = graph.update_slice %0, %x starts = [0], steps = [1] : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: @symbols_and_open_checks_stay(
// CHECK-NEXT: graph.nonzero
// CHECK-NEXT: graph.bind_size
// CHECK-NEXT: graph.check k le m
// CHECK-NEXT: return
func.func @symbols_and_open_checks_stay(%x: tensor<4xi1>, %s: tensor<i32>) {
  %0 = graph.nonzero %x symbol = "k" : tensor<4xi1> -> tensor<?x1xi64>
  graph.bind_size %s symbol = "m" : tensor<i32>
  graph.check k le m, message = "open"
  graph.check k le k + m, message = "proven"
  return
}
