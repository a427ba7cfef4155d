// RUN: ferrule-opt %s --split-input-file --lower-to-kernel | FileCheck %s

// The unfolded input of a convolution is read in place.
// CHECK-LABEL: kernel.func @matmul_0(
// CHECK-NOT: kernel.func
// CHECK-LABEL: func.func @convolution(
// CHECK-COUNT-1: kernel.alloc
// CHECK-NOT: kernel.alloc
func.func @convolution(%x: tensor<8x66xf32>, %w: tensor<16x24xf32>) -> tensor<16x64xf32> {
  %windows = graph.windows %x axes = [1], strides = [1], dilations = [1]
      : tensor<8x66xf32> -> tensor<8x64x3xf32>
  %turned = graph.transpose %windows permutation = [0, 2, 1]
      : tensor<8x64x3xf32> -> tensor<8x3x64xf32>
  %columns = graph.reshape %turned : tensor<8x3x64xf32> -> tensor<24x64xf32>
  %y = graph.matmul %w, %columns : tensor<16x24xf32>, tensor<24x64xf32> -> tensor<16x64xf32>
  return %y : tensor<16x64xf32>
}

// -----

// CHECK-LABEL: kernel.func @matmul_0(
// CHECK: math.exp
// CHECK-NOT: kernel.func
// CHECK-LABEL: func.func @epilogue_after_splitting_the_rows(
func.func @epilogue_after_splitting_the_rows(%x: tensor<12x8xf32>, %w: tensor<8x8xf32>)
    -> tensor<3x4x8xf32> {
  %y = graph.matmul %x, %w : tensor<12x8xf32>, tensor<8x8xf32> -> tensor<12x8xf32>
  %split = graph.reshape %y : tensor<12x8xf32> -> tensor<3x4x8xf32>
  %z = graph.exp %split : tensor<3x4x8xf32> -> tensor<3x4x8xf32>
  return %z : tensor<3x4x8xf32>
}

// -----

// CHECK-LABEL: func.func @one_run_needs_no_merging(
// CHECK: kernel.launch @sort_runs
// CHECK-NOT: scf.for
// CHECK: kernel.launch @sorted
func.func @one_run_needs_no_merging(%x: tensor<?x32xf32>) -> tensor<?x32xi64> {
  %i = graph.argsort %x : tensor<?x32xf32> -> tensor<?x32xi64>
  return %i : tensor<?x32xi64>
}

// -----

// CHECK-LABEL: func.func @merges_in_a_loop(
// CHECK: scf.for
// CHECK: kernel.launch @merge_runs
func.func @merges_in_a_loop(%x: tensor<?xf32>) -> tensor<?xi64> {
  %i = graph.argsort %x : tensor<?xf32> -> tensor<?xi64>
  return %i : tensor<?xi64>
}

// -----

// As in the gradient of pooling, each row scatters into its own.
// CHECK-LABEL: kernel.func @scatter_{{[0-9]+}}(
// CHECK: kernel.parallel (%{{[a-z0-9]+}} < %c4)
// CHECK: kernel.ordered (%{{[a-z0-9]+}} < %c6)
func.func @counted_rows_scatter_apart(%x: tensor<4x9xf32>, %y: tensor<4x6xf32>, %i: tensor<4x6xi64>)
    -> tensor<4x9xf32> {
  %count = graph.iota : tensor<4xi64>
  %rows = graph.reshape %count : tensor<4xi64> -> tensor<4x1xi64>
  %z = graph.scatter %x, %y, %rows, %i axis = 0, mode = add
      : tensor<4x9xf32>, tensor<4x6xf32>, tensor<4x1xi64>, tensor<4x6xi64> -> tensor<4x9xf32>
  return %z : tensor<4x9xf32>
}
