// RUN: ferrule-opt %s --kernel-hoist-init | FileCheck %s
// RUN: ferrule-opt %s --kernel-hoist-init -o %t && ferrule-opt %t --kernel-hoist-init | diff %t -

!b = !kernel.buffer<1xf32>

kernel.func @add(%y: !b, %p: !b, %q: !b) {
  %c0 = arith.constant 0 : index
  %0 = kernel.load %p[%c0] : !b -> f32
  %1 = kernel.load %q[%c0] : !b -> f32
  %2 = arith.addf %0, %1 : f32
  kernel.store %2, %y[%c0] : f32, !b
}

// CHECK-LABEL: func.func @chain_of_weights(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: %[[STATE:.+]] = kernel.state index = 0
// CHECK-NEXT: %[[Y:.+]] = kernel.alloc
// CHECK-NEXT: kernel.launch @add(%[[Y]], %[[STATE]], %[[X]])
// CHECK-NEXT: return %[[Y]]
func.func @chain_of_weights(%x: !b) -> !b {
  %w = kernel.weight name = "w" : !b
  %twice = kernel.alloc : !b
  kernel.launch @add(%twice, %w, %w) : !b, !b, !b
  %thrice = kernel.alloc : !b
  kernel.launch @add(%thrice, %twice, %w) : !b, !b, !b
  %y = kernel.alloc : !b
  kernel.launch @add(%y, %thrice, %x) : !b, !b, !b
  return %y : !b
}

// CHECK-LABEL: func.func @result_stays(
// CHECK: kernel.launch
// CHECK-NEXT: return
func.func @result_stays() -> !b {
  %w = kernel.weight name = "w" : !b
  %y = kernel.alloc : !b
  kernel.launch @add(%y, %w, %w) : !b, !b, !b
  return %y : !b
}

// CHECK-LABEL: func.func @buffer_written_again_stays(
// CHECK-COUNT-2: kernel.launch
// CHECK-NEXT: return
func.func @buffer_written_again_stays(%x: !b) {
  %w = kernel.weight name = "w" : !b
  %t = kernel.alloc : !b
  kernel.launch @add(%t, %w, %w) : !b, !b, !b
  kernel.launch @add(%t, %t, %x) : !b, !b, !b
  return
}

// Only what a call reads is kept.
// CHECK-LABEL: func.func @init() attributes {kernel.init}
// CHECK-DAG: %[[W:.+]] = kernel.weight name = "w"
// CHECK-DAG: %[[TWICE:.+]] = kernel.alloc
// CHECK: kernel.launch @add(%[[TWICE]], %[[W]], %[[W]])
// CHECK-NEXT: %[[STATE:.+]] = kernel.state index = 0
// CHECK-NEXT: kernel.launch @add(%[[STATE]], %[[TWICE]], %[[W]])
// CHECK-NEXT: return
