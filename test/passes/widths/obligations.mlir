// REQUIRES: z3
// RUN: ferrule-opt %s --export-width-obligations=output=%t.smt2 -o /dev/null
// RUN: z3 -T:60 -memory:2000 'tactic.default_tactic=(then simplify smt)' %t.smt2 | FileCheck %s
// RUN: not ferrule-opt %s --export-width-obligations=output=%t.missing/x 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNWRITABLE
// UNWRITABLE: cannot write {{.*}}.missing/x

// The guard bounds the elements of a matrix: its offsets fit, but their bytes need not.
kernel.func @offsets(%n: i32, %m: i32) {
  %four = arith.constant 4 : i32
  kernel.parallel i32 (%i < %n, %j < %m) {
    // CHECK: obligations.mlir:[[#@LINE+2]]:{{.*}} arith.muli fits i32
    // CHECK-NEXT: {{^}}unsat
    %row = arith.muli %i, %m overflow<nsw> : i32
    // CHECK-NEXT: arith.addi fits i32
    // CHECK-NEXT: {{^}}unsat
    %offset = arith.addi %row, %j overflow<nsw> : i32
    // CHECK-NEXT: obligations.mlir:[[#@LINE+2]]:{{.*}} arith.muli fits i32
    // CHECK-NEXT: {{^}}sat
    %bytes = arith.muli %offset, %four overflow<nsw> : i32
  }
  // CHECK-NEXT: scf.for fits i32
  // CHECK-NEXT: {{^}}sat
  scf.for %k = %four to %n step %four : i32 {
  } {kernel.exact}
}

func.func @main(%x: !kernel.buffer<?x?xf32, si64>) {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?x?xf32, si64> -> i64
  %m = kernel.dim %x axis = 1 : !kernel.buffer<?x?xf32, si64> -> i64
  %fits = kernel.fits %n, %m bits = 32, bounds = #kernel.sizes<v0 * v1, v0, v1> : i64, i64 -> i1
  scf.if %fits {
    // CHECK-NEXT: kernel.rebind fits i32
    // CHECK-NEXT: {{^}}unsat
    %n32 = kernel.rebind %n : i64 -> i32
    // CHECK-NEXT: kernel.rebind fits i32
    // CHECK-NEXT: {{^}}unsat
    %m32 = kernel.rebind %m : i64 -> i32
    kernel.launch @offsets(%n32, %m32) : i32, i32
  }
  // CHECK-NEXT: kernel.rebind fits si32
  // CHECK-NEXT: {{^}}sat
  %unguarded = kernel.rebind %x : !kernel.buffer<?x?xf32, si64> -> !kernel.buffer<?x?xf32, si32>
  return
}
