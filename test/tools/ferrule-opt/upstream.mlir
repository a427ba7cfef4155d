// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --pass-pipeline='builtin.module( \
// RUN:   func.func(convert-linalg-to-loops),convert-scf-to-cf,convert-to-llvm)' | FileCheck %s

// CHECK-LABEL: llvm.func @fill(
// CHECK: llvm.store
func.func @fill(%x: f32, %out: memref<4xf32>) {
  linalg.fill ins(%x : f32) outs(%out : memref<4xf32>)
  return
}

// -----

func.func @invalid() -> i32 {
  // expected-error @+1 {{has 0 operands, but enclosing function (@invalid) returns 1}}
  return
}
