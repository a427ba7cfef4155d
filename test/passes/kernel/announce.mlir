// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --kernel-announce | FileCheck %s

!floats = !kernel.buffer<?xf32>

kernel.func @scale(%y: !floats, %s: !floats, %n: index) {
  %0 = arith.constant 0 : index
  kernel.parallel (%i < %n) {
    %x = kernel.load %y[%i] : !floats -> f32
    %factor = kernel.load %s[%0] : !floats -> f32
    %scaled = arith.mulf %x, %factor : f32
    kernel.store %scaled, %y[%i] : f32, !floats
  }
}

kernel.func @triangle(%n: index) {
  kernel.parallel (%i < %n) {
    kernel.parallel (%j < %i) {}
  }
}

// CHECK-LABEL: @main(
// CHECK: %[[N:.+]] = arith.sitofp
// CHECK: %[[OPERATIONS:.+]] = arith.mulf %[[N]],
// CHECK: kernel.announce %[[OPERATIONS]], %{{.+}} kernel = "scale"
// CHECK-NEXT: kernel.launch @scale
// CHECK-COUNT-2: arith.constant 0x7FF8000000000000 : f64
// CHECK-NEXT: kernel.announce {{.+}} kernel = "triangle"
func.func @main(%y: !floats, %s: !floats) {
  %n = kernel.dim %y axis = 0 : !floats -> index
  kernel.launch @scale(%y, %s, %n) : !floats, !floats, index
  kernel.launch @triangle(%n) : index
  return
}

// CHECK-LABEL: @init(
// CHECK-NOT: kernel.announce
func.func @init() attributes {kernel.init} {
  %n = arith.constant 4 : index
  kernel.launch @triangle(%n) : index
  return
}

// -----

func.func @rejects_other_amounts() {
  %n = arith.constant 4 : index
  // expected-error @+1 {{takes its amounts as f64}}
  kernel.announce %n, %n kernel = "k" : index, index
  return
}
