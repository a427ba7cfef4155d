// A narrowing that cannot be proven fails at run time, at its line, and only for what does not fit.
// RUN: ferrule-compile %s -o %t.fer
// RUN: %python -c "import numpy as n, sys; x = n.full(37, -2**31); x[1] = 2**31 - 1; n.save(sys.argv[1], x); \
// RUN:   x[35] = 3000000000; n.save(sys.argv[2], x)" %t.fits.npy %t.large.npy
// RUN: ferrule-run %t.fer --input %t.fits.npy | FileCheck %s --check-prefix=FITS
// RUN: not ferrule-run %t.fer --input %t.large.npy 2>&1 | FileCheck %s
// FITS: -2147483648{{.*}}2147483647

kernel.func @narrow(%y: !kernel.buffer<?xi32>, %x: !kernel.buffer<?xi64>, %n: index) {
  kernel.parallel (%i < %n) {
    %wide = kernel.load %x[%i] : !kernel.buffer<?xi64> -> i64
    // CHECK: failed_narrowing.mlir:[[#@LINE+1]]:{{.*}} kernel.rebind: 3000000000 does not fit i32
    %narrow = kernel.rebind %wide : i64 -> i32
    kernel.store %narrow, %y[%i] : i32, !kernel.buffer<?xi32>
  }
}

func.func @main(%x: !kernel.buffer<?xi64>) -> !kernel.buffer<?xi32> {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xi64> -> index
  %y = kernel.alloc %n : index -> !kernel.buffer<?xi32>
  kernel.launch @narrow(%y, %x, %n) : !kernel.buffer<?xi32>, !kernel.buffer<?xi64>, index
  return %y : !kernel.buffer<?xi32>
}
