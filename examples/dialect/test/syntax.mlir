// RUN: ferrule-opt %fixed %s | ferrule-opt %fixed | FileCheck %s

!q = tensor<4x!fixed.q<8>>

func.func @every_op(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: %[[A:.+]] = fixed.quantize %{{.+}} : tensor<4xf32> to tensor<4x!fixed.q<8>>
  %a = fixed.quantize %x : tensor<4xf32> to !q
  // CHECK: %[[B:.+]] = fixed.scale %[[A]] by 1.500000e+00 : tensor<4x!fixed.q<8>>
  %b = fixed.scale %a by 1.5 : !q
  // CHECK: %[[C:.+]] = fixed.add %[[A]], %[[B]] : tensor<4x!fixed.q<8>>
  %c = fixed.add %a, %b : !q
  // CHECK: %[[D:.+]] = fixed.mul %[[C]], %[[C]] : tensor<4x!fixed.q<8>>
  %d = fixed.mul %c, %c : !q
  // CHECK: fixed.dequantize %[[D]] : tensor<4x!fixed.q<8>>
  %e = fixed.dequantize %d : !q
  return %e : tensor<4xf32>
}
