// RUN: ferrule-opt %s --verify-diagnostics --graph-optimize-loops

func.func @sizes_without_names(%s: tensor<?xf32>) {
  // expected-error @+1 {{run --graph-simplify first}}
  graph.scan %s in_axes = [0], out_axes = [] : tensor<?xf32> body(%x: tensor<f32>) {
    graph.yield
  }
  return
}
