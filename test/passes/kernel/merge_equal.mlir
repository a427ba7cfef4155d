// RUN: ferrule-opt %s --split-input-file --kernel-merge-equal \
// RUN:   | FileCheck %s --implicit-check-not=kernel.func

!floats = !kernel.buffer<8xf32>

// The count is 8 in every launch; the position differs.
// CHECK-LABEL: kernel.func @first(%{{[^:]+}}: !kernel.buffer<8xf32>, %{{[^:]+}}: index, %{{[^:]+}}: f32)
// CHECK: %[[COUNT:.+]] = arith.constant 8 : index
// CHECK: kernel.ordered (%{{.+}} < %[[COUNT]])
kernel.func @first(%y: !floats, %count: index, %at: index, %v: f32) {
  kernel.ordered (%i < %count) { kernel.store %v, %y[%at] : f32, !floats }
}
kernel.func @second(%z: !floats, %count: index, %at: index, %v: f32) {
  kernel.ordered (%i < %count) { kernel.store %v, %z[%at] : f32, !floats }
}

// CHECK: func.func @equal_kernels(
// CHECK: kernel.launch @first(%{{[^,]+}}, %c0, %{{[^,]+}})
// CHECK: kernel.launch @first(%{{[^,]+}}, %c1, %{{[^,]+}})
func.func @equal_kernels(%y: !floats, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  kernel.launch @first(%y, %c8, %c0, %v) : !floats, index, index, f32
  kernel.launch @second(%y, %c8, %c1, %v) : !floats, index, index, f32
  return
}

// -----

// Each differs from the first in one thing.
// CHECK-LABEL: kernel.func @original(
kernel.func @original(%y: !kernel.buffer<i1>, %a: f32, %b: f32) {
  %0 = arith.cmpf olt, %a, %b : f32
  kernel.store %0, %y[] : i1, !kernel.buffer<i1>
}
// CHECK: kernel.func @operand_order(
kernel.func @operand_order(%y: !kernel.buffer<i1>, %a: f32, %b: f32) {
  %0 = arith.cmpf olt, %b, %a : f32
  kernel.store %0, %y[] : i1, !kernel.buffer<i1>
}
// CHECK: kernel.func @attribute(
kernel.func @attribute(%y: !kernel.buffer<i1>, %a: f32, %b: f32) {
  %0 = arith.cmpf ole, %a, %b : f32
  kernel.store %0, %y[] : i1, !kernel.buffer<i1>
}
// CHECK: kernel.func @type(
kernel.func @type(%y: !kernel.buffer<i1>, %a: f64, %b: f64) {
  %0 = arith.cmpf olt, %a, %b : f64
  kernel.store %0, %y[] : i1, !kernel.buffer<i1>
}

// -----

// CHECK-LABEL: kernel.func @line_1(
kernel.func @line_1(%c: i1) {
  kernel.check %c error = index, message = "no" : i1 loc("net.py":1:1)
}
// CHECK: kernel.func @line_2(
kernel.func @line_2(%c: i1) {
  kernel.check %c error = index, message = "no" : i1 loc("net.py":2:1)
}
kernel.func @line_2_again(%c: i1) {
  kernel.check %c error = index, message = "no" : i1 loc("net.py":2:1)
}

// -----

// A launch in a nested module means that module's kernel.
// CHECK-LABEL: kernel.func @outer(
kernel.func @outer() {}
kernel.func @same_name() {}
module {
  // CHECK: kernel.func @same_name(
  kernel.func @same_name(%i: index) {}
  func.func @nested(%i: index) {
    // CHECK: kernel.launch @same_name(
    kernel.launch @same_name(%i) : index
    return
  }
}
