// Upstream's passes know which operands a jump passes on.

// RUN: toy-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @unused_block_argument(
// CHECK-SAME: %[[X:[^:]+]]: i32, %[[Y:[^:]+]]: f32
// CHECK-NEXT: toy.switch %[[X]] [^bb1, ^bb2] : i32
// CHECK-NEXT: ^bb1: //
// CHECK-NEXT: return %[[X]]
func.func @unused_block_argument(%x: i32, %y: f32) -> i32 {
  toy.switch %x, %y [^first, ^second] : i32, f32
^first(%unused: f32):
  return %x : i32
^second:
  %n = toy.neg %x : i32 -> i32
  return %n : i32
}
