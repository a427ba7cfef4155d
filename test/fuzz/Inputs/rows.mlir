module {
  func.func @rows(%arg0: tensor<?x8xf32, #graph.sizes<n, 8>> {graph.name = "x"}, %arg1: tensor<?xi32, #graph.sizes<m>> {graph.name = "i"}) -> tensor<?xf32, #graph.sizes<m>> {
    %0 = graph.gather %arg0, %arg1 axis = 0 : tensor<?x8xf32, #graph.sizes<n, 8>>, tensor<?xi32, #graph.sizes<m>> -> tensor<?x8xf32, #graph.sizes<m, 8>>
    %1 = graph.exp %0 : tensor<?x8xf32, #graph.sizes<m, 8>> -> tensor<?x8xf32, #graph.sizes<m, 8>>
    %2 = graph.sum %1 axes = [1] : tensor<?x8xf32, #graph.sizes<m, 8>> -> tensor<?xf32, #graph.sizes<m>>
    return %2 : tensor<?xf32, #graph.sizes<m>>
  }
}
