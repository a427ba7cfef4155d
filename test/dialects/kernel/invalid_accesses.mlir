// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

kernel.func @no_buffer(%i: index) {
  // expected-error @+1 {{kernel.load: needs a buffer, not index}}
  %0 = kernel.load %i[%i] : index -> f32
}

// -----

kernel.func @other_dtype(%x: !kernel.buffer<2x3xf32>, %i: index) {
  // expected-error @+1 {{an element of this buffer is f32, not f64}}
  %0 = kernel.load %x[%i] : !kernel.buffer<2x3xf32> -> f64
}

// -----

kernel.func @scalable_vector(%x: !kernel.buffer<2x3xf32>, %i: index) {
  // expected-error @+1 {{an element of this buffer is f32, not vector<[4]xf32>}}
  %0 = kernel.load %x[%i] : !kernel.buffer<2x3xf32> -> vector<[4]xf32>
}

// -----

kernel.func @index_count(%x: !kernel.buffer<2x3xf32>, %i: index) {
  // expected-error @+1 {{a buffer of rank 2 is given 3 indices}}
  %0 = kernel.load %x[%i, %i, %i] : !kernel.buffer<2x3xf32> -> f32
}

// -----

kernel.func @past_the_largest_rank(%x: !kernel.buffer<2x3xf32>, %i: index) {
  // expected-error @+1 {{more than 16 indices}}
  %0 = kernel.load %x[%i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i] : !kernel.buffer<2x3xf32> -> f32
}

// -----

kernel.func @list_length(%x: !kernel.buffer<2x3xf32>, %at: !kernel.indices<1xindex>) {
  // expected-error @+1 {{a buffer of rank 2 is given 1 indices}}
  %0 = kernel.load %x[%at : !kernel.indices<1xindex>] : !kernel.buffer<2x3xf32> -> f32
}

// -----

kernel.func @float_index(%x: !kernel.buffer<2x3xf32>, %v: f32) {
  // expected-error @+1 {{operand 2 must be an index or an integer}}
  kernel.store %v, %x[%v : f32] : f32, !kernel.buffer<2x3xf32>
}

// -----

func.func @lane_counts(%x: !kernel.buffer<2x3xf32>, %at: vector<2xindex>) {
  // expected-error @+1 {{a vector of indices needs a value with as many lanes}}
  %0 = kernel.load %x[%at : vector<2xindex>] : !kernel.buffer<2x3xf32> -> vector<4xf32>
  return
}

// -----

kernel.func @missing_mask(%x: !kernel.buffer<2x3xf32>) {
  // expected-error @+1 {{is masked but has no mask}}
  %0 = "kernel.load"(%x) {masked} : (!kernel.buffer<2x3xf32>) -> f32
}

// -----

kernel.func @mask_type(%x: !kernel.buffer<2x3xf32>, %i: index) {
  // expected-error @+1 {{its mask must be i1}}
  %0 = "kernel.load"(%x, %i, %i) {masked} : (!kernel.buffer<2x3xf32>, index, index) -> f32
}

// -----

kernel.func @masked_prefetch(%x: !kernel.buffer<f32>, %m: i1) {
  // expected-error @+1 {{kernel.prefetch: takes no mask}}
  kernel.prefetch %x[] if %m : !kernel.buffer<f32>
}
