// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --kernel-plan-memory | FileCheck %s

!b = !kernel.buffer<8xf32>
!large = !kernel.buffer<9xf64>
!dynamic = !kernel.buffer<?xf32>

kernel.func @step(%to: !b, %from: !b) {}
kernel.func @use_large(%x: !large) {}
kernel.func @use_dynamic(%x: !dynamic) {}

// The first temporary and the third share; the second lives beside each.
// CHECK-LABEL: func.func @chain(
// CHECK-NEXT: %[[BLOCK:.+]] = kernel.alloc : !kernel.buffer<32xui8>
// CHECK-NEXT: %[[A:.+]] = kernel.view %[[BLOCK]]
// CHECK: %[[B:.+]] = kernel.alloc : !kernel.buffer<8xf32>
// CHECK-NEXT: kernel.launch @step(%[[B]], %[[A]])
// CHECK-NEXT: %[[C:.+]] = kernel.view %[[BLOCK]]
// CHECK: %[[Y:.+]] = kernel.output index = 0
// CHECK-NEXT: kernel.launch @step(%[[Y]], %[[C]])
func.func @chain(%x: !b) -> !b {
  %a = kernel.alloc : !b
  kernel.launch @step(%a, %x) : !b, !b
  %b = kernel.alloc : !b
  kernel.launch @step(%b, %a) : !b, !b
  %c = kernel.alloc : !b
  kernel.launch @step(%c, %b) : !b, !b
  %y = kernel.alloc : !b
  kernel.launch @step(%y, %c) : !b, !b
  return %y : !b
}

// CHECK-LABEL: func.func @block_holds_its_largest_tenant(
// CHECK-SAME: %[[N:[^:]+]]:
// CHECK: %[[BYTES:.+]] = kernel.product %[[N]], %c4
// CHECK: %[[MOST:.+]] = arith.maxsi %c72, %[[BYTES]]
// CHECK: kernel.alloc %[[MOST]] : index -> !kernel.buffer<?xui8>
// CHECK-NOT: kernel.alloc
// CHECK: return
func.func @block_holds_its_largest_tenant(%n: index) {
  %a = kernel.alloc : !large
  kernel.launch @use_large(%a) : !large
  %b = kernel.alloc %n : index -> !dynamic
  kernel.launch @use_dynamic(%b) : !dynamic
  return
}

// CHECK-LABEL: func.func @size_known_too_late(
// CHECK-NOT: kernel.view
// CHECK: return
func.func @size_known_too_late(%n: index) {
  %a = kernel.alloc : !large
  kernel.launch @use_large(%a) : !large
  %m = arith.addi %n, %n : index
  %b = kernel.alloc %m : index -> !dynamic
  kernel.launch @use_dynamic(%b) : !dynamic
  return
}

// CHECK-LABEL: func.func @view_keeps_its_source_alive(
// CHECK-NOT: xui8
// CHECK: return
func.func @view_keeps_its_source_alive() {
  %a = kernel.alloc : !large
  %view = kernel.view %a : !large -> !b
  %b = kernel.alloc : !b
  kernel.launch @step(%b, %view) : !b, !b
  return
}

// CHECK-LABEL: func.func @buffer_that_cannot_be_followed(
// CHECK-NOT: kernel.view
// CHECK: return
func.func @buffer_that_cannot_be_followed(%x: !b, %c: i1) {
  %a = kernel.alloc : !b
  %chosen = arith.select %c, %a, %x : !b
  %b = kernel.alloc : !b
  kernel.launch @step(%b, %chosen) : !b, !b
  return
}

// -----

func.func @returns_an_argument(%x: !kernel.buffer<f32>) -> !kernel.buffer<f32> {
  // expected-error @+1 {{result 0 must be a kernel.alloc of its own from the function's first block}}
  return %x : !kernel.buffer<f32>
}

// -----

func.func @returns_one_buffer_twice() -> (!kernel.buffer<f32>, !kernel.buffer<f32>) {
  %y = kernel.alloc : !kernel.buffer<f32>
  // expected-error @+1 {{result 1 must be a kernel.alloc of its own}}
  return %y, %y : !kernel.buffer<f32>, !kernel.buffer<f32>
}
