// RUN: ferrule-opt %s --lower-to-kernel --kernel-normalize --cpu-schedule=target=haswell --cse \
// RUN:   | FileCheck %s

// CHECK-LABEL: kernel.func @sum_0(
// CHECK: scf.for %[[BEGIN:.+]] = {{.+}} step %c256{{.*}} iter_args(%[[TOTAL:.+]] = %[[ZERO:.+]])
// CHECK: %[[OWN:.+]] = scf.for %{{.+}} = %[[BEGIN]] {{.+}} iter_args(%{{.+}} = %[[ZERO]])
// CHECK: arith.addf %[[TOTAL]], %[[OWN]]
func.func @each_stretch_starts_at_zero(%x: tensor<100000x8xf32>) -> tensor<8xf32> {
  %0 = graph.sum %x axes = [0] : tensor<100000x8xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: kernel.func @sum_1(
// CHECK-COUNT-1: iter_args
// CHECK-NOT: iter_args
func.func @a_short_sum_is_one_loop(%x: tensor<500x8xf32>) -> tensor<8xf32> {
  %0 = graph.sum %x axes = [0] : tensor<500x8xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: kernel.func @sum_2(
// CHECK-COUNT-1: iter_args
// CHECK-NOT: iter_args
func.func @so_is_one_that_cannot_round(%x: tensor<100000x8xi64>) -> tensor<8xi64> {
  %0 = graph.sum %x axes = [0] : tensor<100000x8xi64> -> tensor<8xi64>
  return %0 : tensor<8xi64>
}
