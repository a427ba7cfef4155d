// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

kernel.func @too_few_extents(%n: index) {
  // expected-error @+1 {{needs six extents: x, y and z of the grid, then of a block}}
  kernel.blocks (%b < %n, %t < %n) {}
}

// -----

kernel.func @blocks_in_a_loop(%n: index) {
  kernel.parallel (%i < %n) {
    // expected-error @+1 {{cannot be inside a kernel.parallel}}
    kernel.blocks (%a < %n, %b < %n, %c < %n, %x < %n, %y < %n, %z < %n) {}
  }
}

// -----

kernel.func @shared_without_a_block() {
  // expected-error @+1 {{must be inside a kernel.blocks}}
  %s = kernel.shared : !kernel.buffer<4xf32>
}

// -----

func.func @transfer_converts_nothing(%x: !kernel.buffer<4xf32>, %y: !kernel.buffer<4xi32>) {
  %0 = arith.constant 0 : index
  // expected-error @+1 {{needs two buffers of one dtype}}
  kernel.transfer %y, %0, %x, %0, %0 : !kernel.buffer<4xi32>, index, !kernel.buffer<4xf32>, index, index
  return
}
