// RUN: toy-opt %s --split-input-file --verify-diagnostics --toy-lower \
// RUN:   | FileCheck %s --check-prefixes=CHECK,DEFAULT
// RUN: toy-opt %s --split-input-file --verify-diagnostics --toy-lower="carryless own-casts" \
// RUN:   | FileCheck %s --check-prefixes=CHECK,OPTIONS

!n = !toy.num<8>

// CHECK-LABEL: @converts_ops_and_types(
// CHECK-SAME: %[[X:[^:]+]]: i8) -> i8
// CHECK-NEXT: %[[C:.+]] = arith.constant 44 : i8
// DEFAULT-NEXT: %[[R:.+]] = arith.addi %[[X]], %[[C]]
// OPTIONS-NEXT: %[[R:.+]] = arith.xori %[[X]], %[[C]]
// CHECK-NEXT: return %[[R]] : i8
func.func @converts_ops_and_types(%x: !n) -> !n {
  %c = toy.constant value = 300 : !n
  %r = toy.add %x, %c : !n, !n -> !n
  return %r : !n
}

// CHECK-LABEL: @converts_control_flow(
// CHECK-NOT: toy
// CHECK: scf.for {{.*}} -> (i8)
// CHECK: call @converts_ops_and_types({{.*}}) : (i8) -> i8
// CHECK: cf.br ^{{.*}} : i8)
// CHECK-NOT: cast
func.func @converts_control_flow(%n: index, %x: !n) -> !n {
  %r = scf.for %i = %n to %n step %n iter_args(%y = %x) -> !n {
    %z = func.call @converts_ops_and_types(%y) : (!n) -> !n
    scf.yield %z : !n
  }
  cf.br ^exit(%r : !n)
^exit(%s: !n):
  return %s : !n
}

// CHECK-LABEL: @converts_a_region(
// CHECK-NEXT: toy.let %{{.+}} : i8 as %[[Y:.+]] {
// DEFAULT-NEXT: %[[OLD:.+]] = builtin.unrealized_conversion_cast %[[Y]] : i8 to !toy.num<8>
// OPTIONS-NEXT: %[[OLD:.+]] = toy.op %[[Y]] mode = cast : i8 -> !toy.num<8>
// CHECK-NEXT: toy.store %[[OLD]]
// CHECK-NEXT: toy.op fast
func.func @converts_a_region(%x: !n) {
  toy.let %x : !n as %y {
    toy.store %y : !n
    toy.op fast
  }
  return
}

// -----

func.func @op_without_a_rule(%x: i32) {
  // expected-error @+1 {{failed to legalize operation 'toy.neg'}}
  %a = toy.neg %x : i32 -> i32
  return
}

// -----

// expected-error @+1 {{failed to legalize operation 'toy.op'}}
toy.op n = 1

// -----

// expected-error @+1 {{failed to legalize operation 'func.func'}}
func.func private @type_without_a_conversion(!toy.num<65>)
