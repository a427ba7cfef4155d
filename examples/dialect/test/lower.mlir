// RUN: ferrule-opt %fixed %s --fixed-to-graph | FileCheck %s --implicit-check-not=fixed.

!q = tensor<?x!fixed.q<8>>

// CHECK-LABEL: @sums_are_widened_and_clamped(
// CHECK-SAME: tensor<?xi32>) -> tensor<?xi32>
// CHECK: graph.add {{.*}} -> tensor<?xi64>
// CHECK: graph.maximum
// CHECK: graph.minimum
// CHECK: graph.cast {{.*}} -> tensor<?xi32>
func.func @sums_are_widened_and_clamped(%x: !q) -> !q {
  %sum = fixed.add %x, %x : !q
  return %sum : !q
}
