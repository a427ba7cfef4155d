// RUN: ferrule-opt %s | ferrule-opt | FileCheck %s

!tile = !kernel.buffer<8192xbf16>
!phases = !kernel.buffer<2xi64>
!sums = vector<4xf32>
#rows = #kernel.swizzle<bits 3, base 3, shift 3>
#quads = #kernel.fragment<lanes (1, 0) (2, 0) (4, 0) (8, 0) (0, 4) (0, 8), elements (0, 1) (0, 2)>

kernel.func @k(%x: !tile, %n: index, %m: i1) {
  %w = arith.constant dense<0> : vector<2xi32>
  %s = arith.constant dense<0.0> : !sums
  // CHECK: kernel.tensor_map {{.+}} rows = 64, layout = #kernel.swizzle<bits 3, base 3, shift 3>
  // CHECK-SAME: -> !kernel.tensor_map
  %map = kernel.tensor_map %x, %n, %n, %n, %n rows = 64, layout = #rows
    : !tile, index, index, index, index -> !kernel.tensor_map
  kernel.blocks (%bx < %n, %by < %n, %bz < %n, %tx < %n, %ty < %n, %tz < %n) {
    // CHECK: kernel.shared dynamic
    %t = kernel.shared dynamic : !tile
    %p = kernel.shared : !phases
    %at = kernel.swizzle %tx layout = #rows : index -> index
    // CHECK: kernel.copy_async {{.+}} bytes = 16
    kernel.copy_async %t, %at, %x, %tx, %m bytes = 16 : !tile, index, !tile, index, i1
    kernel.commit_copies
    kernel.wait_copies pending = 1
    // CHECK: kernel.load_matrices {{.+}} transposed
    %words = kernel.load_matrices %t, %at transposed : !tile, index -> vector<2xi32>
    // CHECK: kernel.mma {{.+}} element = bf16,
    // CHECK-SAME: lhs = #kernel.fragment<lanes (1, 0) (2, 0) (4, 0) (8, 0) (0, 4) (0, 8), elements (0, 1) (0, 2)>
    %more = kernel.mma %w, %words, %s element = bf16, lhs = #quads, rhs = #quads, sums = #quads
      : vector<2xi32>, vector<2xi32>, !sums -> !sums

    kernel.init_phases %m, %p, %n : i1, !phases, index
    kernel.expect_bytes %m, %p, %n bytes = 8192 : i1, !phases, index
    kernel.copy_box %m, %p, %n, %t, %n, %map, %bx, %by
      : i1, !phases, index, !tile, index, !kernel.tensor_map, index, index
    kernel.await_phase %p, %n, %n : !phases, index, index
    // CHECK: kernel.warpgroup_mma {{.+}} transposed_rhs
    %busy = kernel.warpgroup_mma %t, %n, %t, %n, %more element = bf16, layout = #rows, transposed_rhs
      : !tile, index, !tile, index, !sums -> !sums
    // CHECK: kernel.wait_mma {{.+}} pending = 0
    %done = kernel.wait_mma %busy pending = 0 : !sums -> !sums
  }
}
