// Every op prints as it was written, also after a trip through the generic form and bytecode.
// RUN: ferrule-opt %s | FileCheck %s
// RUN: ferrule-opt %s --mlir-print-op-generic | ferrule-opt | FileCheck %s
// RUN: ferrule-opt %s --emit-bytecode | ferrule-opt | FileCheck %s

!matrix = !kernel.buffer<?x4xf32>

// CHECK-LABEL: kernel.func @"types of parameters"(
// CHECK-SAME: !kernel.buffer<?x4xf32>,
// CHECK-SAME: !kernel.buffer<ui8>,
// CHECK-SAME: !kernel.buffer<0x3xbf16, si32>,
// CHECK-SAME: !kernel.buffer<2xi32>,
// CHECK-SAME: !kernel.indices<2xindex>,
// CHECK-SAME: !kernel.indices<3xsi16>,
// CHECK-SAME: !kernel.indices<1xui32>,
// CHECK-SAME: f16) attributes {note} {
kernel.func @"types of parameters"(
    %a: !kernel.buffer<?x4xf32, index>, %b: !kernel.buffer<ui8>, %c: !kernel.buffer<0x3xbf16, i32>,
    %d: !kernel.buffer<2xsi32>, %e: !kernel.indices<2xindex>, %f: !kernel.indices<3xi16>,
    %g: !kernel.indices<1xui32>, %h: f16) attributes {note} {
}

// CHECK-LABEL: kernel.func @nothing() {
kernel.func @nothing() {}

// CHECK-LABEL: @accesses(
// CHECK-SAME: %[[X:[^:]+]]: !kernel.buffer<?x4xf32>, %[[I:[^:]+]]: index, %[[J:[^:]+]]: i32,
// CHECK-SAME: %[[AT:[^:]+]]: !kernel.indices<2xsi32>, %[[M:[^:]+]]: i1
kernel.func @accesses(%x: !matrix, %i: index, %j: i32, %at: !kernel.indices<2xsi32>, %m: i1) {
  // CHECK: kernel.load %[[X]][%[[I]], %[[J]] : i32] : !kernel.buffer<?x4xf32> -> f32
  %0 = kernel.load %x[%i, %j : i32] : !matrix -> f32
  // CHECK: kernel.load %[[X]][%[[AT]] : !kernel.indices<2xsi32>] if %[[M]] {note} : {{.+}} -> i32
  %1 = kernel.load %x[%at : !kernel.indices<2xsi32>] if %m {note} : !matrix -> i32
  %lanes = arith.constant dense<[0, 2]> : vector<2xi32>
  %mask = arith.constant dense<true> : vector<2xi1>
  // CHECK: kernel.load %[[X]][%{{.+}} : vector<2xi32>] if %{{.+}} : {{.+}} -> vector<2xf32>
  %2 = kernel.load %x[%lanes : vector<2xi32>] if %mask : !matrix -> vector<2xf32>
  // CHECK: kernel.store %{{.+}}, %[[X]][%[[I]]] if %{{.+}} : vector<2xf32>, !kernel.buffer<?x4xf32>
  kernel.store %2, %x[%i] if %mask : vector<2xf32>, !matrix
  // CHECK: %[[S:.+]] = kernel.scratch : !kernel.buffer<f32>
  %s = kernel.scratch : !kernel.buffer<f32>
  // CHECK: kernel.store %{{.+}}, %[[S]][] : f32, !kernel.buffer<f32>
  kernel.store %0, %s[] : f32, !kernel.buffer<f32>
  // CHECK: kernel.prefetch %[[X]][%[[I]]] : !kernel.buffer<?x4xf32>
  kernel.prefetch %x[%i] : !matrix
  // CHECK: kernel.prefetch distant %[[X]][%[[I]]] : !kernel.buffer<?x4xf32>
  kernel.prefetch distant %x[%i] : !matrix
}

// CHECK-LABEL: @loops(
// CHECK-SAME: %[[N:[^:]+]]: index, %[[M:[^:]+]]: i32, %[[X:[^:]+]]: f32
kernel.func @loops(%n: index, %m: i32, %x: f32) {
  // CHECK: kernel.parallel (%{{.+}} < %[[N]], %{{.+}} < %[[N]]) {
  kernel.parallel (%i < %n, %j < %n) {
    // CHECK: kernel.reduce argmax i32 (%{{.+}} < %[[M]]) -> i64 attributes {note} {
    // CHECK-NEXT: kernel.yield %[[X]] : f32
    %0 = kernel.reduce argmax i32 (%k < %m) -> i64 attributes {note} {
      kernel.yield %x : f32
    }
  }
  // CHECK: kernel.parallel () {
  kernel.parallel () {}
  // CHECK: kernel.ordered i32 (%{{.+}} < %[[M]]) {
  // CHECK-NEXT: kernel.prefix_sum %[[X]] : f32 -> f32
  kernel.ordered i32 (%i < %m) {
    %0 = kernel.prefix_sum %x : f32 -> f32
  }
  // CHECK: kernel.grid (%{{.+}} < %[[N]]) cost %[[X]] {
  kernel.grid (%i < %n) cost %x {}
}

// CHECK-LABEL: @buffers(
// CHECK-SAME: %[[N:[^:]+]]: index
func.func @buffers(%n: index) {
  // CHECK: %[[A:.+]] = kernel.alloc %[[N]] : index -> !kernel.buffer<?x4xf32>
  %a = kernel.alloc %n : index -> !matrix
  // CHECK: kernel.output index = 0 : !kernel.buffer<2xi1>
  %0 = kernel.output index = 0 : !kernel.buffer<2xi1>
  // CHECK: kernel.weight name = "fc.bias" : !kernel.buffer<4xf32>
  %1 = kernel.weight name = "fc.bias" : !kernel.buffer<4xf32>
  // CHECK: kernel.state index = 1 : !kernel.buffer<4xf32>
  %2 = kernel.state index = 1 : !kernel.buffer<4xf32>
  // CHECK: kernel.constant value = dense<[1, 2]> : tensor<2xi8> : !kernel.buffer<2xi8>
  %3 = kernel.constant value = dense<[1, 2]> : tensor<2xi8> : !kernel.buffer<2xi8>
  // CHECK: kernel.view %[[A]], %[[N]] : !kernel.buffer<?x4xf32>, index -> !kernel.buffer<?xui8>
  %4 = kernel.view %a, %n : !matrix, index -> !kernel.buffer<?xui8>
  // CHECK: kernel.dim %[[A]] axis = 0 : !kernel.buffer<?x4xf32> -> i32
  %5 = kernel.dim %a axis = 0 : !matrix -> i32
  return
}

// CHECK-LABEL: @indices(
// CHECK-SAME: %[[N:[^:]+]]: index, %[[M:[^:]+]]: i32,
// CHECK-SAME: {kernel.sizes = #kernel.sizes<2 * n + 1, 4>}
func.func @indices(%n: index, %m: i32, %x: !matrix {kernel.sizes = #kernel.sizes<1 + n + n, 4>}) {
  // CHECK: kernel.rebind %[[N]] : index -> ui16
  %0 = kernel.rebind %n : index -> ui16
  // CHECK: %[[LIST:.+]] = kernel.pack %[[N]], %[[M]] : index, i32 -> !kernel.indices<2xsi64>
  %list = kernel.pack %n, %m : index, i32 -> !kernel.indices<2xsi64>
  // CHECK: kernel.extract %[[LIST]] position = 1 : !kernel.indices<2xsi64> -> index
  %1 = kernel.extract %list position = 1 : !kernel.indices<2xsi64> -> index
  // CHECK: kernel.product %[[N]], %[[N]] : index, index -> index
  %2 = kernel.product %n, %n : index, index -> index
  // CHECK: %[[FITS:.+]] = kernel.fits %[[N]], %{{.+}} bits = 32, bounds = #kernel.sizes<4 * v0, v1>
  %fits = kernel.fits %n, %m bits = 32, bounds = #kernel.sizes<v0 * 4, v1> : index, i32 -> i1
  // CHECK: kernel.check %[[FITS]], %[[N]] error = shape, message = "{0} is large" : i1, index
  kernel.check %fits, %n error = shape, message = "{0} is large" : i1, index
  return
}

func.func private @pair(%i: i64) -> (i64, f32) {
  %x = arith.constant 1.0 : f32
  return %i, %x : i64, f32
}

// CHECK-LABEL: @calls(
// CHECK-SAME: %[[N:[^:]+]]: index, %[[X:[^:]+]]: f32
func.func @calls(%n: index, %x: f32) {
  // CHECK: kernel.launch @nothing() {note}
  kernel.launch @nothing() {note}
  // A launch and a call may differ from their callee in widths.
  // CHECK: kernel.launch @loops(%[[N]], %[[N]], %[[X]]) : index, index, f32
  kernel.launch @loops(%n, %n, %x) : index, index, f32
  // CHECK: kernel.call @pair(%[[N]]) : index -> i32, f32
  %0:2 = kernel.call @pair(%n) : index -> i32, f32
  return
}
