// RUN: toy-opt %s --cse --loop-invariant-code-motion | FileCheck %s

// CHECK-LABEL: @merges_equal_ops(
// CHECK-NEXT: %[[A:.+]] = toy.add
// CHECK-NEXT: %[[B:.+]] = toy.div
// CHECK-NEXT: toy.op %[[A]], %[[A]], %[[B]], %[[B]]
func.func @merges_equal_ops(%x: i32, %y: i32) {
  %a = toy.add %x, %y : i32, i32 -> i32
  %b = toy.add %y, %x : i32, i32 -> i32
  %c = toy.div %x, %y : i32, i32 -> i32
  %d = toy.div %x, %y : i32, i32 -> i32
  toy.op %a, %b, %c, %d : i32, i32, i32, i32
  return
}

// CHECK-LABEL: @keeps_others_apart(
// CHECK-COUNT-2: toy.constant
// CHECK-COUNT-2: toy.new
func.func @keeps_others_apart() {
  %a = toy.constant value = 1 : i32
  %b = toy.constant value = 2 : i32
  %c = toy.new : i32
  %d = toy.new : i32
  toy.op %a, %b, %c, %d : i32, i32, i32, i32
  return
}

// CHECK-LABEL: @merges_reads_until_a_write(
// CHECK-NEXT: toy.load
// CHECK-NEXT: toy.store
// CHECK-NEXT: toy.load
func.func @merges_reads_until_a_write(%cell: !toy.token) -> (i32, i32, i32) {
  %a = toy.load %cell : !toy.token -> i32
  %b = toy.load %cell : !toy.token -> i32
  toy.store %cell : !toy.token
  %c = toy.load %cell : !toy.token -> i32
  return %a, %b, %c : i32, i32, i32
}

// CHECK-LABEL: @hoists_only_what_cannot_fail(
// CHECK-NEXT: toy.neg
// CHECK-NEXT: scf.for
// CHECK-NEXT: toy.div
// CHECK-NEXT: toy.scope
func.func @hoists_only_what_cannot_fail(%n: index, %x: i32) {
  scf.for %i = %n to %n step %n {
    %a = toy.neg %x : i32 -> i32
    %b = toy.div %x, %x : i32, i32 -> i32
    %c = toy.scope : i32 body {
      %d = toy.div %a, %x : i32, i32 -> i32
      toy.yield %d : i32
    }
    toy.op %a, %b, %c : i32, i32, i32
  }
  return
}
