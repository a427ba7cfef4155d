// A matmul's epilogue takes its position as two si64, and is handed two si32.
// RUN: not ferrule-opt %s --verify-index-widths 2>&1 | FileCheck %s --check-prefix=BEFORE
// RUN: ferrule-opt %s --rebind-index-widths --verify-index-widths -o %t.mlir
// RUN: FileCheck %s --input-file %t.mlir
// RUN: %python -c "import numpy as n, sys; x = n.arange(40, dtype='f4'); \
// RUN:   n.save(sys.argv[1], x[:15].reshape(3, 5)); n.save(sys.argv[2], x.reshape(5, 8))" %t.a.npy %t.b.npy
// DEFINE: %{run} = ferrule-run %t.fer --input %t.a.npy --input %t.b.npy --output %t.c.npy && \
// DEFINE:   %python -c "import numpy as n, sys; a, b, c = map(n.load, sys.argv[1:]); \
// DEFINE:   i, j = n.indices(c.shape); n.testing.assert_equal(c, a @ b + 100 * i + j)" %t.a.npy %t.b.npy %t.c.npy
// RUN: ferrule-compile %s -o %t.fer && %{run}
// RUN: ferrule-compile %t.mlir -o %t.fer && %{run}
// RUN: ferrule-compile %s --narrow-bits 16 -o %t.fer && %{run}

func.func private @epilogue(%c: !kernel.buffer<3x8xf32>, %at: !kernel.indices<2xsi64>, %sum: f32) {
  %i = kernel.extract %at position = 0 : !kernel.indices<2xsi64> -> i64
  %j = kernel.extract %at position = 1 : !kernel.indices<2xsi64> -> i64
  %hundred = arith.constant 100 : i64
  %row = arith.muli %i, %hundred : i64
  %label = arith.addi %row, %j : i64
  %bias = arith.sitofp %label : i64 to f32
  %result = arith.addf %sum, %bias : f32
  kernel.store %result, %c[%at : !kernel.indices<2xsi64>] : f32, !kernel.buffer<3x8xf32>
  return
}

kernel.func @matmul(%c: !kernel.buffer<3x8xf32>, %a: !kernel.buffer<3x5xf32, si32>, %b: !kernel.buffer<5x8xf32>) {
  %rows = arith.constant 3 : i32
  %columns = arith.constant 8 : i32
  %depth = arith.constant 5 : index
  kernel.parallel i32 (%i < %rows, %j < %columns) {
    %sum = kernel.reduce add (%k < %depth) -> f32 {
      %x = kernel.load %a[%i : i32, %k] : !kernel.buffer<3x5xf32, si32> -> f32
      %y = kernel.load %b[%k, %j : i32] : !kernel.buffer<5x8xf32> -> f32
      %product = arith.mulf %x, %y : f32
      kernel.yield %product : f32
    }
    // CHECK: %[[AT:.+]] = kernel.pack {{.*}} -> !kernel.indices<2xsi32>
    // CHECK: %[[WIDE:.+]] = kernel.rebind %[[AT]] : !kernel.indices<2xsi32> -> !kernel.indices<2xsi64>
    // CHECK: kernel.call @epilogue(%{{.+}}, %[[WIDE]], %{{.+}})
    // CHECK-NOT: kernel.check
    %at = kernel.pack %i, %j : i32, i32 -> !kernel.indices<2xsi32>
    // BEFORE: mixed_epilogue.mlir:[[#@LINE+1]]:{{.*}} argument 1 is !kernel.indices<2xsi32>, but @epilogue declares !kernel.indices<2xsi64>
    kernel.call @epilogue(%c, %at, %sum) : !kernel.buffer<3x8xf32>, !kernel.indices<2xsi32>, f32
  }
}

func.func @main(%a: !kernel.buffer<3x5xf32>, %b: !kernel.buffer<5x8xf32>) -> !kernel.buffer<3x8xf32> {
  %c = kernel.alloc : !kernel.buffer<3x8xf32>
  kernel.launch @matmul(%c, %a, %b) : !kernel.buffer<3x8xf32>, !kernel.buffer<3x5xf32>, !kernel.buffer<5x8xf32>
  return %c : !kernel.buffer<3x8xf32>
}
