// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --graph-fuse

func.func @split_is_left(%x: tensor<4xf32>) -> tensor<1xf32> {
  // expected-error @+1 {{graph.split: has no lowering to kernels; run --graph-simplify first}}
  %0:2 = graph.split %x axis = 0 : tensor<4xf32> -> tensor<1xf32>, tensor<3xf32>
  return %0#0 : tensor<1xf32>
}

// -----

// expected-error @+1 {{has a size without a name; run --graph-simplify first}}
func.func @bare_size(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

!huge = tensor<?x?xf32, #graph.sizes<4294967296 * n, 4294967296 * n>>

func.func @element_count(%x: tensor<?xf32, #graph.sizes<n>>, %s: tensor<f32>) -> !huge {
  // expected-error @+1 {{its element count is too large for 64 bits}}
  %0 = graph.broadcast %s : tensor<f32> -> !huge
  return %0 : !huge
}

// -----

!rows = tensor<?x4096xf32, #graph.sizes<n, 4096>>

func.func @offsets(%x: !rows) -> tensor<2x4xf32> {
  // expected-error @+1 {{its offsets are too large for 64 bits}}
  %0 = graph.slice %x starts = [0, 0], steps = [18014398509481984, 1] : !rows -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}
