// RUN: ferrule-opt %s --split-input-file --kernel-check-narrowings | FileCheck %s
// RUN: ferrule-opt %s --split-input-file --rebind-index-widths --verify-index-widths | FileCheck %s

// CHECK-LABEL: @a_proven_one_needs_no_check
// CHECK-NOT: kernel.check
// CHECK: return
func.func @a_proven_one_needs_no_check(%x: i64) -> i32 {
  %limit = arith.constant 1000 : i64
  %r = arith.remsi %x, %limit : i64
  %n = kernel.rebind %r : i64 -> i32
  return %n : i32
}

// -----

// CHECK-LABEL: @an_unproven_one_is_checked_once
// CHECK: kernel.check {{.*}} "kernel.rebind: {0} does not fit si32"
// CHECK-NOT: kernel.check
// CHECK: kernel.rebind %{{.+}} : i64 -> si32
func.func @an_unproven_one_is_checked_once(%x: i64) -> si32 {
  %n = kernel.rebind %x : i64 -> si32
  return %n : si32
}

// -----

// CHECK-LABEL: @signs_are_kept
// CHECK: "kernel.rebind: {0} does not fit ui64"
// CHECK: kernel.fits %{{.+}} bits = 64
// CHECK: "kernel.rebind: {0u} does not fit i64"
// CHECK-NOT: "kernel.rebind: {0u} does not fit si64"
func.func @signs_are_kept(%x: si32, %y: ui64, %z: ui32) -> (ui64, i64, si64) {
  %a = kernel.rebind %x : si32 -> ui64
  %b = kernel.rebind %y : ui64 -> i64
  %c = kernel.rebind %z : ui32 -> si64
  return %a, %b, %c : ui64, i64, si64
}

// -----

// CHECK-LABEL: @lists_and_buffers
// CHECK-COUNT-2: "kernel.rebind: {0} does not fit si32"
// CHECK: kernel.fits {{.*}} bits = 32
// CHECK: "kernel.rebind: the buffer's sizes and strides do not fit si32"
func.func @lists_and_buffers(%list: !kernel.indices<2xsi64>, %x: !kernel.buffer<?x?xf32, si64>) {
  %a = kernel.rebind %list : !kernel.indices<2xsi64> -> !kernel.indices<2xsi32>
  %b = kernel.rebind %x : !kernel.buffer<?x?xf32, si64> -> !kernel.buffer<?x?xf32, si32>
  return
}

// -----

// CHECK-LABEL: @lanes
// CHECK: vector.reduction <and>
// CHECK: "kernel.rebind: a lane does not fit i32"
func.func @lanes(%x: vector<4xi64>) -> vector<4xi32> {
  %n = kernel.rebind %x : vector<4xi64> -> vector<4xi32>
  return %n : vector<4xi32>
}

// -----

// CHECK-LABEL: func.func @launches_and_casts_narrow_too
// CHECK: "kernel.rebind: {0} does not fit i16"
// CHECK: "kernel.rebind: {0} does not fit i32"
// CHECK: kernel.launch @k(%{{.+}}) : i32
kernel.func @k(%n: i32) {
}
func.func @launches_and_casts_narrow_too(%x: index, %y: i64) {
  %n = arith.index_cast %x : index to i16
  kernel.launch @k(%y) : i64
  return
}

// -----

// CHECK-LABEL: @unproven_arithmetic_wraps
// CHECK: arith.addi %{{[^ ]+}}, %{{[^ ]+}} : i32
func.func @unproven_arithmetic_wraps(%x: i32) -> i32 {
  %sum = arith.addi %x, %x overflow<nsw> : i32
  return %sum : i32
}
