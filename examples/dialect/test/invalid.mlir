// RUN: ferrule-opt %fixed %s --split-input-file --verify-diagnostics

// expected-error @+1 {{fixed.q: has 1 to 30 fraction bits, not 31}}
func.func private @too_many_bits(!fixed.q<31>)

// -----

// expected-error @+1 {{fixed.q: takes one parameter}}
func.func private @no_bits(!fixed.q)

// -----

func.func @not_fixed(%x: tensor<4xf32>) {
  // expected-error @+1 {{fixed.add: needs a tensor of !fixed.q, not tensor<4xf32>}}
  %y = fixed.add %x, %x : tensor<4xf32>
  return
}

// -----

func.func @nothing_to_dequantize(%x: tensor<4xf32>) {
  // expected-error @+1 {{fixed.dequantize: needs a tensor of !fixed.q}}
  %y = fixed.dequantize %x : tensor<4xf32>
  return
}

// -----

func.func @other_sizes(%x: tensor<4xf32>) {
  // expected-error @+1 {{fixed.quantize: its operand must be tensor<5xf32>}}
  %y = fixed.quantize %x : tensor<4xf32> to tensor<5x!fixed.q<8>>
  return
}

// -----

func.func @inexact_factor(%x: tensor<4x!fixed.q<8>>) {
  // expected-error @+1 {{fixed.scale: !fixed.q<8> cannot hold 0.1 exactly}}
  %y = fixed.scale %x by 0.1 : tensor<4x!fixed.q<8>>
  return
}
