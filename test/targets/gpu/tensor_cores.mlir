// RUN: ferrule-opt %s --lower-to-kernel --kernel-normalize --kernel-place -o %t
// DEFINE: %{schedule} = ferrule-opt %t --gpu-schedule=target
// RUN: %{schedule}=sm_90a | FileCheck %s --check-prefixes=MMA,SPLIT
// RUN: %{schedule}=gfx90a | FileCheck %s --check-prefixes=MFMA,SPLIT
// RUN: env FERRULE_WGMMA=1 %{schedule}=sm_90a | FileCheck %s --check-prefixes=WGMMA,SPLIT
// RUN: %{schedule}=gfx1100 | FileCheck %s --check-prefix=NONE

// Each stage on the way down is valid IR.
// RUN: env FERRULE_WGMMA=1 ferrule-opt %s --lower-to-kernel --lower-to-nvvm=target=sm_90a -o %t.nvvm

// RUN: ferrule-opt %t --gpu-print-tilings=target=sm_86 -o /dev/null | FileCheck %s --check-prefix=LIST
// LIST-NOT: {{wgmma|mfma|256x64}}
// LIST: mma-128x128x32-w2x2-s4
// LIST-NOT: {{wgmma|mfma}}

// NONE-NOT: kernel.mma
// NONE: math.fma

// Three stages are on their way before the loop, which has one barrier.
// MMA: kernel.shared dynamic
// MMA-COUNT-3: kernel.commit_copies
// MMA: scf.for
// MMA-NOT: gpu.barrier
// MMA: kernel.load_matrices {{.+}} transposed
// MMA: kernel.copy_async {{.+}} bytes = 16
// MMA-COUNT-32: kernel.mma
// MMA: kernel.wait_copies pending = 2
// MMA-NEXT: gpu.barrier
// MMA-NOT: gpu.barrier
// MMA: scf.yield
// MMA: kernel.wait_copies pending = 0

// MFMA-NOT: kernel.copy_async
// MFMA: kernel.load {{.+}} {kernel.aligned} : {{.+}} -> vector<8xi16>
// MFMA: kernel.mma {{.+}} sums = #kernel.fragment<lanes (1, 0) (2, 0) (4, 0) (8, 0) (0, 4) (0, 8),

// A stage is filled again only after every warpgroup has finished with it.
// WGMMA-COUNT-2: kernel.tensor_map
// WGMMA-COUNT-3: kernel.init_phases
// WGMMA-NEXT: gpu.barrier
// WGMMA: scf.for
// WGMMA: kernel.await_phase
// WGMMA: kernel.warpgroup_mma {{.+}} transposed_rhs
// WGMMA-NEXT: kernel.wait_mma pending = 1
// WGMMA-NEXT: gpu.barrier
// WGMMA: kernel.expect_bytes {{.+}} bytes = 32768
// WGMMA-COUNT-3: kernel.copy_box
// WGMMA: kernel.wait_mma {{.+}} pending = 0
func.func @square(%a: tensor<1280x1280xbf16>, %b: tensor<1280x1280xbf16>) -> tensor<1280x1280xbf16> {
  %c = graph.matmul %a, %b : tensor<1280x1280xbf16>, tensor<1280x1280xbf16> -> tensor<1280x1280xbf16>
  return %c : tensor<1280x1280xbf16>
}

// Two tiles of 16 by 64, each in eight parts, and a launch that adds them.
// SPLIT: kernel.func {{.+}}: !kernel.buffer<16384xf32>)
// SPLIT: kernel.mma
// SPLIT: kernel.blocks
// SPLIT-NOT: kernel.mma
// SPLIT: arith.addf
func.func @skinny(%a: tensor<16x4096xf16>, %b: tensor<4096x128xf16>) -> tensor<16x128xf16> {
  %c = graph.matmul %a, %b : tensor<16x4096xf16>, tensor<4096x128xf16> -> tensor<16x128xf16>
  return %c : tensor<16x128xf16>
}
