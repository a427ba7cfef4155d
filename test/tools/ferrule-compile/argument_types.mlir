// The choice of devices looks at the arguments before any pass has checked their types.
// RUN: not ferrule-compile %s --target sm_86 --emit asm 2>&1 | FileCheck %s

// CHECK: argument_types.mlir:[[#@LINE+1]]:{{.+}} must be #graph.sizes with each static size
func.func @too_few_sizes(%x: tensor<?x?x4xf32, #graph.sizes<n>>) {
  return
}
