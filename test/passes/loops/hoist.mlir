// RUN: ferrule-opt %s --graph-simplify --graph-optimize-loops | FileCheck %s

!v = tensor<4xf32>
!some = tensor<?x4xf32, #graph.sizes<t, 4>>

// CHECK-LABEL: @out_of_two_loops(
// CHECK-NEXT: graph.exp
// CHECK-NEXT: graph.scan
// CHECK-NEXT: graph.sin
// CHECK-NEXT: graph.scan
// CHECK-NEXT: graph.add
// CHECK-NEXT: graph.multiply
func.func @out_of_two_loops(%a: !v, %s: !some) -> !v {
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : !v, !some -> !v body(%h: !v, %x: !v) {
    %inner = graph.scan %h, %s in_axes = [0], out_axes = [] : !v, !some -> !v body(%g: !v, %y: !v) {
      %fixed = graph.exp %a : !v -> !v
      %of_outer_step = graph.sin %x : !v -> !v
      %sum = graph.add %g, %fixed : !v, !v -> !v
      %next = graph.multiply %sum, %of_outer_step : !v, !v -> !v
      graph.yield %next : !v
    }
    graph.yield %inner : !v
  }
  return %r : !v
}

// CHECK-LABEL: @what_may_fail_stays_unless_a_step_is_sure(
// CHECK-NEXT: graph.scan
// CHECK-NEXT: graph.gather
// CHECK-NEXT: graph.check
// CHECK-NEXT: = graph.slice
// CHECK: graph.yield
// CHECK-NEXT: }
// CHECK-NEXT: graph.gather
// CHECK-NEXT: graph.check
// CHECK-NEXT: = graph.slice
// CHECK-NEXT: graph.scan
func.func @what_may_fail_stays_unless_a_step_is_sure(
    %a: !v, %s: !some, %nine: tensor<9x4xf32>, %i: tensor<4xi64>, %any: tensor<?xf32>) -> !v {
  %maybe = graph.scan %a, %s in_axes = [0], out_axes = [] : !v, !some -> !v body(%h: !v, %x: !v) {
    %picked = graph.gather %a, %i axis = 0 : !v, tensor<4xi64> -> !v
    %head = graph.slice %any starts = [0], steps = [1] : tensor<?xf32> -> !v
    %sum = graph.add %h, %picked : !v, !v -> !v
    %next = graph.add %sum, %head : !v, !v -> !v
    graph.yield %next : !v
  }
  %sure = graph.scan %maybe, %nine in_axes = [0], out_axes = [] : !v, tensor<9x4xf32> -> !v
      body(%h: !v, %x: !v) {
    %picked = graph.gather %a, %i axis = 0 : !v, tensor<4xi64> -> !v
    %head = graph.slice %any starts = [0], steps = [1] : tensor<?xf32> -> !v
    %sum = graph.add %h, %picked : !v, !v -> !v
    %next = graph.add %sum, %head : !v, !v -> !v
    graph.yield %next : !v
  }
  return %sure : !v
}

// CHECK-LABEL: @size_of_a_step(
// CHECK-NEXT: graph.scan
// CHECK-NEXT: graph.bind_size
// CHECK-NEXT: graph.size
func.func @size_of_a_step(%s: tensor<9xi64>) -> tensor<9xi64> {
  %r = graph.scan %s in_axes = [0], out_axes = [0] : tensor<9xi64> -> tensor<9xi64>
      body(%x: tensor<i64>) {
    graph.bind_size %x symbol = "k" : tensor<i64>
    %y = graph.size value = 2 * k : tensor<i64>
    graph.yield %y : tensor<i64>
  }
  return %r : tensor<9xi64>
}

// CHECK-LABEL: @branch_keeps_its_work(
// CHECK-NEXT: graph.weight
// CHECK-NEXT: graph.cond
// CHECK-NEXT: graph.exp
func.func @branch_keeps_its_work(%p: tensor<i1>, %x: !v) -> !v {
  %y = graph.cond %p : tensor<i1> -> !v then {
    %w = graph.weight name = "w" : !v
    %e = graph.exp %w : !v -> !v
    graph.yield %e : !v
  } otherwise {
    graph.yield %x : !v
  }
  return %y : !v
}
