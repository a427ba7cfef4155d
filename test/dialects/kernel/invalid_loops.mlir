// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @loop_on_host(%n: index) {
  // expected-error @+1 {{kernel.parallel: must be inside a kernel.func}}
  kernel.parallel (%i < %n) {}
  return
}

// -----

kernel.func @missing_position(%n: index) {
  // expected-error @+1 {{needs one block, with an argument for each of its 1 extents}}
  "kernel.parallel"(%n) ({ ^body: }) : (index) -> ()
}

// -----

kernel.func @past_the_largest_rank(%n: index) {
  // expected-error @+1 {{has 17 extents; the most is 16}}
  kernel.parallel (%a < %n, %b < %n, %c < %n, %d < %n, %e < %n, %f < %n, %g < %n, %h < %n, %i < %n,
                   %j < %n, %k < %n, %l < %n, %m < %n, %o < %n, %p < %n, %q < %n, %r < %n) {}
}

// -----

kernel.func @position_type(%n: index) {
  // expected-error @+1 {{all its extents and positions must have one type}}
  "kernel.ordered"(%n) ({ ^body(%i: i32): }) : (index) -> ()
}

// -----

kernel.func @float_extent(%n: index, %x: f32) {
  // expected-error @+1 {{operand 0 must be an index or an integer}}
  kernel.parallel f32 (%i < %x) {}
}

// -----

kernel.func @no_cost() {
  // expected-error @+1 {{needs an f32 cost after its extents}}
  "kernel.grid"() ({ ^body: }) : () -> ()
}

// -----

kernel.func @nested_grid(%n: index, %x: f32) {
  kernel.parallel (%i < %n) {
    // expected-error @+1 {{kernel.grid: cannot be inside a kernel.parallel}}
    kernel.grid (%j < %n) cost %x {}
  }
}

// -----

kernel.func @no_kind(%n: index, %x: f32) {
  // expected-error @+1 {{expected a kind of reduction, such as add}}
  %0 = kernel.reduce (%i < %n) -> f32 { kernel.yield %x : f32 }
}

// -----

kernel.func @unknown_kind(%n: index, %x: f32) {
  // expected-error @+1 {{unknown kind 'mean'}}
  %0 = kernel.reduce mean (%i < %n) -> f32 { kernel.yield %x : f32 }
}

// -----

kernel.func @other_terminator(%n: index, %x: f32) {
  // expected-error @+1 {{its body must end with kernel.yield}}
  %0 = kernel.reduce add (%i < %n) -> f32 { llvm.unreachable }
}

// -----

kernel.func @half_sum(%n: index, %x: f16) {
  // expected-error @+1 {{add cannot combine values of type f16}}
  %0 = kernel.reduce add (%i < %n) -> f16 { kernel.yield %x : f16 }
}

// -----

kernel.func @unsigned_float(%n: index, %x: f32) {
  // expected-error @+1 {{umax cannot combine values of type f32}}
  %0 = kernel.reduce umax (%i < %n) -> f32 { kernel.yield %x : f32 }
}

// -----

kernel.func @position_result(%n: index, %x: f32) {
  // expected-error @+1 {{argmin of f32 gives i64, not index}}
  %0 = kernel.reduce argmin (%i < %n) -> index { kernel.yield %x : f32 }
}

// -----

kernel.func @stray_yield(%n: index, %x: f32) {
  kernel.parallel (%i < %n) {
    // expected-error @+1 {{kernel.yield: must be directly inside a kernel.reduce}}
    kernel.yield %x : f32
  }
}

// -----

kernel.func @unordered_sum(%n: index, %x: f32) {
  kernel.parallel (%i < %n) {
    // expected-error @+1 {{must be directly inside a kernel.ordered}}
    %0 = kernel.prefix_sum %x : f32 -> f32
  }
}

// -----

kernel.func @widening_sum(%n: index, %x: f32) {
  kernel.ordered (%i < %n) {
    // expected-error @+1 {{takes f32, f64 or a signless integer, and gives the same type}}
    %0 = kernel.prefix_sum %x : f32 -> f64
  }
}
