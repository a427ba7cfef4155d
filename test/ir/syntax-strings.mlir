// What a syntax string prints parses back, in both the custom and the generic form.

// RUN: toy-opt %s | toy-opt | FileCheck %s --strict-whitespace
// RUN: toy-opt %s --mlir-print-op-generic | toy-opt | FileCheck %s --strict-whitespace

// CHECK-LABEL: @inferred_result
func.func @inferred_result(%x: !toy.num<8>) -> !toy.num<24> {
  // CHECK: %0 = toy.widen %arg0 by 16 {note} : !toy.num<8>{{$}}
  %y = toy.widen %x by 16 {note} : !toy.num<8>
  return %y : !toy.num<24>
}

// CHECK-LABEL: @optional_parts
func.func @optional_parts(%x: f32) {
  // CHECK-NEXT: toy.most %arg0 : f32{{$}}
  %a = toy.most %x : f32
  // CHECK-NEXT: toy.most exact %arg0, %0, %0 up to 2.500000e+00 : f32{{$}}
  %b = toy.most exact %x, %a, %a up to 2.5 : f32
  // CHECK-NEXT: toy.most %arg0 up to 0x7FF0000000000000 : f32{{$}}
  %c = toy.most %x up to 0x7FF0000000000000 : f32
  return
}

// CHECK-LABEL: @lists
func.func @lists(%x: f32, %i: i32) {
  // CHECK-NEXT: toy.invoke @f() : (){{$}}
  toy.invoke @f() : ()
  // CHECK-NEXT: %0:2 = toy.invoke @f(%arg0, %arg1) : (f32, i32) -> i1, i8{{$}}
  %r:2 = toy.invoke @f(%x, %i) : (f32, i32) -> i1, i8
  // CHECK-NEXT: toy.note %arg0, %arg1 : f32, i32 {k = 1 : i64}{{$}}
  toy.note %x, %i : f32, i32 {k = 1}
  return
}

// CHECK-LABEL: @ends_that_need_marking
func.func @ends_that_need_marking() {
  // CHECK-NEXT: toy.note {}{{$}}
  "toy.note"() : () -> ()
  // CHECK-NEXT: toy.tag "text" {} : i32{{$}}
  %a = "toy.tag"() {value = "text"} : () -> i32
  // CHECK-NEXT: toy.tag #toy.tags<1> : i32{{$}}
  %b = toy.tag #toy.tags<1> : i32
  return
}

// CHECK-LABEL: @regions
func.func @regions(%c: i1) {
  // CHECK-NEXT: toy.either %arg0 : i1 do {
  // CHECK-NEXT: }{{$}}
  toy.either %c : i1 do {}
  // CHECK-NEXT: toy.either %arg0 attributes {k} : i1 do (%arg1: i8) {
  // CHECK-NEXT: } else {
  toy.either %c attributes {k} : i1 do (%i: i8) {} else {}
  return
}

// CHECK-LABEL: @successors
func.func @successors(%i: i32) {
  // CHECK-NEXT: toy.jump ^bb1(%arg0 : i32){{$}}
  toy.jump ^choose(%i : i32)
^choose(%j: i32):
  // CHECK: toy.switch %0, %0 [^bb1, ^bb2, ^bb3] : i32, i32{{$}}
  toy.switch %j, %j [^choose, ^other, ^end] : i32, i32
^other:
  // CHECK: toy.jump ^bb3{{$}}
  toy.jump ^end
^end:
  return
}
