// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --graph-bind-sizes | FileCheck %s

// CHECK-LABEL: @counts_windows(
// CHECK: graph.check {{.*}}a window spans {0} elements, but axis 0 has only {1}
// CHECK: graph.windows {{.*}} -> tensor<?x8x3xf32, #graph.sizes<floordiv(n + 1, 2) - 2, 8, 3>>
func.func @counts_windows(%x: tensor<?x8xf32, #graph.sizes<n, 8>>) -> tensor<?x?x3xf32> {
  %w = graph.windows %x axes = [0], strides = [2], dilations = [2]
      : tensor<?x8xf32, #graph.sizes<n, 8>> -> tensor<?x?x3xf32>
  return %w : tensor<?x?x3xf32>
}

// -----

// CHECK-LABEL: @keeps_some_positions(
// CHECK: graph.check {{.*}}cannot keep {0} of {1} elements
// CHECK: graph.argsort %{{.*}} descending : {{.*}} -> tensor<4x2xi64>
func.func @keeps_some_positions(%x: tensor<4x?xf32>) -> tensor<?x2xi64> {
  %i = graph.argsort %x descending : tensor<4x?xf32> -> tensor<?x2xi64>
  return %i : tensor<?x2xi64>
}

// -----

func.func @window_too_wide(%x: tensor<4xf32>) {
  // expected-error @+1 {{a window spans 5 elements, but axis 0 has only 4}}
  %y = graph.windows %x axes = [0], strides = [1], dilations = [2] : tensor<4xf32> -> tensor<?x3xf32>
  return
}

// -----

func.func @empty_window(%x: tensor<4xf32>) {
  // expected-error @+1 {{a window on axis 0 has 0 elements}}
  %y = graph.windows %x axes = [0], strides = [1], dilations = [1] : tensor<4xf32> -> tensor<?x0xf32>
  return
}

// -----

func.func @window_of_no_size(%x: tensor<4xf32>) {
  // expected-error @+1 {{the result type must give the sizes of a window}}
  %y = graph.windows %x axes = [0], strides = [1], dilations = [1] : tensor<4xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @zero_stride(%x: tensor<4xf32>) {
  // expected-error @+1 {{strides lie between 1 and 2^56, unlike 0}}
  %y = graph.windows %x axes = [0], strides = [0], dilations = [1] : tensor<4xf32> -> tensor<?x2xf32>
  return
}

// -----

func.func @missing_dilation(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a stride and a dilation for each of its 1 axes}}
  %y = graph.windows %x axes = [0], strides = [1], dilations = [] : tensor<4xf32> -> tensor<?x2xf32>
  return
}

// -----

func.func @missing_window_axis(%x: tensor<4xf32>) {
  // expected-error @+1 {{the result needs 2 axes, not 1}}
  %y = graph.windows %x axes = [0], strides = [1], dilations = [1] : tensor<4xf32> -> tensor<?xf32>
  return
}

// -----

func.func @axis_out_of_range(%x: tensor<4xf32>) {
  // expected-error @+1 {{'axes' must be distinct, and below 1}}
  %y = graph.windows %x axes = [1], strides = [1], dilations = [1] : tensor<4xf32> -> tensor<?x2xf32>
  return
}

// -----

func.func @sorts_a_scalar(%x: tensor<f32>) {
  // expected-error @+1 {{a scalar has no axis to sort}}
  %y = graph.argsort %x : tensor<f32> -> tensor<i64>
  return
}

// -----

func.func @keeps_too_many(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot keep 5 of 4 elements}}
  %y = graph.argsort %x : tensor<4xf32> -> tensor<5xi64>
  return
}
