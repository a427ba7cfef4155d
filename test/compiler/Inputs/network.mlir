!rows = tensor<?x2xf32, #graph.sizes<batch, 2>>
!scores = tensor<?x64xf32, #graph.sizes<batch, 64>>
!each = tensor<?xf32, #graph.sizes<batch>>
!picks = tensor<?xi32, #graph.sizes<count>>
!picked = tensor<?xf32, #graph.sizes<count>>

func.func @main(%x: !rows {graph.name = "x"}, %i: !picks {graph.name = "i"}) -> !picked {
  graph.check batch le 4, message = "a batch of {0} is more than {1}"
  %w = graph.weight name = "w" : tensor<2x64xf32>
  %magnitudes = graph.abs %w : tensor<2x64xf32> -> tensor<2x64xf32>
  %scores = graph.matmul %x, %magnitudes : !rows, tensor<2x64xf32> -> !scores
  %best = graph.max %scores axes = [1] : !scores -> !each
  %picked = graph.gather %best, %i axis = 0 : !each, !picks -> !picked
  return %picked : !picked
}
