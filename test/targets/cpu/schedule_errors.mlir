// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --cpu-schedule=target=haswell

// RUN: not ferrule-opt %s --cpu-schedule=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not ferrule-opt %s --cpu-pack-weights=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown target 'z80': use cpu, or LLVM's name for an x86-64 or AArch64 CPU

// RUN: not ferrule-opt %s --cpu-schedule=target=nehalem 2>&1 | FileCheck %s --check-prefix=OLD
// OLD: error: the CPU 'nehalem' is too old: Ferrule needs AVX2, FMA and F16C, or NEON

kernel.func @branches() {
  scf.execute_region {
    // expected-error @+1 {{cf.br: a kernel's control flow must be structured, as in scf}}
    cf.br ^next
  ^next:
    scf.yield
  }
}

// -----

kernel.func @half_scheduled(%n: index, %cost: f32) {
  kernel.grid (%i < %n) cost %cost {
    // expected-error @+1 {{a kernel with a kernel.grid is scheduled already, and loops with scf}}
    kernel.parallel (%j < %n) {}
  }
}
