// RUN: toy-opt %s --split-input-file --verify-diagnostics

func.func @missing_word(%x: !toy.num<8>) {
  // expected-error @+1 {{expected 'by'}}
  %y = toy.widen %x 16 : !toy.num<8>
  return
}

// -----

func.func @inference_fails_in_the_parser(%x: f32) {
  // expected-error @+1 {{toy.widen: f32 is no !toy.num}}
  %y = toy.widen %x by 16 : f32
  return
}

// -----

func.func @inference_fails_in_the_verifier(%x: !toy.num<8>) {
  // expected-error @+1 {{toy.widen: cannot widen by -1}}
  %y = "toy.widen"(%x) {by = -1} : (!toy.num<8>) -> !toy.num<7>
  return
}

// -----

func.func @result_is_not_the_inferred_one(%x: !toy.num<8>) {
  // expected-error @+1 {{result 'wide' must be !toy.num<9>, but is i9}}
  %y = "toy.widen"(%x) {by = 1} : (!toy.num<8>) -> i9
  return
}

// -----

func.func @inference_never_sees_a_bad_attribute(%x: !toy.num<8>) {
  // expected-error @+1 {{attribute 'by' must be a 64-bit integer, but is "two"}}
  %y = toy.widen %x by 1 {by = "two"} : !toy.num<8>
  return
}

// -----

func.func @one_type_for_all(%x: f32, %i: i32) {
  // expected-error @+1 {{'first' and 'others' must have one type, but have f32 and i32}}
  %y = "toy.most"(%x, %x, %i) : (f32, f32, i32) -> f32
  return
}

// -----

func.func @too_few_types(%x: f32) {
  // expected-error @+1 {{expected ','}}
  toy.invoke @f(%x, %x) : (f32)
  return
}

// -----

func.func @float_attribute(%x: f32) {
  // expected-error @+1 {{attribute 'limit' must be a 64-bit float, but is 1 : i64}}
  %y = "toy.most"(%x) {limit = 1} : (f32) -> f32
  return
}

// -----

func.func @block_arguments_are_counted() {
  // expected-error @+1 {{branch has 0 operands for successor #0, but target block has 1}}
  toy.jump ^next
^next(%i: i32):
  return
}

// -----

func.func @block_arguments_are_typed(%x: f32) {
  // expected-error @+1 {{type mismatch for bb argument #0 of successor #0}}
  toy.jump ^next(%x : f32)
^next(%i: i32):
  return
}

// -----

func.func @successors_are_counted(%i: i32) {
  // expected-error @+1 {{needs at least 1 successor, but has 0}}
  toy.switch %i : i32
}
