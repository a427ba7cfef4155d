// RUN: ferrule-opt %s --lower-to-kernel=fuse=false | FileCheck %s --implicit-check-not=kernel.launch
// RUN: ferrule-opt %s --graph-simplify --graph-fuse=fuse=false \
// RUN:   | FileCheck %s --implicit-check-not=kernel.launch

// CHECK-LABEL: func.func @a_kernel_for_each_op(
// CHECK: kernel.launch @exp
// CHECK: kernel.launch @add
// CHECK: kernel.launch @sum
func.func @a_kernel_for_each_op(%x: tensor<8xf32>) -> tensor<f32> {
  %0 = graph.exp %x : tensor<8xf32> -> tensor<8xf32>
  %1 = graph.add %0, %x : tensor<8xf32>, tensor<8xf32> -> tensor<8xf32>
  %2 = graph.sum %1 axes = [0] : tensor<8xf32> -> tensor<f32>
  return %2 : tensor<f32>
}
