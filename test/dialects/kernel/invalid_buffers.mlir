// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @no_buffer() {
  // expected-error @+1 {{kernel.alloc: needs a buffer, not f32}}
  %0 = kernel.alloc : f32
  return
}

// -----

func.func @missing_size() {
  // expected-error @+1 {{its buffer has 1 dynamic sizes, but 0 are given}}
  %0 = kernel.alloc : !kernel.buffer<?xf32>
  return
}

// -----

func.func @float_size(%n: f32) {
  // expected-error @+1 {{operand 0 must be an index or an integer of 8 to 64 bits, not f32}}
  %0 = kernel.alloc %n : f32 -> !kernel.buffer<?xf32>
  return
}

// -----

kernel.func @alloc_in_kernel() {
  // expected-error @+1 {{kernel.alloc: belongs in a host function, not in a kernel}}
  %0 = kernel.alloc : !kernel.buffer<2x3xf32>
}

// -----

func.func @scratch_on_host() {
  // expected-error @+1 {{kernel.scratch: must be inside a kernel.func}}
  %0 = kernel.scratch : !kernel.buffer<2x3xf32>
  return
}

// -----

func.func @view_past_end(%x: !kernel.buffer<2x3xf32>) {
  // expected-error @+1 {{the view has 32 bytes, its source only 24}}
  %0 = kernel.view %x : !kernel.buffer<2x3xf32> -> !kernel.buffer<4xf64>
  return
}

// -----

func.func @short_constant() {
  // expected-error @+1 {{needs a dense value with its buffer's dtype and element count}}
  %0 = kernel.constant value = dense<1.0> : tensor<5xf32> : !kernel.buffer<2x3xf32>
  return
}

// -----

func.func @huge_constant() {
  // expected-error @+1 {{a constant holds less than 2 GiB; use a kernel.weight}}
  %0 = kernel.constant value = dense<1> : tensor<2147483648xi8> : !kernel.buffer<2147483648xi8>
  return
}

// -----

func.func @no_such_axis(%x: !kernel.buffer<2x3xf32>) {
  // expected-error @+1 {{a buffer of rank 2 has no axis 2}}
  %0 = kernel.dim %x axis = 2 : !kernel.buffer<2x3xf32> -> index
  return
}

// -----

func.func @float_dim(%x: !kernel.buffer<2x3xf32>) {
  // expected-error @+1 {{kernel.dim: gives an index, not f32}}
  %0 = kernel.dim %x axis = 0 : !kernel.buffer<2x3xf32> -> f32
  return
}
