// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --verify-index-widths

func.func @arithmetic_in_index(%x: i64) {
  %i = kernel.rebind %x : i64 -> index
  // expected-error @+1 {{arith.addi: arithmetic is left in index}}
  %sum = arith.addi %i, %i : index
  // expected-error @+1 {{arith.cmpi: arithmetic is left in index}}
  %less = arith.cmpi slt, %i, %i : index
  return
}

// -----

// expected-error @+1 {{!kernel.buffer<4xf32> has no width}}
kernel.func @buffer_without_a_width(%x: !kernel.buffer<4xf32>) {
}

// -----

kernel.func @implicit_offset(%x: !kernel.buffer<4x4xf32, si32>, %i: i32) {
  // expected-error @+1 {{the arithmetic of its offset has no width yet}}
  %v = kernel.load %x[%i : i32, %i : i32] : !kernel.buffer<4x4xf32, si32> -> f32
}

// -----

func.func @unrealized_cast(%x: i64) {
  // expected-error @+1 {{a width changes through kernel.rebind}}
  %n = builtin.unrealized_conversion_cast %x : i64 to i32
  return
}

// -----

kernel.func @k(%at: !kernel.indices<2xsi64>) {
}
func.func private @f(%x: i64) -> i64 {
  return %x : i64
}
func.func @disagreements(%at: !kernel.indices<2xsi32>, %x: i64) {
  // expected-error @+1 {{argument 0 is !kernel.indices<2xsi32>, but @k declares !kernel.indices<2xsi64>}}
  kernel.launch @k(%at) : !kernel.indices<2xsi32>
  // expected-error @+1 {{result 0 is i32, but @f declares i64}}
  %r = kernel.call @f(%x) : i64 -> i32
  return
}

// -----

func.func @unjustified(%x: !kernel.buffer<?xf32, si64>, %small: i16) {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xf32, si64> -> i64
  // expected-error @+1 {{unjustified narrowing to i32: the value may reach 9223372036854775807}}
  %a = kernel.rebind %n : i64 -> i32
  // expected-error @+1 {{unjustified narrowing to si32: the buffer's element count may reach}}
  %b = kernel.rebind %x : !kernel.buffer<?xf32, si64> -> !kernel.buffer<?xf32, si32>
  // expected-error @+1 {{unjustified narrowing to ui32: the value may reach -32768}}
  %c = kernel.rebind %small : i16 -> ui32
  // expected-error @+1 {{kernel.dim: unjustified narrowing to i32}}
  %d = kernel.dim %x axis = 0 : !kernel.buffer<?xf32, si64> -> i32
  return
}

// -----

kernel.func @last_increment() {
  %zero = arith.constant 0 : i8
  %step = arith.constant 16 : i8
  %end = arith.constant 120 : i8
  // expected-error @+1 {{the counter's last increment may reach 135}}
  scf.for %i = %zero to %end step %step : i8 {
  } {kernel.exact}
}

// -----

// The guard covers the argument, but not its square.
kernel.func @square(%n: i32) {
  // expected-error @+1 {{arith.muli: unjustified narrowing to i32}}
  %square = arith.muli %n, %n overflow<nsw> : i32
}
func.func @weak_guard(%n: i64) {
  %fits = kernel.fits %n bits = 32, bounds = #kernel.sizes<v0> : i64 -> i1
  scf.if %fits {
    %narrow = kernel.rebind %n : i64 -> i32
    kernel.launch @square(%narrow) : i32
  }
  return
}

// -----

kernel.func @twice(%n: i32) {
  %twice = arith.addi %n, %n overflow<nsw> : i32
}
func.func @a_guard_holds_in_its_own_branch_only(%n: i64) {
  %fits = kernel.fits %n bits = 32, bounds = #kernel.sizes<2 * v0> : i64 -> i1
  scf.if %fits {
    %narrow = kernel.rebind %n : i64 -> i32
    kernel.launch @twice(%narrow) : i32
  } else {
    // expected-error @+1 {{unjustified narrowing to i32}}
    %narrow = kernel.rebind %n : i64 -> i32
  }
  return
}
