// RUN: ferrule-compile %fixed %s -o %t.fer
// RUN: ferrule-run %t.fer | FileCheck %s

!floats = tensor<4xf32>
!q = tensor<4x!fixed.q<4>>

// In 16ths: 1.03 becomes 1, 3/16 times 5/16 rounds to 1/16, and the last saturates at 2^27.
// CHECK: [1.5, 3.375, 0.0625, 134217728]
func.func @main() -> !floats {
  %x = graph.constant dense<[1.03, -1.5, 0.1875, 20000.0]> : !floats
  %a = fixed.quantize %x : !floats to !q
  %b = fixed.scale %a by 1.5 : !q
  %c = fixed.mul %a, %b : !q
  %y = fixed.dequantize %c : !q
  return %y : !floats
}
