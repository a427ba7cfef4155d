// RUN: ferrule-opt %s --split-input-file --graph-simplify --graph-channels-last | FileCheck %s
// RUN: ferrule-opt %s --split-input-file --graph-simplify --graph-channels-last=fuse=false \
// RUN:   | not grep "permutation = .0, 2, 3, 1"

func.func private @layer(%x: tensor<1x16x5x5xf32>, %w: tensor<1x16x64xf32>) -> tensor<1x16x5x5xf32> {
  %zero = graph.constant dense<0.0> : tensor<f32>
  %0 = graph.pad %x, %zero low = [0, 0, 1, 1], high = [0, 0, 0, 0] : tensor<1x16x5x5xf32>, tensor<f32> -> tensor<1x16x6x6xf32>
  %1 = graph.windows %0 axes = [2, 3], strides = [1, 1], dilations = [1, 1] : tensor<1x16x6x6xf32> -> tensor<1x16x5x5x2x2xf32>
  %2 = graph.transpose %1 permutation = [0, 1, 4, 5, 2, 3] : tensor<1x16x5x5x2x2xf32> -> tensor<1x16x2x2x5x5xf32>
  %3 = graph.reshape %2 : tensor<1x16x2x2x5x5xf32> -> tensor<1x1x64x25xf32>
  %4 = graph.matmul %w, %3 : tensor<1x16x64xf32>, tensor<1x1x64x25xf32> -> tensor<1x1x16x25xf32>
  %5 = graph.reshape %4 : tensor<1x1x16x25xf32> -> tensor<1x16x5x5xf32>
  %6 = graph.maximum %5, %zero : tensor<1x16x5x5xf32>, tensor<f32> -> tensor<1x16x5x5xf32>
  return %6 : tensor<1x16x5x5xf32>
}

// CHECK-LABEL: @nothing_is_transposed_between_layers(
// CHECK: graph.transpose {{.+}} permutation = [0, 2, 3, 1]
// CHECK: %[[FIRST:.+]] = graph.matmul {{.+}} : tensor<1x5x5x64xf32>, tensor<64x16xf32>
// CHECK-NEXT: %[[RELU:.+]] = graph.maximum %[[FIRST]],
// CHECK-NEXT: %[[PADDED:.+]] = graph.pad %[[RELU]], {{.+}} low = [0, 1, 1, 0]
// CHECK-NEXT: graph.windows %[[PADDED]] axes = [1, 2]
// CHECK: graph.maximum
// CHECK-NEXT: %[[BACK:.+]] = graph.transpose {{.+}} permutation = [0, 3, 1, 2]
// CHECK-NEXT: return %[[BACK]]
func.func @nothing_is_transposed_between_layers(%x: tensor<1x16x5x5xf32>) -> tensor<1x16x5x5xf32> {
  %w = graph.weight name = "w" : tensor<1x16x64xf32>
  %0 = call @layer(%x, %w) : (tensor<1x16x5x5xf32>, tensor<1x16x64xf32>) -> tensor<1x16x5x5xf32>
  %1 = call @layer(%0, %w) : (tensor<1x16x5x5xf32>, tensor<1x16x64xf32>) -> tensor<1x16x5x5xf32>
  return %1 : tensor<1x16x5x5xf32>
}

// CHECK-LABEL: @weights_under_training_stay_on_the_left(
// CHECK: graph.matmul %arg1,
func.func @weights_under_training_stay_on_the_left(%x: tensor<1x16x5x5xf32>, %w: tensor<1x16x64xf32>) -> tensor<1x16x5x5xf32> {
  %0 = call @layer(%x, %w) : (tensor<1x16x5x5xf32>, tensor<1x16x64xf32>) -> tensor<1x16x5x5xf32>
  return %0 : tensor<1x16x5x5xf32>
}

// -----

// CHECK-LABEL: @two_rows_take_four_products(
// CHECK: graph.matmul {{.+}} : tensor<1x2x4x5x32xf32>, tensor<4x32x40xf32>
func.func @two_rows_take_four_products(%x: tensor<1x32x6x5xf32>) -> tensor<1x1x40x20xf32> {
  %w = graph.weight name = "w" : tensor<1x40x96xf32>
  %0 = graph.windows %x axes = [2, 3], strides = [1, 1], dilations = [1, 1] : tensor<1x32x6x5xf32> -> tensor<1x32x4x5x3x1xf32>
  %1 = graph.transpose %0 permutation = [0, 1, 4, 5, 2, 3] : tensor<1x32x4x5x3x1xf32> -> tensor<1x32x3x1x4x5xf32>
  %2 = graph.reshape %1 : tensor<1x32x3x1x4x5xf32> -> tensor<1x1x96x20xf32>
  %3 = graph.matmul %w, %2 : tensor<1x40x96xf32>, tensor<1x1x96x20xf32> -> tensor<1x1x40x20xf32>
  return %3 : tensor<1x1x40x20xf32>
}
