// RUN: ferrule-opt %s --split-input-file --graph-simplify --verify-diagnostics | FileCheck %s

// The callee's sizes follow from each call, and even its unused op is checked.
// CHECK-NOT: func.func private
// CHECK-LABEL: @caller(
// CHECK-NEXT: graph.check 1 le _0
// CHECK-NEXT: graph.exp {{.+}} -> tensor<?xf32, #graph.sizes<_0>>
// CHECK-NEXT: graph.check 1 le _1
// CHECK-NEXT: graph.exp {{.+}} -> tensor<?xf32, #graph.sizes<_1>>
// CHECK-NEXT: return
func.func private @callee(%x: tensor<?xf32>) -> tensor<?xf32> {
  %unused = graph.max %x axes = [0] : tensor<?xf32> -> tensor<f32>
  %0 = graph.exp %x : tensor<?xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
func.func @caller(%x: tensor<?xf32>, %y: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %0 = call @callee(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = call @callee(%y) : (tensor<?xf32>) -> tensor<?xf32>
  return %0, %1 : tensor<?xf32>, tensor<?xf32>
}

// -----

func.func @recursive(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{cannot inline @recursive: it is recursive or has no body}}
  %0 = call @recursive(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func private @external(tensor<f32>) -> tensor<f32>
func.func @calls_a_declaration(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{cannot inline @external}}
  %0 = call @external(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// CHECK-LABEL: @without_tensors(
// CHECK-NEXT: arith.addi
// CHECK-NEXT: arith.addi
// CHECK-NEXT: call @helper
// CHECK: func.func private @helper
func.func @without_tensors(%n: i32) {
  %0 = arith.addi %n, %n : i32
  %1 = arith.addi %n, %n : i32
  call @helper() : () -> ()
  return
}
func.func private @helper() {
  return
}
