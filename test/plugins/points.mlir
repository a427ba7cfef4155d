// Each pass changes what the one before it made, so the maximum ends as a difference.

// RUN: %save '%t.x.npy=np.float32([7, 1, 2.5])' '%t.y.npy=np.float32([3, 5, 2])'
// DEFINE: %{compile} = ferrule-compile --load-plugin=%plugins/points.so %s
// DEFINE: %{run} = ferrule-run --load-plugin %plugins/points.so %t.fer --input %t.x.npy %t.y.npy \
// DEFINE:   | FileCheck %s --check-prefix=ANSWER
// ANSWER: [4, -4, 0.5]

// RUN: %{compile} -o %t.fer 2>&1 | FileCheck %s -DTARGET=cpu
// RUN: %{run}
// RUN: %{compile} -o %t.fer --target sm_86 2>&1 | FileCheck %s -DTARGET=sm_86
// RUN: env FERRULE_SIM=sm_86 %{run}
// RUN: ferrule-opt --load-plugin=%plugins/points.so %s --lower-to-kernel --lower-to-rocdl \
// RUN:   -o /dev/null 2>&1 | FileCheck %s -DTARGET=gfx942

// CHECK: input '': graph.maximum
// CHECK-NEXT: graph '': graph.add
// CHECK-NEXT: kernel '': arith.divf
// CHECK-NEXT: scheduled '[[TARGET]]': arith.addf
// CHECK-NEXT: llvm '[[TARGET]]': llvm.fmul

// IR that a plugin breaks is that pass's fault, and not Ferrule's.
// RUN: not env SABOTAGE=kernel %{compile} -o %t.fer 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BROKEN --implicit-check-not="bug in Ferrule"
// BROKEN: points.mlir:{{.*}} graph.add: needs 2 operands
// BROKEN: in a plugin's pass --swap-at-kernel

func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %z = graph.maximum %x, %y : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
  return %z : tensor<3xf32>
}
