// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --graph-simplify | FileCheck %s

!line = !kernel.buffer<?xf32>

// CHECK-NOT: kernel.func
// CHECK-LABEL: @an_elementwise_loop_becomes_graph_ops
// CHECK-SAME: (%[[X:[^:]+]]:
// CHECK: %[[Y:.+]] = graph.exp %[[X]]
// CHECK: return %[[Y]]
// CHECK-NOT: func.func
kernel.func @loop(%out: !line, %x: !line) {
  %n = kernel.dim %out axis = 0 : !line -> index
  kernel.parallel (%i < %n) {
    %v = kernel.load %x[%i] : !line -> f32
    %e = kernel.apply %v function = exp, dtype = f32 : f32 -> f32
    kernel.store %e, %out[%i] : f32, !line
  }
}

func.func @an_elementwise_loop_becomes_graph_ops(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<8xf32>
  return %y : tensor<8xf32>
}

func.func private @op(%out: !line {kernel.result}, %x: !line {kernel.read_only}) {
  kernel.launch @loop(%out, %x) : !line, !line
  return
}

// -----

!line = !kernel.buffer<?xf32>
!some = tensor<?xf32, #graph.sizes<_m>>

// CHECK-LABEL: func.func @any_other_stays_behind_its_checks
// CHECK-NEXT: graph.check _m eq 8
// CHECK-NEXT: = graph.custom
// CHECK-NEXT: return
func.func @any_other_stays_behind_its_checks(%x: !some) -> tensor<8xf32> {
  %y = graph.custom %x callee = @op : !some -> tensor<8xf32>
  return %y : tensor<8xf32>
}

func.func private @op(%out: !line {kernel.result, kernel.sizes = #kernel.sizes<n>},
                      %x: !line {kernel.read_only, kernel.sizes = #kernel.sizes<n>})
    attributes {kernel.name = "op"} {
  kernel.print format = "not elementwise" {}
  return
}

// -----

func.func @op(%x: !kernel.buffer<8xf32>) {
  return
}

func.func @public_callee(%x: tensor<8xf32>) {
  // expected-error @+1 {{@op is not a private func.func with a body}}
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<8xf32>
  return
}

// -----

func.func private @op(%x: !kernel.buffer<8xf32>) {
  return
}

func.func @no_result(%x: tensor<8xf32>) {
  // expected-error @+1 {{needs a result}}
  graph.custom %x callee = @op : tensor<8xf32>
  return
}

// -----

func.func private @op(%x: !kernel.buffer<8xf32>) {
  return
}

func.func @devices(%x: tensor<8xf32>) {
  // expected-error @+1 {{its tensors are on different devices: cpu and gpu:0}}
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<8xf32, #graph.sizes<8 on gpu:0>>
  return
}

// -----

func.func private @op(%x: !kernel.buffer<8xf32>, %y: !kernel.buffer<8xf32>) {
  return
}

func.func @counts(%x: tensor<8xf32>) {
  // expected-error @+1 {{takes 2 operands and gives 2 results, not 1 and 1}}
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<8xf32>
  return
}

// -----

func.func private @op(%x: f32) {
  return
}

func.func @scalar_parameter(%x: tensor<8xf32>) {
  // expected-error @+1 {{each parameter of its callee must be a buffer}}
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<8xf32>
  return
}

// -----

func.func private @op(%x: !kernel.buffer<8xf32>) {
  return
}

func.func @update_changes_type(%x: tensor<8xf32>) {
  // expected-error @+1 {{a result must have the type of the operand that it updates}}
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<4xf32>
  return
}

// -----

func.func private @op(%x: !kernel.buffer<8xf64>) {
  return
}

func.func @dtype(%x: tensor<8xf32>) {
  // expected-error @+1 {{must be float64, but is given float32}}
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<8xf32>
  return
}

// -----

func.func private @op(%x: !kernel.buffer<8xf32>) -> !kernel.buffer<8xf32> {
  return %x : !kernel.buffer<8xf32>
}

func.func @callee_returns(%x: tensor<8xf32>) {
  // expected-error @+1 {{its callee must return nothing}}
  %y = graph.custom %x callee = @op : tensor<8xf32> -> tensor<8xf32>
  return
}
