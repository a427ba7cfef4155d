// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --kernel-expand-dots

kernel.func @outside_blocks() {
  // expected-error @+1 {{must be inside a kernel.blocks}}
  %i, %j = kernel.tile_positions rows = 1, columns = 1 : index, index
}

// -----

kernel.func @no_rows() {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    // expected-error @+1 {{rows must be from 1 to}}
    %i, %j = kernel.tile_positions rows = 0, columns = 1 : index, index
  }
}

// -----

kernel.func @a_row_without_its_column() {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    // expected-error @+1 {{as many rows as columns}}
    %i = kernel.tile_positions rows = 1, columns = 1 : index
  }
}

// -----

kernel.func @uneven_shares() {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    // expected-error @+1 {{threads with 2 elements each cannot share a tile of 3}}
    %i:4 = kernel.tile_positions rows = 1, columns = 3 : index, index, index, index
  }
}

// -----

kernel.func @another_block() {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    // expected-error @+1 {{needs a block of constant sizes, with 4 threads}}
    %i, %j = kernel.tile_positions rows = 2, columns = 2 : index, index
  }
}

// -----

!pair = !kernel.buffer<2xf16>
kernel.func @global_factor(%x: !pair) {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    %a = kernel.shared : !pair
    %s = arith.constant 0.0 : f32
    // expected-error @+1 {{operand 0 must be the memory of a kernel.shared}}
    %r = kernel.dot %x, %a, %s rows = 1, columns = 1, depth = 2 : !pair, !pair, f32 -> f32
  }
}

// -----

!pair = !kernel.buffer<2xf16>
kernel.func @other_depth() {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    %a = kernel.shared : !pair
    %s = arith.constant 0.0 : f32
    // expected-error @+1 {{operand 0 must have 3 elements}}
    %r = kernel.dot %a, %a, %s rows = 1, columns = 1, depth = 3 : !pair, !pair, f32 -> f32
  }
}

// -----

!pair = !kernel.buffer<2xf16>
kernel.func @mixed_dtypes() {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    %a = kernel.shared : !pair
    %s = arith.constant 0.0 : f32
    %b = kernel.shared : !kernel.buffer<2xf32>
    // expected-error @+1 {{must both be f16, bf16 or f32}}
    %r = kernel.dot %a, %b, %s rows = 1, columns = 1, depth = 2 : !pair, !kernel.buffer<2xf32>, f32 -> f32
  }
}

// -----

!pair = !kernel.buffer<2xf16>
kernel.func @no_sums() {
  %one = arith.constant 1 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %one, %ty < %one, %tz < %one) {
    %a = kernel.shared : !pair
    // expected-error @+1 {{the same number of f32 sums}}
    %r = kernel.dot %a, %a rows = 1, columns = 1, depth = 2 : !pair, !pair -> f32
  }
}
