// RUN: toy-opt %s --toy-simplify | FileCheck %s

// CHECK-LABEL: @folds_follow_rules(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: return %[[X]]
func.func @folds_follow_rules(%x: i32) -> i32 {
  %a = toy.neg %x : i32 -> i32
  %b = toy.add %x, %a : i32, i32 -> i32
  %c = toy.add %x, %b : i32, i32 -> i32
  return %c : i32
}

// CHECK-LABEL: @rule_for_any_op(
// CHECK-NEXT: toy.op fast
// CHECK-NEXT: return
func.func @rule_for_any_op(%c: i1) {
  cf.assert %c, "dropped" {toy.drop}
  toy.op {toy.drop}
  toy.op fast
  return
}
