// RUN: ferrule-compile %s --emit loops | FileCheck %s --check-prefix=REPORT
// RUN: ferrule-compile %s --emit graph | grep graph.scan
// RUN: ferrule-compile %s --emit graph --no-reroll | not grep graph.scan

!square = tensor<4x4xf32>

func.func @power(%h0: !square) -> !square {
  // REPORT: loops.mlir:[[@LINE+1]]:9: re-rolled 8 steps of 1 op
  %h1 = graph.matmul %h0, %h0 : !square, !square -> !square
  %h2 = graph.matmul %h1, %h1 : !square, !square -> !square
  %h3 = graph.matmul %h2, %h2 : !square, !square -> !square
  %h4 = graph.matmul %h3, %h3 : !square, !square -> !square
  %h5 = graph.matmul %h4, %h4 : !square, !square -> !square
  %h6 = graph.matmul %h5, %h5 : !square, !square -> !square
  %h7 = graph.matmul %h6, %h6 : !square, !square -> !square
  %h8 = graph.matmul %h7, %h7 : !square, !square -> !square
  return %h8 : !square
}
