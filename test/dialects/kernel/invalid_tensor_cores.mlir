// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{lanes take at most 6 steps, each from 0 to 256}}
#bad = #kernel.fragment<lanes (0, -1), elements>

// -----

// expected-error @+1 {{its shift is at least its bits}}
#bad = #kernel.swizzle<bits 3, base 3, shift 2>

// -----

kernel.func @k(%n: index) {
  // expected-error @+1 {{takes a #kernel.swizzle as its layout}}
  %r = kernel.swizzle %n layout = 3 : i64 : index -> index
}

// -----

!sums = vector<4xf32>
#quads = #kernel.fragment<lanes (1, 0) (2, 0) (4, 0) (8, 0) (0, 4) (0, 8), elements (0, 1) (0, 2)>
kernel.func @k(%n: index) {
  %w = arith.constant dense<0> : vector<2xi32>
  %s = arith.constant dense<0.0> : !sums
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    // expected-error @+1 {{no instruction has these layouts for f32}}
    %r = kernel.mma %w, %w, %s element = f32, lhs = #quads, rhs = #quads, sums = #quads : vector<2xi32>, vector<2xi32>, !sums -> !sums
  }
}

// -----

!sums = vector<4xf32>
#quads = #kernel.fragment<lanes (1, 0) (2, 0) (4, 0) (8, 0) (0, 4) (0, 8), elements (0, 1) (0, 2)>
kernel.func @k(%n: index) {
  %w = arith.constant dense<0> : vector<2xi32>
  %s = arith.constant dense<0.0> : !sums
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    // expected-error @+1 {{these layouts take vector<2xi32> and vector<2xi32>, and add to vector<4xf32>}}
    %r = kernel.mma %s, %w, %s element = f16, lhs = #quads, rhs = #quads, sums = #quads : !sums, vector<2xi32>, !sums -> !sums
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
kernel.func @k(%n: index) {
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    %t = kernel.shared : !tile
    // expected-error @+1 {{gives vector<2xi32> or vector<4xi32>}}
    %r = kernel.load_matrices %t, %n : !tile, index -> i32
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
kernel.func @k(%x: !tile, %n: index) {
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    // expected-error @+1 {{operand 0 must be the memory of a kernel.shared}}
    %r = kernel.load_matrices %x, %n : !tile, index -> vector<2xi32>
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
kernel.func @k(%x: !tile, %n: index) {
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    %t = kernel.shared : !tile
    // expected-error @+1 {{copies 4, 8 or 16 bytes, not 2}}
    kernel.copy_async %t, %n, %x, %n bytes = 2 : !tile, index, !tile, index
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
kernel.func @k(%x: !tile, %n: index) {
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    %t = kernel.shared : !tile
    // expected-error @+1 {{copies from a buffer, and its mask is an i1}}
    kernel.copy_async %t, %n, %x, %n, %n bytes = 4 : !tile, index, !tile, index, index
  }
}

// -----

kernel.func @k(%n: index) {
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    // expected-error @+1 {{from 0 to 7 groups can stay pending}}
    kernel.wait_copies pending = -1
  }
}

// -----

kernel.func @k() {
  // expected-error @+1 {{must be inside a kernel.blocks}}
  kernel.commit_copies
}

// -----

!tile = !kernel.buffer<8192xbf16>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
kernel.func @k(%x: !tile, %n: index) {
  // expected-error @+1 {{takes a buffer of 16-bit elements, and gives a !kernel.tensor_map}}
  %r = kernel.tensor_map %x, %n, %n, %n, %n rows = 64, layout = #rows : !tile, index, index, index, index -> index
}

// -----

!tile = !kernel.buffer<8192xbf16>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
kernel.func @k(%x: !tile, %n: index) {
  // expected-error @+1 {{takes 2 to 5 sizes, and a stride for each but the first}}
  %r = kernel.tensor_map %x, %n, %n rows = 64, layout = #rows : !tile, index, index -> !kernel.tensor_map
}

// -----

!tile = !kernel.buffer<8192xbf16>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
kernel.func @k(%x: !tile, %n: index) {
  // expected-error @+1 {{a box has from 1 to 256 rows}}
  %r = kernel.tensor_map %x, %n, %n, %n, %n rows = 512, layout = #rows : !tile, index, index, index, index -> !kernel.tensor_map
}

// -----

!tile = !kernel.buffer<8192xbf16>
kernel.func @k(%x: !tile, %n: index) {
  // expected-error @+1 {{its layout must be #kernel.swizzle<bits 3, base 3, shift 3>}}
  %r = kernel.tensor_map %x, %n, %n, %n, %n rows = 8, layout = #kernel.swizzle<bits 2, base 3, shift 3> : !tile, index, index, index, index -> !kernel.tensor_map
}

// -----

!tile = !kernel.buffer<8192xbf16>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
kernel.func @k(%x: !tile, %n: index) {
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    // expected-error @+1 {{belongs outside the loops of a kernel}}
    %r = kernel.tensor_map %x, %n, %n, %n, %n rows = 64, layout = #rows : !tile, index, index, index, index -> !kernel.tensor_map
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
kernel.func @k(%n: index) {
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    %t = kernel.shared : !tile
    // expected-error @+1 {{its mask must be i1}}
    kernel.init_phases %n, %t, %n : index, !tile, index
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
kernel.func @k(%x: !tile, %n: index, %m: i1) {
  %map = kernel.tensor_map %x, %n, %n, %n, %n rows = 64, layout = #rows : !tile, index, index, index, index -> !kernel.tensor_map
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    %t = kernel.shared : !tile
    // expected-error @+1 {{needs a kernel.tensor_map, and a coordinate for each of its sizes}}
    kernel.copy_box %m, %t, %n, %t, %n, %map, %n : i1, !tile, index, !tile, index, !kernel.tensor_map, index
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
!sums = vector<4xf32>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
kernel.func @k(%n: index) {
  %s = arith.constant dense<0.0> : !sums
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    %t = kernel.shared : !tile
    // expected-error @+1 {{multiplies f16 or bf16, for 8 columns at least}}
    %r = kernel.warpgroup_mma %t, %n, %t, %n, %s element = f32, layout = #rows : !tile, index, !tile, index, !sums -> !sums
  }
}

// -----

!sums = vector<4xf32>
kernel.func @k(%n: index) {
  %s = arith.constant dense<0.0> : !sums
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    // expected-error @+1 {{takes and gives the same number of vector<4xf32>, at most 32}}
    kernel.wait_mma %s pending = 0 : !sums
  }
}

// -----

!tile = !kernel.buffer<8192xbf16>
!sums = vector<4xf32>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
kernel.func @k(%n: index) {
  %s = arith.constant dense<0.0> : !sums
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    %t = kernel.shared : !tile
    // expected-error @+1 {{its left factor is 1 to 16 of vector<4xi32>}}
    %r = kernel.warpgroup_mma_held %t, %n, %s element = bf16, layout = #rows : !tile, index, !sums -> !sums
  }
}
