// RUN: rm -rf %t && mkdir %t && cd %t

// RUN: ferrule-compile --help | FileCheck %s --check-prefix=HELP
// HELP: usage: ferrule-compile IN.mlir -o OUT.fer
// RUN: ferrule-compile --version | FileCheck %s --check-prefix=VERSION
// VERSION: ferrule-compile {{[0-9]+\.[0-9]+\.[0-9]+}}

// RUN: ferrule-compile %s --emit graph | ferrule-opt | FileCheck %s --check-prefix=GRAPH
// GRAPH-NOT: graph.reshape
// GRAPH: graph.exp

// RUN: ferrule-compile - --emit=kernel < %s | ferrule-opt | grep kernel.launch | count 1
// RUN: ferrule-compile %s --emit kernel --no-fusion -o - | grep kernel.launch | count 2

// RUN: ferrule-compile %s --emit llvm --target haswell -o out.ll && llvm-as out.ll -o /dev/null
// RUN: FileCheck %s --check-prefix=LLVM < out.ll
// LLVM: target triple = "x86_64
// LLVM: x float>

// RUN: ferrule-compile %s --emit asm --target skylake-avx512 | FileCheck %s --check-prefix=AVX512
// AVX512: %zmm
// RUN: ferrule-compile %s --emit asm --target haswell \
// RUN:   | FileCheck %s --check-prefix=AVX2 --implicit-check-not=%%zmm
// AVX2: %ymm
// RUN: ferrule-compile %s --emit asm --target neoverse-n1 | FileCheck %s --check-prefix=NEON
// NEON: fmla v{{[0-9]+}}.4s

// A failure leaves the old output, and no other file.
// RUN: mkdir kept && echo old > kept/f.fer
// RUN: not ferrule-compile %s --target z80 -o kept/f.fer 2> errors
// RUN: grep -x old kept/f.fer && ls kept | count 1
// CHECK: ferrule-compile: unknown target 'z80': use cpu, or

// RUN: not ferrule-compile 2>> errors
// RUN: not ferrule-compile %s %s -o f.fer 2>> errors
// CHECK-COUNT-2: give one input file; see --help
// RUN: not ferrule-compile %s 2>> errors
// CHECK: give the artifact's name with -o, or a stage to print with --emit
// RUN: not ferrule-compile %s --fast 2>> errors
// CHECK: unknown option --fast; see --help
// RUN: not ferrule-compile %s -O3 2>> errors
// CHECK: unknown option -O; see --help
// RUN: not ferrule-compile %s --target 2>> errors
// CHECK: --target needs a value
// RUN: not ferrule-compile %s --emit tea 2>> errors
// CHECK: --emit takes {{.+}}, not 'tea'
// RUN: not ferrule-compile %s --emit gpu --target haswell 2>> errors
// CHECK: there is no gpu stage for the target 'haswell'
// RUN: not ferrule-compile %s -o f.fer --index-width 16 2>> errors
// CHECK: the index width is auto, 32 or 64, not '16'
// RUN: not ferrule-compile %s -o f.fer --narrow-bits many 2>> errors
// RUN: not ferrule-compile %s -o f.fer --narrow-bits 7 2>> errors
// CHECK: --narrow-bits takes 8, 16 or 32, not 'many'
// CHECK: --narrow-bits takes 8, 16 or 32, not '7'
// RUN: not ferrule-compile %s -o f.fer --target 'haswell},cse{' 2>> errors
// CHECK: unknown target 'haswell}'
// RUN: not ferrule-compile %s --emit asm --target sm_90a,gfx942 2>> errors
// CHECK: only an artifact can be for several GPUs; name one
// RUN: not ferrule-compile absent.mlir -o f.fer 2>> errors
// CHECK: cannot read absent.mlir: No such file
// RUN: not ferrule-compile kept -o f.fer 2>> errors
// CHECK: cannot read kept: Is a directory
// RUN: not ferrule-compile %s -o absent/f.fer 2>> errors
// CHECK: cannot write absent/f.fer: No such file
// RUN: not ferrule-compile %s --emit graph > /dev/full 2>> errors
// CHECK: cannot write standard output: No space left
// RUN: FileCheck %s < errors

func.func @f(%x: tensor<256xf32>) -> tensor<256xf32> {
  %0 = graph.reshape %x : tensor<256xf32> -> tensor<256xf32>
  %1 = graph.exp %0 : tensor<256xf32> -> tensor<256xf32>
  %2 = graph.add %1, %x : tensor<256xf32>, tensor<256xf32> -> tensor<256xf32>
  return %2 : tensor<256xf32>
}
