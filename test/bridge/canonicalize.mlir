// RUN: toy-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @folds_to_a_constant(
// CHECK-NEXT: %[[C:.+]] = toy.constant value = 5 : i32
// CHECK-NEXT: return %[[C]], %[[C]]
func.func @folds_to_a_constant() -> (i32, i32) {
  %a = toy.constant value = 2 : i32
  %b = toy.constant value = 3 : i32
  %c = toy.add %a, %b : i32, i32 -> i32
  %d = toy.constant value = 5 : i32
  return %c, %d : i32, i32
}

// The fold looks only at its right operand.
// CHECK-LABEL: @commutes_and_folds_to_a_value(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: return %[[X]]
func.func @commutes_and_folds_to_a_value(%x: i32) -> i32 {
  %zero = toy.constant value = 0 : i32
  %a = toy.add %zero, %x : i32, i32 -> i32
  return %a : i32
}

// CHECK-LABEL: @keeps_the_result_type(
// CHECK: toy.add
func.func @keeps_the_result_type(%x: i32) -> i8 {
  %zero = toy.constant value = 0 : i32
  %a = toy.add %x, %zero : i32, i32 -> i8
  return %a : i8
}

// CHECK-LABEL: @applies_the_ops_own_rule(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: return %[[X]]
func.func @applies_the_ops_own_rule(%x: i32) -> i32 {
  %a = toy.neg %x : i32 -> i32
  %b = toy.neg %a : i32 -> i32
  return %b : i32
}

// CHECK-LABEL: @removes_what_is_unused(
// CHECK-NEXT: return
func.func @removes_what_is_unused(%x: i32) {
  %a = toy.div %x, %x : i32, i32 -> i32
  %cell = toy.new : !toy.token
  %b = toy.load %cell : !toy.token -> i32
  %c = toy.scope : i32 body {
    toy.yield %b : i32
  }
  return
}

// CHECK-LABEL: @keeps_effects(
// CHECK-NEXT: toy.op
// CHECK-NEXT: toy.scope
// CHECK-NEXT: toy.store
func.func @keeps_effects(%cell: !toy.token) {
  %a = toy.op : i32
  toy.scope body {
    toy.store %cell : !toy.token
    toy.yield
  }
  return
}
