// RUN: ferrule-opt %s --graph-simplify --graph-optimize-loops | FileCheck %s

!wide = tensor<64x32xf32>
!square = tensor<32x32xf32>

// CHECK-LABEL: @narrow_input_through_two_layers(
// CHECK: %[[BOTH:.+]] = graph.matmul %arg1, %arg3 {{.*}} -> tensor<1x32xf32>
// CHECK: %[[SHIFT:.+]] = graph.matmul %{{.+}}, %arg3 {{.*}} -> tensor<1x32xf32>
// CHECK-NEXT: graph.scan
// CHECK-NEXT: %[[P:.+]] = graph.multiply %{{.+}}, %[[BOTH]]
// CHECK-NEXT: %[[Y:.+]] = graph.add %[[P]], %[[SHIFT]]
// CHECK-NEXT: graph.yield %[[Y]]
func.func @narrow_input_through_two_layers(%s: tensor<9x64x1xf32>, %a: tensor<1x32xf32>,
                                           %bias: tensor<32xf32>, %b: !square) -> tensor<9x64x32xf32> {
  %r = graph.scan %s in_axes = [0], out_axes = [0] : tensor<9x64x1xf32> -> tensor<9x64x32xf32>
      body(%x: tensor<64x1xf32>) {
    %p = graph.matmul %x, %a : tensor<64x1xf32>, tensor<1x32xf32> -> !wide
    %q = graph.add %bias, %p : tensor<32xf32>, !wide -> !wide
    %y = graph.matmul %q, %b : !wide, !square -> !wide
    graph.yield %y : !wide
  }
  return %r : tensor<9x64x32xf32>
}

// CHECK-LABEL: @low_rank_stays(
// CHECK-NEXT: graph.scan
// CHECK-COUNT-2: graph.matmul
func.func @low_rank_stays(%s: tensor<9x64x32xf32>, %a: tensor<32x2xf32>, %b: tensor<2x32xf32>)
    -> tensor<9x64x32xf32> {
  %r = graph.scan %s in_axes = [0], out_axes = [0] : tensor<9x64x32xf32> -> tensor<9x64x32xf32>
      body(%x: !wide) {
    %p = graph.matmul %x, %a : !wide, tensor<32x2xf32> -> tensor<64x2xf32>
    %y = graph.matmul %p, %b : tensor<64x2xf32>, tensor<2x32xf32> -> !wide
    graph.yield %y : !wide
  }
  return %r : tensor<9x64x32xf32>
}

!row = tensor<1x256xf32>
!large = tensor<256x256xf32>

// CHECK-LABEL: @one_row_and_a_large_matrix(
// CHECK-NEXT: %[[ALL:.+]] = graph.matmul %arg1, %arg2 {{.*}} -> tensor<9x1x256xf32>
// CHECK-NEXT: graph.scan %arg0, %[[ALL]]
// CHECK-NEXT: graph.matmul
// CHECK-NEXT: graph.add
func.func @one_row_and_a_large_matrix(%a: !row, %s: tensor<9x1x256xf32>, %w: !large) -> !row {
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : !row, tensor<9x1x256xf32> -> !row
      body(%h: !row, %x: !row) {
    %p = graph.matmul %x, %w : !row, !large -> !row
    %q = graph.matmul %h, %w : !row, !large -> !row
    %next = graph.add %p, %q : !row, !row -> !row
    graph.yield %next : !row
  }
  return %r : !row
}
