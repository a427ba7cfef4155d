!rows = tensor<?x?xf32, #graph.sizes<m, n>>
!flags = !kernel.buffer<?xi32>

func.func @row_sums(%x: !rows {graph.name = "x"}) -> (tensor<?xf32> {graph.name = "out"}) {
  %sums = graph.sum %x axes = [1] : !rows -> tensor<?xf32>
  return %sums : tensor<?xf32>
}

kernel.func @invert_kernel(%x: !flags) {
  %n = kernel.dim %x axis = 0 : !flags -> index
  %ones = arith.constant -1 : i32
  kernel.parallel (%i < %n) {
    %old = kernel.load %x[%i] : !flags -> i32
    %new = arith.xori %old, %ones : i32
    kernel.store %new, %x[%i] : i32, !flags
  }
}

func.func @invert(%x: !flags) {
  kernel.launch @invert_kernel(%x) : !flags
  return
}
