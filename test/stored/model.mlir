module {
  func.func @main(%arg0: tensor<?x4xf32, #graph.sizes<n, 4>>, %arg1: tensor<?xi64, #graph.sizes<m>>, %arg2: tensor<3xf32>) -> (tensor<?x3xf32, #graph.sizes<m, 3>>, tensor<i64>, tensor<3xf32> {graph.alias = 2 : i64}) {
    graph.check n le 100000, message = "graph.bound: a size is {0}, above its bound {1} (needs n <= 100000)"
    %0 = graph.weight name = "w" : tensor<4x3xf32>
    %1 = graph.matmul %arg0, %0 : tensor<?x4xf32, #graph.sizes<n, 4>>, tensor<4x3xf32> -> tensor<?x3xf32, #graph.sizes<n, 3>>
    %2 = graph.max %1 axes = [1], or_lowest : tensor<?x3xf32, #graph.sizes<n, 3>> -> tensor<?xf32, #graph.sizes<n>>
    %3 = graph.reshape %2 : tensor<?xf32, #graph.sizes<n>> -> tensor<?x1xf32, #graph.sizes<n, 1>>
    %4 = graph.subtract %1, %3 : tensor<?x3xf32, #graph.sizes<n, 3>>, tensor<?x1xf32, #graph.sizes<n, 1>> -> tensor<?x3xf32, #graph.sizes<n, 3>>
    %5 = graph.exp %4 : tensor<?x3xf32, #graph.sizes<n, 3>> -> tensor<?x3xf32, #graph.sizes<n, 3>>
    %6 = graph.sum %5 axes = [1] : tensor<?x3xf32, #graph.sizes<n, 3>> -> tensor<?xf32, #graph.sizes<n>>
    %7 = graph.reshape %6 : tensor<?xf32, #graph.sizes<n>> -> tensor<?x1xf32, #graph.sizes<n, 1>>
    %8 = graph.constant dense<1.000000e+00> : tensor<f32>
    %9 = graph.divide %8, %7 : tensor<f32>, tensor<?x1xf32, #graph.sizes<n, 1>> -> tensor<?x1xf32, #graph.sizes<n, 1>>
    %10 = graph.multiply %5, %9 : tensor<?x3xf32, #graph.sizes<n, 3>>, tensor<?x1xf32, #graph.sizes<n, 1>> -> tensor<?x3xf32, #graph.sizes<n, 3>>
    %11 = graph.constant dense<0.000000e+00> : tensor<f32>
    %12 = graph.broadcast %11 : tensor<f32> -> tensor<3xf32>
    %13:2 = graph.scan %12, %10 in_axes = [0], out_axes = [0] : tensor<3xf32>, tensor<?x3xf32, #graph.sizes<n, 3>> -> tensor<3xf32>, tensor<?x3xf32, #graph.sizes<n, 3>> body(%arg3: tensor<3xf32>, %arg4: tensor<3xf32>) {
      %24 = graph.constant dense<5.000000e-01> : tensor<f32>
      %25 = graph.multiply %arg3, %24 : tensor<3xf32>, tensor<f32> -> tensor<3xf32>
      %26 = graph.add %25, %arg4 : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
      graph.yield %26, %26 : tensor<3xf32>, tensor<3xf32>
    }
    %14 = graph.add %arg2, %13#0 : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
    %15 = graph.constant dense<0> : tensor<i64>
    %16 = graph.broadcast %15 : tensor<i64> -> tensor<i64>
    %17 = graph.while %16 : tensor<i64> -> tensor<i64> condition(%arg3: tensor<i64>) {
      %24 = graph.sum %arg1 axes = [0] : tensor<?xi64, #graph.sizes<m>> -> tensor<i64>
      %25 = graph.less %arg3, %24 : tensor<i64>, tensor<i64> -> tensor<i1>
      graph.yield %25 : tensor<i1>
    } body(%arg3: tensor<i64>) {
      %24 = graph.constant dense<2> : tensor<i64>
      %25 = graph.add %arg3, %24 : tensor<i64>, tensor<i64> -> tensor<i64>
      graph.yield %25 : tensor<i64>
    }
    %18 = graph.gather %13#1, %arg1 axis = 0 : tensor<?x3xf32, #graph.sizes<n, 3>>, tensor<?xi64, #graph.sizes<m>> -> tensor<?x3xf32, #graph.sizes<m, 3>>
    %19 = graph.cast %18 : tensor<?x3xf32, #graph.sizes<m, 3>> -> tensor<?x3xbf16, #graph.sizes<m, 3>>
    %20 = graph.cast %19 : tensor<?x3xbf16, #graph.sizes<m, 3>> -> tensor<?x3xf32, #graph.sizes<m, 3>>
    %21 = graph.constant dense<2> : tensor<i64>
    %22 = graph.greater %17, %21 : tensor<i64>, tensor<i64> -> tensor<i1>
    %23 = graph.cond %22 : tensor<i1> -> tensor<i64> then {
      graph.yield %17 : tensor<i64>
    } otherwise {
      %24 = graph.negative %17 : tensor<i64> -> tensor<i64>
      graph.yield %24 : tensor<i64>
    }
    return %20, %23, %14 : tensor<?x3xf32, #graph.sizes<m, 3>>, tensor<i64>, tensor<3xf32>
  }
}
