// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --graph-bind-sizes --graph-bind-sizes \
// RUN:   | FileCheck %s

!n = tensor<?xf32, #graph.sizes<n>>
!any = tensor<?xf32>

// CHECK-LABEL: @carry_is_checked_in_the_body(
// CHECK-NOT: graph.check
// CHECK: graph.scan {{.*}} -> tensor<?xf32, #graph.sizes<n>>, tensor<?x?xf32, #graph.sizes<_1, _0>> body(%{{.+}}: tensor<?xf32, #graph.sizes<n>>, %{{.+}}: tensor<?xf32, #graph.sizes<_1>>)
// CHECK-NEXT: graph.check n eq _1
// CHECK-NEXT: graph.yield %
func.func @carry_is_checked_in_the_body(%a: !n, %s: tensor<?x?xf32>) -> !any {
  %r:2 = graph.scan %a, %s in_axes = [0], out_axes = [1] : !n, tensor<?x?xf32> -> !any, tensor<?x?xf32>
      body(%h: !any, %x: !any) {
    graph.yield %x, %x : !any, !any
  }
  return %r#0 : !any
}

// -----

!any = tensor<?xf32>

// CHECK-LABEL: @checks_of_a_branch_prove_nothing_outside(
// CHECK: then {
// CHECK-NEXT: graph.check _0 eq _1
// CHECK: otherwise {
// CHECK-NEXT: graph.yield %
// CHECK: graph.check _0 eq _1
// CHECK-NEXT: = graph.multiply
func.func @checks_of_a_branch_prove_nothing_outside(%p: tensor<i1>, %a: !any, %b: !any) -> !any {
  %r = graph.cond %p : tensor<i1> -> !any then {
    %sum = graph.add %a, %b : !any, !any -> !any
    graph.yield %sum : !any
  } otherwise {
    graph.yield %a : !any
  }
  %product = graph.multiply %r, %b : !any, !any -> !any
  return %product : !any
}

// -----

func.func @inner_size_cannot_escape(%s: tensor<9x4xi1>) {
  // expected-error @+1 {{result 0 has the size 'k', which exists only inside its region}}
  %r = graph.scan %s in_axes = [0], out_axes = [0] : tensor<9x4xi1> -> tensor<9x?x1xi64>
      body(%x: tensor<4xi1>) {
    %found = graph.nonzero %x symbol = "k" : tensor<4xi1> -> tensor<?x1xi64>
    graph.yield %found : tensor<?x1xi64>
  }
  return
}

// -----

func.func @inner_symbol_ends_with_its_region(%s: tensor<9xi64>) {
  graph.scan %s in_axes = [0], out_axes = [] : tensor<9xi64> body(%x: tensor<i64>) {
    graph.bind_size %x symbol = "k" : tensor<i64>
    graph.yield
  }
  // expected-error @+1 {{no argument's size and no earlier op defines symbol 'k'}}
  %k = graph.size value = k : tensor<i64>
  return
}

// -----

func.func @argument_with_an_undefined_symbol(%s: tensor<9x?xf32>) {
  // expected-error @+1 {{no argument's size and no earlier op defines symbol 'k'}}
  graph.scan %s in_axes = [0], out_axes = [] : tensor<9x?xf32>
      body(%x: tensor<?xf32, #graph.sizes<k>>) {
    graph.yield
  }
  return
}
