// RUN: toy-opt %s --inline --symbol-dce | FileCheck %s --implicit-check-not=@unused \
// RUN:   --implicit-check-not=@negate

toy.routine @unused attributes {sym_visibility = "private"} {}
// CHECK: toy.routine @called
toy.routine @called attributes {sym_visibility = "private"} {}
// CHECK: toy.routine @named_in_a_parameter
toy.routine @named_in_a_parameter attributes {sym_visibility = "private"} {}

// CHECK: toy.routine @public
toy.routine @public {
  toy.run callee = @called
  toy.op extra = #toy.tags<@named_in_a_parameter>
}

func.func private @negate(%x: i32) -> i32 {
  %a = toy.neg %x : i32 -> i32
  return %a : i32
}

// CHECK-LABEL: @inlines_into_a_region(
// CHECK-NEXT: toy.scope
// CHECK-NEXT: toy.neg
func.func @inlines_into_a_region(%x: i32) -> i32 {
  %a = toy.scope : i32 body {
    %b = func.call @negate(%x) : (i32) -> i32
    toy.yield %b : i32
  }
  return %a : i32
}
