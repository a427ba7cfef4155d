// RUN: ferrule-opt %fixed %s --canonicalize | FileCheck %s

!q = tensor<4x!fixed.q<8>>

// CHECK-LABEL: @only_a_factor_of_one_goes(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: %[[Y:.+]] = fixed.scale %[[X]] by 2.0
// CHECK-NEXT: return %[[Y]]
func.func @only_a_factor_of_one_goes(%x: !q) -> !q {
  %same = fixed.scale %x by 1.0 : !q
  %twice = fixed.scale %same by 2.0 : !q
  return %twice : !q
}
