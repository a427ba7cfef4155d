!floats = tensor<?xf32, #graph.sizes<n>>
!q8 = tensor<?x!fixed.q<8>, #graph.sizes<n>>

// (x + 3 y) / 4, squared
func.func @blend(%x: !floats, %y: !floats) -> !floats {
  %a = fixed.quantize %x : !floats to !q8
  %b = fixed.quantize %y : !floats to !q8
  %little = fixed.scale %a by 0.25 : !q8
  %most = fixed.scale %b by 0.75 : !q8
  %sum = fixed.add %little, %most : !q8
  %square = fixed.mul %sum, %sum : !q8
  %result = fixed.dequantize %square : !q8
  return %result : !floats
}
