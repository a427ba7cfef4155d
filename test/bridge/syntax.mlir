// RUN: toy-opt %s --verify-roundtrip | toy-opt | FileCheck %s
// RUN: toy-opt %s --emit-bytecode | toy-opt | FileCheck %s

// CHECK-LABEL: @types(!toy.num<8>, !toy.token, !toy.grid<2x?x!toy.num<4>>, !toy.grid<f32>)
func.func private @types(!toy.num<8>, !toy.token<>, !toy.grid<2x?x!toy.num<4>>, !toy.grid<f32>)

// CHECK-LABEL: @attributes(tensor<?xf32, #toy.tags<1, 2 : i8, #toy.tags<"a", !toy.token>>>)
func.func private @attributes(tensor<?xf32, #toy.tags<1, 2 : i8, #toy.tags<"a", !toy.token>>>)

// CHECK-LABEL: toy.routine @"two words" attributes {note} {
toy.routine @"two words" attributes {note} {
  // CHECK-NEXT: %[[A:.+]] = toy.op
  %a = toy.op : i32
  // CHECK-NEXT: toy.let %[[A]] : i32 as %[[B:.+]] attributes {note} {
  // CHECK-NEXT: toy.op %[[B]]
  toy.let %a : i32 as %b attributes {note} {
    toy.op %b : i32
  }
}

// CHECK-LABEL: toy.routine @empty {
// CHECK-NEXT: }
toy.routine @empty {}
