// RUN: ferrule-opt %s --graph-simplify --graph-optimize-loops | FileCheck %s
// RUN: ferrule-opt %s --graph-simplify --graph-optimize-loops=fuse=false | FileCheck %s --check-prefix=OFF

!v = tensor<64x8xf32>
!s = tensor<20x64x8xf32>
!rest = tensor<19x64x8xf32>

// CHECK-LABEL: @producer_with_a_peeled_step(
// CHECK-NOT: -> tensor<20x64x8xf32>
// CHECK: graph.exp %{{.+}} : tensor<1x64x8xf32>
// CHECK-NOT: graph.exp
// CHECK: graph.scan
// CHECK: graph.exp %{{.+}} : tensor<1x64x8xf32>
// OFF-LABEL: @producer_with_a_peeled_step(
// OFF-NEXT: graph.exp %{{.+}} : tensor<20x64x8xf32>
func.func @producer_with_a_peeled_step(%s: !s) -> !v {
  %all = graph.exp %s : !s -> !s
  %head = graph.slice %all starts = [0, 0, 0], steps = [1, 1, 1] : !s -> tensor<1x64x8xf32>
  %first = graph.reshape %head : tensor<1x64x8xf32> -> !v
  %rest = graph.slice %all starts = [1, 0, 0], steps = [1, 1, 1] : !s -> !rest
  %r = graph.scan %first, %rest in_axes = [0], out_axes = [] : !v, !rest -> !v body(%h: !v, %x: !v) {
    %next = graph.add %h, %x : !v, !v -> !v
    graph.yield %next : !v
  }
  return %r : !v
}

// CHECK-LABEL: @producer_that_is_stored_anyway(
// CHECK-NEXT: graph.exp %{{.+}} : tensor<20x64x8xf32>
// CHECK-NOT: graph.exp
// CHECK: return
func.func @producer_that_is_stored_anyway(%a: !v, %s: !s) -> (!v, !s) {
  %all = graph.exp %s : !s -> !s
  %r = graph.scan %a, %all in_axes = [0], out_axes = [] : !v, !s -> !v body(%h: !v, %x: !v) {
    %next = graph.add %h, %x : !v, !v -> !v
    graph.yield %next : !v
  }
  return %r, %all : !v, !s
}

// A step of one element would leave the vectors empty.
// CHECK-LABEL: @small_steps(
// CHECK-NEXT: graph.exp
// CHECK-NEXT: graph.scan
// CHECK-NEXT: graph.add
// CHECK-NEXT: graph.yield
// CHECK: graph.sin
func.func @small_steps(%a: tensor<f32>, %s: tensor<99xf32>) -> tensor<99xf32> {
  %all = graph.exp %s : tensor<99xf32> -> tensor<99xf32>
  %r:2 = graph.scan %a, %all in_axes = [0], out_axes = [0]
      : tensor<f32>, tensor<99xf32> -> tensor<f32>, tensor<99xf32>
      body(%h: tensor<f32>, %x: tensor<f32>) {
    %next = graph.add %h, %x : tensor<f32>, tensor<f32> -> tensor<f32>
    graph.yield %next, %next : tensor<f32>, tensor<f32>
  }
  %y = graph.sin %r#1 : tensor<99xf32> -> tensor<99xf32>
  return %y : tensor<99xf32>
}

// The product shrinks the output and moves in; the broadcast would grow it again.
// CHECK-LABEL: @consumers_after_a_join(
// CHECK: graph.weight
// CHECK: %[[R:.+]]:2 = graph.scan {{.*}} out_axes = [1] {{.*}} -> tensor<64x8xf32>, tensor<64x19x1xf32>
// CHECK: graph.matmul
// CHECK: graph.yield
// CHECK: %[[FIRST:.+]] = graph.matmul {{.*}} -> tensor<64x1x1xf32>
// CHECK: %[[ALL:.+]] = graph.concat %[[FIRST]], %[[R]]#1 axis = 1
// CHECK: graph.broadcast %[[ALL]]
func.func @consumers_after_a_join(%a: tensor<1x64x8xf32>, %s: !rest) -> tensor<64x20x5xf32> {
  %first = graph.reshape %a : tensor<1x64x8xf32> -> !v
  %r:2 = graph.scan %first, %s in_axes = [0], out_axes = [0] : !v, !rest -> !v, !rest
      body(%h: !v, %x: !v) {
    %next = graph.add %h, %x : !v, !v -> !v
    graph.yield %next, %next : !v, !v
  }
  %all = graph.concat %a, %r#1 axis = 0 : tensor<1x64x8xf32>, !rest -> !s
  %turned = graph.transpose %all permutation = [1, 0, 2] : !s -> tensor<64x20x8xf32>
  %w = graph.weight name = "head" : tensor<8x1xf32>
  %y = graph.matmul %turned, %w : tensor<64x20x8xf32>, tensor<8x1xf32> -> tensor<64x20x1xf32>
  %wide = graph.broadcast %y : tensor<64x20x1xf32> -> tensor<64x20x5xf32>
  return %wide : tensor<64x20x5xf32>
}

// CHECK-LABEL: @consumer_across_steps(
// CHECK: graph.yield
// CHECK: graph.sum
func.func @consumer_across_steps(%s: !s) -> !v {
  %r = graph.scan %s in_axes = [0], out_axes = [0] : !s -> !s body(%x: !v) {
    %y = graph.exp %x : !v -> !v
    graph.yield %y : !v
  }
  %total = graph.sum %r axes = [0] : !s -> !v
  return %total : !v
}
