// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --graph-simplify \
// RUN:   --reroll-loops=explain=true | FileCheck %s

!all = tensor<8x4xf32>
!row = tensor<1x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: @carries_and_stacks(
// CHECK-SAME: %[[X:[^:]+]]: tensor<8x4xf32>, %[[W:[^:]+]]: tensor<4x4xf32>, %[[FIRST:[^:]+]]:
// CHECK-NEXT: %[[LOOP:.+]]:2 = graph.scan %[[FIRST]], %[[X]] in_axes = [0], out_axes = [0], reverse
// CHECK-SAME: body(%[[H:[^:]+]]: tensor<1x4xf32>, %[[ENTRY:[^:]+]]: tensor<4xf32>)
// CHECK-DAG: %[[PRODUCT:.+]] = graph.matmul %[[H]], %[[W]]
// CHECK-DAG: %[[ROW:.+]] = graph.reshape %[[ENTRY]]
// CHECK: %[[NEXT:.+]] = graph.add %[[PRODUCT]], %[[ROW]]
// CHECK-NEXT: graph.yield %[[NEXT]], %[[NEXT]]
// CHECK-NEXT: }
// CHECK-NEXT: %[[ALL:.+]] = graph.reshape %[[LOOP]]#1
// CHECK-NEXT: return %[[LOOP]]#0, %[[ALL]]
func.func @carries_and_stacks(%x: !all, %w: !square, %h0: !row) -> (!row, !all) {
  // expected-remark @+1 {{re-rolled 8 steps of 2 ops}}
  %p0 = graph.matmul %h0, %w : !row, !square -> !row
  %x0 = graph.slice %x starts = [7, 0], steps = [1, 1] : !all -> !row
  %h1 = graph.add %p0, %x0 : !row, !row -> !row
  %p1 = graph.matmul %h1, %w : !row, !square -> !row
  %x1 = graph.slice %x starts = [6, 0], steps = [1, 1] : !all -> !row
  %h2 = graph.add %p1, %x1 : !row, !row -> !row
  %p2 = graph.matmul %h2, %w : !row, !square -> !row
  %x2 = graph.slice %x starts = [5, 0], steps = [1, 1] : !all -> !row
  %h3 = graph.add %p2, %x2 : !row, !row -> !row
  %p3 = graph.matmul %h3, %w : !row, !square -> !row
  %x3 = graph.slice %x starts = [4, 0], steps = [1, 1] : !all -> !row
  %h4 = graph.add %p3, %x3 : !row, !row -> !row
  %p4 = graph.matmul %h4, %w : !row, !square -> !row
  %x4 = graph.slice %x starts = [3, 0], steps = [1, 1] : !all -> !row
  %h5 = graph.add %p4, %x4 : !row, !row -> !row
  %p5 = graph.matmul %h5, %w : !row, !square -> !row
  %x5 = graph.slice %x starts = [2, 0], steps = [1, 1] : !all -> !row
  %h6 = graph.add %p5, %x5 : !row, !row -> !row
  %p6 = graph.matmul %h6, %w : !row, !square -> !row
  %x6 = graph.slice %x starts = [1, 0], steps = [1, 1] : !all -> !row
  %h7 = graph.add %p6, %x6 : !row, !row -> !row
  %p7 = graph.matmul %h7, %w : !row, !square -> !row
  %x7 = graph.slice %x starts = [0, 0], steps = [1, 1] : !all -> !row
  %h8 = graph.add %p7, %x7 : !row, !row -> !row
  %all = graph.concat %h8, %h7, %h6, %h5, %h4, %h3, %h2, %h1 axis = 0
      : !row, !row, !row, !row, !row, !row, !row, !row -> !all
  return %h8, %all : !row, !all
}

// -----

!all = tensor<8x4xf32>
!row = tensor<1x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: @few_steps(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @few_steps(%x: !all, %w: !square, %h0: !row) -> !row {
  // expected-remark @+1 {{left 4 steps of 2 ops alone: a loop needs 8 steps}}
  %p0 = graph.matmul %h0, %w : !row, !square -> !row
  %x0 = graph.slice %x starts = [0, 0], steps = [1, 1] : !all -> !row
  %h1 = graph.add %p0, %x0 : !row, !row -> !row
  %p1 = graph.matmul %h1, %w : !row, !square -> !row
  %x1 = graph.slice %x starts = [1, 0], steps = [1, 1] : !all -> !row
  %h2 = graph.add %p1, %x1 : !row, !row -> !row
  %p2 = graph.matmul %h2, %w : !row, !square -> !row
  %x2 = graph.slice %x starts = [2, 0], steps = [1, 1] : !all -> !row
  %h3 = graph.add %p2, %x2 : !row, !row -> !row
  %p3 = graph.matmul %h3, %w : !row, !square -> !row
  %x3 = graph.slice %x starts = [3, 0], steps = [1, 1] : !all -> !row
  %h4 = graph.add %p3, %x3 : !row, !row -> !row
  return %h4 : !row
}

// -----

!all = tensor<8x4xf32>
!row = tensor<1x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: @other_weights(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @other_weights(%h0: !row) -> !row {
  %w0 = graph.weight name = "a" : !square
  %p0 = graph.matmul %h0, %w0 : !row, !square -> !row
  %h1 = graph.tanh %p0 : !row -> !row
  %w1 = graph.weight name = "b" : !square
  %p1 = graph.matmul %h1, %w1 : !row, !square -> !row
  %h2 = graph.tanh %p1 : !row -> !row
  %w2 = graph.weight name = "c" : !square
  // expected-remark @+1 {{graph.matmul reads the weight 'b' in one step and the weight 'c' in the next}}
  %p2 = graph.matmul %h2, %w2 : !row, !square -> !row
  %h3 = graph.tanh %p2 : !row -> !row
  %w3 = graph.weight name = "d" : !square
  %p3 = graph.matmul %h3, %w3 : !row, !square -> !row
  %h4 = graph.tanh %p3 : !row -> !row
  return %h4 : !row
}

// -----

!row = tensor<1x4xf32>

// CHECK-LABEL: @one_kernel(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @one_kernel(%h0: !row) -> !row {
  // expected-remark @+1 {{left 8 steps of 1 op alone: they fuse into one kernel as they are}}
  %h1 = graph.sin %h0 : !row -> !row
  %h2 = graph.sin %h1 : !row -> !row
  %h3 = graph.sin %h2 : !row -> !row
  %h4 = graph.sin %h3 : !row -> !row
  %h5 = graph.sin %h4 : !row -> !row
  %h6 = graph.sin %h5 : !row -> !row
  %h7 = graph.sin %h6 : !row -> !row
  %h8 = graph.sin %h7 : !row -> !row
  return %h8 : !row
}

// -----

!all = tensor<8x4xf32>
!row = tensor<1x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: @parts_of_a_weight(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @parts_of_a_weight(%h0: !row) -> !row {
  %all = graph.weight name = "all" : tensor<32x4xf32>
  %w0 = graph.slice %all starts = [0, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  // expected-remark @+1 {{each step multiplies by its own part of a weight}}
  %h1 = graph.matmul %h0, %w0 : !row, !square -> !row
  %w1 = graph.slice %all starts = [4, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  %h2 = graph.matmul %h1, %w1 : !row, !square -> !row
  %w2 = graph.slice %all starts = [8, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  %h3 = graph.matmul %h2, %w2 : !row, !square -> !row
  %w3 = graph.slice %all starts = [12, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  %h4 = graph.matmul %h3, %w3 : !row, !square -> !row
  %w4 = graph.slice %all starts = [16, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  %h5 = graph.matmul %h4, %w4 : !row, !square -> !row
  %w5 = graph.slice %all starts = [20, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  %h6 = graph.matmul %h5, %w5 : !row, !square -> !row
  %w6 = graph.slice %all starts = [24, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  %h7 = graph.matmul %h6, %w6 : !row, !square -> !row
  %w7 = graph.slice %all starts = [28, 0], steps = [1, 1] : tensor<32x4xf32> -> !square
  %h8 = graph.matmul %h7, %w7 : !row, !square -> !row
  return %h8 : !row
}

// -----

!all = tensor<8x4xf32>
!row = tensor<1x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: @few_values_are_kept(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @few_values_are_kept(%x: !all, %w: !square, %h0: !row) -> (!row, !row) {
  %h1 = graph.matmul %h0, %w : !row, !square -> !row
  %h2 = graph.matmul %h1, %w : !row, !square -> !row
  %h3 = graph.matmul %h2, %w : !row, !square -> !row
  %h4 = graph.matmul %h3, %w : !row, !square -> !row
  %h5 = graph.matmul %h4, %w : !row, !square -> !row
  %h6 = graph.matmul %h5, %w : !row, !square -> !row
  %h7 = graph.matmul %h6, %w : !row, !square -> !row
  %h8 = graph.matmul %h7, %w : !row, !square -> !row
  // expected-remark @+1 {{func.return reads the values of a few steps, and a loop would store them all}}
  return %h4, %h8 : !row, !row
}

// -----

!all = tensor<8x4xf32>
!row = tensor<1x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: @irregular_offsets(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @irregular_offsets(%x: !all, %w: !square, %h0: !row) -> !row {
  %x0 = graph.slice %x starts = [0, 0], steps = [1, 1] : !all -> !row
  %h1 = graph.add %h0, %x0 : !row, !row -> !row
  %x1 = graph.slice %x starts = [1, 0], steps = [1, 1] : !all -> !row
  %h2 = graph.add %h1, %x1 : !row, !row -> !row
  %x2 = graph.slice %x starts = [2, 0], steps = [1, 1] : !all -> !row
  %h3 = graph.add %h2, %x2 : !row, !row -> !row
  %x3 = graph.slice %x starts = [3, 0], steps = [1, 1] : !all -> !row
  %h4 = graph.add %h3, %x3 : !row, !row -> !row
  %x4 = graph.slice %x starts = [5, 0], steps = [1, 1] : !all -> !row
  // expected-remark @+1 {{graph.add breaks the pattern by what it reads of argument 0}}
  %h5 = graph.add %h4, %x4 : !row, !row -> !row
  %x5 = graph.slice %x starts = [4, 0], steps = [1, 1] : !all -> !row
  %h6 = graph.add %h5, %x5 : !row, !row -> !row
  %x6 = graph.slice %x starts = [7, 0], steps = [1, 1] : !all -> !row
  %h7 = graph.add %h6, %x6 : !row, !row -> !row
  %x7 = graph.slice %x starts = [6, 0], steps = [1, 1] : !all -> !row
  %h8 = graph.add %h7, %x7 : !row, !row -> !row
  return %h8 : !row
}

// -----

!any = tensor<?x4xf32, #graph.sizes<8 * n + 1, 4>>
!row = tensor<1x4xf32>

// CHECK-LABEL: @symbolic_offsets(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @symbolic_offsets(%x: !any, %h0: !row, %n: tensor<?xf32, #graph.sizes<n>>) -> !row {
  %x0 = graph.slice %x starts = [0 * n, 0], steps = [1, 1] : !any -> !row
  %h1 = graph.add %h0, %x0 : !row, !row -> !row
  %x1 = graph.slice %x starts = [1 * n, 0], steps = [1, 1] : !any -> !row
  %h2 = graph.add %h1, %x1 : !row, !row -> !row
  %x2 = graph.slice %x starts = [2 * n, 0], steps = [1, 1] : !any -> !row
  %h3 = graph.add %h2, %x2 : !row, !row -> !row
  %x3 = graph.slice %x starts = [3 * n, 0], steps = [1, 1] : !any -> !row
  %h4 = graph.add %h3, %x3 : !row, !row -> !row
  // expected-remark @+1 {{a slice does not advance by a constant}}
  %x4 = graph.slice %x starts = [4 * n, 0], steps = [1, 1] : !any -> !row
  %h5 = graph.add %h4, %x4 : !row, !row -> !row
  %x5 = graph.slice %x starts = [5 * n, 0], steps = [1, 1] : !any -> !row
  %h6 = graph.add %h5, %x5 : !row, !row -> !row
  %x6 = graph.slice %x starts = [6 * n, 0], steps = [1, 1] : !any -> !row
  %h7 = graph.add %h6, %x6 : !row, !row -> !row
  %x7 = graph.slice %x starts = [7 * n, 0], steps = [1, 1] : !any -> !row
  %h8 = graph.add %h7, %x7 : !row, !row -> !row
  return %h8 : !row
}

// -----

!row = tensor<1x4xf32>

// CHECK-LABEL: @other_attributes(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @other_attributes(%h0: !row) -> !row {
  %h1 = graph.cumulative_sum %h0 axis = 0 : !row -> !row
  %h2 = graph.cumulative_sum %h1 axis = 1 : !row -> !row
  %h3 = graph.cumulative_sum %h2 axis = 0 : !row -> !row
  %h4 = graph.cumulative_sum %h3 axis = 1 : !row -> !row
  // expected-remark @+1 {{graph.cumulative_sum changes its sizes, dtype or attributes}}
  %h5 = graph.cumulative_sum %h4 axis = 0 : !row -> !row
  %h6 = graph.cumulative_sum %h5 axis = 1 : !row -> !row
  %h7 = graph.cumulative_sum %h6 axis = 0 : !row -> !row
  %h8 = graph.cumulative_sum %h7 axis = 1 : !row -> !row
  return %h8 : !row
}

// -----

!all = tensor<8x8xf32>
!one = tensor<1x1xf32>

// CHECK-LABEL: @updates_on_a_diagonal(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @updates_on_a_diagonal(%h0: !all, %u: !one) -> !all {
  %h1 = graph.update_slice %h0, %u starts = [0, 0], steps = [1, 1] : !all, !one -> !all
  %h2 = graph.update_slice %h1, %u starts = [1, 1], steps = [1, 1] : !all, !one -> !all
  %h3 = graph.update_slice %h2, %u starts = [2, 2], steps = [1, 1] : !all, !one -> !all
  %h4 = graph.update_slice %h3, %u starts = [3, 3], steps = [1, 1] : !all, !one -> !all
  // expected-remark @+1 {{graph.update_slice does not advance by a constant along one axis}}
  %h5 = graph.update_slice %h4, %u starts = [4, 4], steps = [1, 1] : !all, !one -> !all
  %h6 = graph.update_slice %h5, %u starts = [5, 5], steps = [1, 1] : !all, !one -> !all
  %h7 = graph.update_slice %h6, %u starts = [6, 6], steps = [1, 1] : !all, !one -> !all
  %h8 = graph.update_slice %h7, %u starts = [7, 7], steps = [1, 1] : !all, !one -> !all
  return %h8 : !all
}

// -----

!s = tensor<f32>

// CHECK-LABEL: @inputs_of_other_types(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @inputs_of_other_types(%x0: tensor<1xf32>, %x1: tensor<2xf32>, %x2: tensor<3xf32>, %x3: tensor<4xf32>,
    %x4: tensor<5xf32>, %x5: tensor<6xf32>, %x6: tensor<7xf32>, %x7: tensor<8xf32>) -> (!s, !s, !s, !s, !s, !s, !s, !s) {
  %s0 = graph.sum %x0 axes = [0] : tensor<1xf32> -> !s
  %s1 = graph.sum %x1 axes = [0] : tensor<2xf32> -> !s
  %s2 = graph.sum %x2 axes = [0] : tensor<3xf32> -> !s
  %s3 = graph.sum %x3 axes = [0] : tensor<4xf32> -> !s
  // expected-remark @+1 {{an input of graph.sum changes its type}}
  %s4 = graph.sum %x4 axes = [0] : tensor<5xf32> -> !s
  %s5 = graph.sum %x5 axes = [0] : tensor<6xf32> -> !s
  %s6 = graph.sum %x6 axes = [0] : tensor<7xf32> -> !s
  %s7 = graph.sum %x7 axes = [0] : tensor<8xf32> -> !s
  return %s0, %s1, %s2, %s3, %s4, %s5, %s6, %s7 : !s, !s, !s, !s, !s, !s, !s, !s
}

// -----

!t = tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>

// CHECK-LABEL: @too_many_axes(
// CHECK-NOT: graph.scan
// CHECK: return
func.func @too_many_axes(%h0: !t) -> !t {
  %h1 = graph.sin %h0 : !t -> !t
  %h2 = graph.sin %h1 : !t -> !t
  %h3 = graph.sin %h2 : !t -> !t
  %h4 = graph.sin %h3 : !t -> !t
  // expected-remark @+1 {{graph.sin has too many axes to stack}}
  %h5 = graph.sin %h4 : !t -> !t
  %h6 = graph.sin %h5 : !t -> !t
  %h7 = graph.sin %h6 : !t -> !t
  %h8 = graph.sin %h7 : !t -> !t
  return %h8 : !t
}
