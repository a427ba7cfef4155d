// RUN: ferrule-opt %s --lower-to-kernel --rebind-index-widths="target=gfx942 explain" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=AUTO
// RUN: ferrule-compile %s --target sm_90a --emit widths | FileCheck %s --check-prefix=AUTO
// RUN: ferrule-compile %s --target sm_90a --index-width 64 --emit widths \
// RUN:   | FileCheck %s --check-prefix=WIDE
// RUN: ferrule-compile %s --target haswell --emit widths | FileCheck %s --check-prefix=CPU
// RUN: ferrule-opt %s --lower-to-kernel --rebind-index-widths=policy=32 --verify-index-widths \
// RUN:   | FileCheck %s --check-prefix=NARROW
// RUN: not ferrule-opt %s --lower-to-kernel --rebind-index-widths="policy=32 narrow-bits=8" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED
// RUN: not ferrule-opt %s --rebind-index-widths=policy=48 2>&1 | FileCheck %s --check-prefix=POLICY
// RUN: not ferrule-opt %s --rebind-index-widths=narrow-bits=9 2>&1 | FileCheck %s --check-prefix=BITS

// AUTO: options.mlir:[[#@LINE+15]]:{{.*}} exp_0: 32 bits if {{.*}}400 * batch + {{3|15}} < 2^31, else 64; byte offsets stay within 400 * batch + 3
// WIDE: exp_0: 64 bits, as was asked
// CPU: exp_0: 64 bits, which cost a CPU nothing

// NARROW-NOT: @exp_0_i32
// NARROW: %[[FITS:.+]] = kernel.fits
// NARROW-NEXT: kernel.check %[[FITS]] {{.*}} too large for the 32-bit indices
// NARROW-NOT: scf.if
// NARROW: kernel.launch @exp_0

// REFUSED: options.mlir:[[#@LINE+6]]:{{.*}} @sqrt_1 does not fit the 8-bit indices that were asked for: byte offsets reach 799
// POLICY: the policy is auto, 64 or 32, not '48'
// BITS: narrow-bits is 8, 16 or 32, not 9

func.func @f(%x: tensor<?x100xf32, #graph.sizes<batch, 100>>, %y: tensor<200xf32>) -> (tensor<?x100xf32>, tensor<200xf32>) {
  %a = graph.exp %x : tensor<?x100xf32, #graph.sizes<batch, 100>> -> tensor<?x100xf32>
  %b = graph.sqrt %y : tensor<200xf32> -> tensor<200xf32>
  return %a, %b : tensor<?x100xf32>, tensor<200xf32>
}
