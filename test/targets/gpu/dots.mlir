// RUN: ferrule-opt %s --kernel-expand-dots=target=sm_80 | FileCheck %s --check-prefixes=CHECK,CORES
// RUN: ferrule-opt %s --kernel-expand-dots=target=gfx1100 | FileCheck %s --check-prefixes=CHECK,LOOP

!left = !kernel.buffer<256xf16>
!right = !kernel.buffer<128xf16>

// CHECK-LABEL: @one_fragment(
// CORES: %[[PLACE:.+]] = kernel.swizzle
// CORES-NEXT: kernel.store %{{.+}}[%[[PLACE]]]
// CORES: kernel.load_matrices
// CORES: kernel.mma
// LOOP-NOT: kernel.swizzle
// LOOP: scf.for
// LOOP-COUNT-4: math.fma
// CHECK-NOT: kernel.dot
kernel.func @one_fragment(%x: f16) attributes {kernel.device = 0} {
  %one = arith.constant 1 : index
  %warp = arith.constant 32 : index
  kernel.blocks (%bx < %one, %by < %one, %bz < %one, %tx < %warp, %ty < %one, %tz < %one) {
    %a = kernel.shared : !left
    %b = kernel.shared : !right
    kernel.store %x, %a[%tx] : f16, !left
    %s = arith.constant 0.0 : f32
    %r:4 = kernel.dot %a, %b, %s, %s, %s, %s rows = 16, columns = 8, depth = 16
      : !left, !right, f32, f32, f32, f32 -> f32, f32, f32, f32
  }
}
