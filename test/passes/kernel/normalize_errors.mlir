// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --kernel-normalize

func.func private @declared()

func.func @no_body() {
  // expected-error @+1 {{@declared must have a body of one block}}
  func.call @declared() : () -> ()
  return
}

// -----

func.func @recursion() {
  // expected-error @+1 {{@recursion calls itself, or calls nest more than 64 deep}}
  kernel.call @recursion()
  return
}

// -----

kernel.func @k() {}

// expected-error @+1 {{kernel.launch: a module to compile holds only func.func and kernel.func}}
kernel.launch @k()

// -----

func.func private @helper() {
  // expected-error @+1 {{kernel.alloc: belongs in a host function, not in a kernel}}
  %0 = kernel.alloc : !kernel.buffer<2x3xf32>
  return
}

kernel.func @allocates_through_a_helper() {
  kernel.call @helper()
}

// -----

kernel.func @other_dialect() {
  // expected-error @+1 {{memref.alloc: cannot be compiled: use the kernel, arith, math, scf and vector dialects}}
  %0 = memref.alloc() : memref<2xf32>
}

// -----

func.func @assertion(%c: i1) {
  // expected-error @+1 {{cf.assert: cannot be compiled}}
  cf.assert %c, "needs a C library"
  return
}

// -----

kernel.func @wide_integer(%i: i64) {
  // expected-error @+1 {{arith.extsi: i128 cannot be compiled}}
  %0 = arith.extsi %i : i64 to i128
}

// -----

kernel.func @scalable_vector(%x: f32) {
  // expected-error @+1 {{vector<[4]xf32> cannot be compiled}}
  %0 = vector.broadcast %x : f32 to vector<[4]xf32>
}

// -----

func.func @stray_output() {
  // expected-error @+1 {{its function has no result 1}}
  %0 = kernel.output index = 1 : !kernel.buffer<2x3xf32>
  return
}

// -----

kernel.func @fill(%y: !kernel.buffer<f32>, %v: f32) {
  // expected-error @+1 {{writes to a weight or a constant, which is read-only}}
  kernel.store %v, %y[] : f32, !kernel.buffer<f32>
}

func.func @write_to_a_weight(%v: f32) {
  %w = kernel.weight name = "w" : !kernel.buffer<2xf32>
  %first = kernel.view %w : !kernel.buffer<2xf32> -> !kernel.buffer<f32>
  kernel.launch @fill(%first, %v) : !kernel.buffer<f32>, f32
  return
}

// -----

func.func @write_to_a_constant(%v: f32) {
  %c = kernel.constant value = dense<1.0> : tensor<f32> : !kernel.buffer<f32>
  // expected-error @+1 {{writes to a weight or a constant, which is read-only}}
  kernel.store %v, %c[] : f32, !kernel.buffer<f32>
  return
}

// -----

func.func @first() attributes {kernel.init} { return }
// expected-error @+1 {{a module has one init function at most}}
func.func @second() attributes {kernel.init} { return }

// -----

// expected-error @+1 {{an init function gives no results}}
func.func @init() -> !kernel.buffer<2x3xf32> attributes {kernel.init} {
  %0 = kernel.alloc : !kernel.buffer<2x3xf32>
  return %0 : !kernel.buffer<2x3xf32>
}

// -----

kernel.func @library_call(%x: f32) {
  // expected-error @+1 {{math.sincos: cannot be compiled: use math.sin and math.cos}}
  %sin, %cos = math.sincos %x : f32
}
