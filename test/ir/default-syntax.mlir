// RUN: toy-opt %s --verify-roundtrip | toy-opt | FileCheck %s
// RUN: toy-opt %s --mlir-print-op-generic --mlir-print-debuginfo | toy-opt | FileCheck %s
// RUN: toy-opt %s --mlir-print-debuginfo | toy-opt | FileCheck %s
// RUN: toy-opt %s --emit-bytecode | toy-opt | FileCheck %s

// CHECK-LABEL: @operands_and_results(
// CHECK-SAME: %[[X:[^:]+]]: i32, %[[Y:[^:]+]]: f32
func.func @operands_and_results(%x: i32, %y: f32) {
  // CHECK-NEXT: = toy.op : i8{{$}}
  %a = toy.op : i8
  // CHECK-NEXT: toy.op %[[X]], %[[Y]] : i32, f32{{$}}
  toy.op %x, %y : i32, f32
  // CHECK-NEXT: :2 = toy.op %[[X]] : i32 -> i1, i2{{$}}
  %b:2 = toy.op %x : i32 -> i1, i2
  // CHECK-NEXT: %[[F:.+]] = toy.op : (i32) -> i32{{$}}
  %f = toy.op : (i32) -> i32
  // CHECK-NEXT: = toy.op %[[F]] : (i32) -> i32 -> () -> (){{$}}
  %g = toy.op %f : (i32) -> i32 -> () -> ()
  return
}

// CHECK-LABEL: @bare_op_leaves_the_next_alone(
func.func @bare_op_leaves_the_next_alone() {
  // CHECK-NEXT: toy.op {}
  // CHECK-NEXT: = toy.op : i8
  "toy.op"() : () -> ()
  %a = toy.op : i8
  // CHECK-NEXT: toy.op fast
  // CHECK-NEXT: return
  toy.op fast
  return
}

// CHECK-LABEL: @attributes(
func.func @attributes(%x: i32) {
  // CHECK-NEXT: toy.op %{{.+}} n = -9223372036854775808, axes = [1, 0], on = true, fast, text = "a\22b", mode = up : i32
  toy.op %x mode = up, fast, text = "a\"b", on = true, axes = [1, 0], n = -9223372036854775808 : i32
  // CHECK-NEXT: toy.op axes = [], text = "", mode = "two words" : i32
  %a = toy.op axes = [], text = "", mode = "two words" : i32
  // CHECK-NEXT: toy.op to = @a::@b, of = tensor<2xf32>, list = [1, "a"] : i32
  %b = toy.op to = @a::@b, of = tensor<2xf32>, list = [1, "a"] : i32
  // CHECK-NEXT: toy.op n = 1 {note = 2 : i8, other} : i32
  %c = toy.op {n = 1, other, note = 2 : i8} : i32
  return
}

// MLIR's parser lets many attributes end in `: type`.
// CHECK-LABEL: @attribute_before_types(
func.func @attribute_before_types(%x: i32) {
  // CHECK-NEXT: extra = #toy.tags<1, "a"> : i32, i32 -> i8
  %a = toy.op %x, %x extra = #toy.tags<1, "a"> : i32, i32 -> i8
  // CHECK-NEXT: extra = #toy.tags : tensor<2xf32, #toy.tags<2>>
  %b = toy.op extra = #toy.tags : tensor<2xf32, #toy.tags<2>>
  // CHECK-NEXT: extra = dense<[1, 2]> : tensor<2xi8> : i8
  %c = toy.op extra = dense<[1, 2]> : tensor<2xi8> : i8
  // CHECK-NEXT: extra = 3 : i64 : i8
  %d = toy.op {extra = 3} : i8
  // CHECK-NEXT: extra = "text" {} : i8
  %e = toy.op {extra = "text"} : i8
  // CHECK-NEXT: extra = #arith.fastmath<fast> {} : i8
  %f = toy.op {extra = #arith.fastmath<fast>} : i8
  // CHECK-NEXT: extra = unit : i8
  %g = toy.op {extra} : i8
  return
}

// CHECK-LABEL: @regions(
func.func @regions(%x: i32) {
  // CHECK-NEXT: = toy.scope %{{.+}} {note} : i32 -> i32 body(%[[A:.+]]: i32, %{{.+}}: f32) {
  // CHECK-NEXT:   toy.yield %[[A]] : i32
  %a = toy.scope %x {note} : i32 -> i32 body(%a: i32, %b: f32) {
    toy.yield %a : i32
  }
  // CHECK: toy.scope body {
  // CHECK-NEXT: cf.br ^[[NEXT:.+]]
  // CHECK-NEXT: ^[[NEXT]]:
  // CHECK-NEXT: toy.yield{{$}}
  toy.scope body {
    cf.br ^next
  ^next:
    toy.yield
  }
  // CHECK: toy.any first {
  // CHECK-NEXT: } others(%{{.+}}: i1) {
  // CHECK-NEXT: } others {
  toy.any first {} others(%c: i1) {} others {}
  return
}
