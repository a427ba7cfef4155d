// RUN: ferrule-opt %s --split-input-file --graph-simplify | FileCheck %s
// RUN: ferrule-opt %s --split-input-file --graph-simplify --graph-simplify | FileCheck %s

!v = tensor<4xf32>

// CHECK-LABEL: @known_branch(
// CHECK-NEXT: %[[Y:.+]] = graph.negative
// CHECK-NEXT: return %[[Y]]
func.func @known_branch(%x: !v) -> !v {
  %no = graph.constant dense<false> : tensor<i1>
  %y = graph.cond %no : tensor<i1> -> !v then {
    graph.yield %x : !v
  } otherwise {
    %minus = func.call @minus(%x) : (!v) -> !v
    graph.yield %minus : !v
  }
  return %y : !v
}

func.func private @minus(%x: !v) -> !v {
  %y = graph.negative %x : !v -> !v
  return %y : !v
}

// CHECK-LABEL: @branches_that_agree(
// CHECK-NEXT: return %arg1
func.func @branches_that_agree(%p: tensor<i1>, %x: !v) -> !v {
  %y = graph.cond %p : tensor<i1> -> !v then {
    graph.yield %x : !v
  } otherwise {
    graph.yield %x : !v
  }
  return %y : !v
}

// CHECK-LABEL: @no_step(
// CHECK-NOT: graph.{{scan|while}}
// CHECK: %[[NONE:.+]] = graph.broadcast {{.*}} -> tensor<0x4xf32>
// CHECK-NEXT: return %arg0, %[[NONE]]
func.func @no_step(%a: !v, %s: tensor<0x4xf32>) -> (!v, tensor<0x4xf32>) {
  %r:2 = graph.scan %a, %s in_axes = [0], out_axes = [0]
      : !v, tensor<0x4xf32> -> !v, tensor<0x4xf32> body(%h: !v, %x: !v) {
    graph.yield %x, %h : !v, !v
  }
  %last = graph.while %r#0 : !v -> !v condition(%h: !v) {
    %no = graph.constant dense<false> : tensor<i1>
    graph.yield %no : tensor<i1>
  } body(%h: !v) {
    %next = graph.exp %h : !v -> !v
    graph.yield %next : !v
  }
  return %last, %r#1 : !v, tensor<0x4xf32>
}

// CHECK-LABEL: @one_step(
// CHECK-NEXT: %[[X:.+]] = graph.reshape %arg1
// CHECK-NEXT: %[[SUM:.+]] = graph.add %arg0, %[[X]]
// CHECK-NEXT: return %[[SUM]]
func.func @one_step(%a: !v, %s: tensor<4x1xf32>) -> !v {
  %r = graph.scan %a, %s in_axes = [1], out_axes = [] : !v, tensor<4x1xf32> -> !v
      body(%h: !v, %x: !v) {
    %sum = graph.add %h, %x : !v, !v -> !v
    graph.yield %sum : !v
  }
  return %r : !v
}

// -----

!v = tensor<4xf32>
!s = tensor<9x4xf32>

// The first carry never changes, the second feeds only itself, and the third feeds the output.
// CHECK-LABEL: @only_what_is_needed(
// CHECK-SAME: %[[A:[^:]+]]: tensor<4xf32>, %[[S:[^:]+]]:
// CHECK-NEXT: %[[R:.+]]:2 = graph.scan %[[A]], %[[S]] in_axes = [0], out_axes = [0] {{.*}} body(%[[H:[^:]+]]: tensor<4xf32>, %[[X:[^:]+]]: tensor<4xf32>)
// CHECK-NEXT: %[[Y:.+]] = graph.multiply %[[H]], %[[A]]
// CHECK-NEXT: graph.yield %[[X]], %[[Y]] :
// CHECK: return %[[R]]#1, %[[R]]#1
func.func @only_what_is_needed(%a: !v, %s: !s) -> (!s, !s) {
  %r:6 = graph.scan %a, %a, %a, %s, %s in_axes = [0, 0], out_axes = [0, 0, 0]
      : !v, !v, !v, !s, !s -> !v, !v, !v, !s, !s, !s body(%c: !v, %d: !v, %h: !v, %x: !v, %same: !v) {
    %next = graph.add %d, %x : !v, !v -> !v
    %y = graph.multiply %h, %c : !v, !v -> !v
    graph.yield %c, %next, %same, %y, %next, %y : !v, !v, !v, !v, !v, !v
  }
  return %r#3, %r#5 : !s, !s
}

// CHECK-LABEL: @unread_sequence(
// CHECK-NEXT: %[[COUNT:.+]] = graph.iota : tensor<9xi64>
// CHECK-NEXT: graph.scan %arg0, %[[COUNT]]
func.func @unread_sequence(%a: !v, %s: !s) -> !v {
  %costly = graph.exp %s : !s -> !s
  %r = graph.scan %a, %costly in_axes = [0], out_axes = [] : !v, !s -> !v body(%h: !v, %x: !v) {
    %next = graph.exp %h : !v -> !v
    graph.yield %next : !v
  }
  return %r : !v
}

// CHECK-LABEL: @equal_ops_of_two_branches_stay_apart(
// CHECK: %[[OUTER:.+]] = graph.sin
// CHECK: then {
// CHECK-NEXT: graph.exp %[[OUTER]]
// CHECK: otherwise {
// CHECK-NEXT: graph.exp %[[OUTER]]
func.func @equal_ops_of_two_branches_stay_apart(%p: tensor<i1>, %x: !v) -> !v {
  %outer = graph.sin %x : !v -> !v
  %y = graph.cond %p : tensor<i1> -> !v then {
    %again = graph.sin %x : !v -> !v
    %e = graph.exp %again : !v -> !v
    graph.yield %e : !v
  } otherwise {
    %e = graph.exp %outer : !v -> !v
    graph.yield %e : !v
  }
  return %y : !v
}

// CHECK-LABEL: @unused_branch_keeps_its_check(
// CHECK-NEXT: graph.cond %arg0 : tensor<i1> then {
// CHECK-NEXT: graph.check _0 eq 4
// CHECK-NEXT: graph.yield{{$}}
func.func @unused_branch_keeps_its_check(%p: tensor<i1>, %x: !v, %any: tensor<?xf32>) {
  %y = graph.cond %p : tensor<i1> -> !v then {
    %sum = graph.add %any, %x : tensor<?xf32>, !v -> !v
    graph.yield %sum : !v
  } otherwise {
    graph.yield %x : !v
  }
  return
}
