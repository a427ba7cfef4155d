// RUN: ferrule-opt %s | ferrule-opt --mlir-print-op-generic | ferrule-opt | FileCheck %s

// CHECK-LABEL: @scan(
// CHECK: graph.scan %{{.+}}, %{{.+}} in_axes = [1], out_axes = [0], reverse : tensor<4xf32>, tensor<4x9xf32> -> tensor<4xf32>, tensor<9x4xf32> body(%[[H:.+]]: tensor<4xf32>, %[[X:.+]]: tensor<4xf32>) {
// CHECK: %[[SUM:.+]] = graph.add %[[H]], %[[X]]
// CHECK: graph.yield %[[SUM]], %[[H]] : tensor<4xf32>, tensor<4xf32>
func.func @scan(%first: tensor<4xf32>, %xs: tensor<4x9xf32>) -> tensor<9x4xf32> {
  %last, %all = graph.scan %first, %xs in_axes = [1], out_axes = [0], reverse
      : tensor<4xf32>, tensor<4x9xf32> -> tensor<4xf32>, tensor<9x4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    %sum = graph.add %h, %x : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
    graph.yield %sum, %h : tensor<4xf32>, tensor<4xf32>
  }
  return %all : tensor<9x4xf32>
}

// CHECK-LABEL: @while(
// CHECK: graph.while %{{.+}} : tensor<i32> -> tensor<i32> condition(%{{.+}}: tensor<i32>) {
// CHECK: } body(%{{.+}}: tensor<i32>) {
func.func @while(%first: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
  %last = graph.while %first : tensor<i32> -> tensor<i32> condition(%n: tensor<i32>) {
    %more = graph.less %n, %limit : tensor<i32>, tensor<i32> -> tensor<i1>
    graph.yield %more : tensor<i1>
  } body(%n: tensor<i32>) {
    %twice = graph.add %n, %n : tensor<i32>, tensor<i32> -> tensor<i32>
    graph.yield %twice : tensor<i32>
  }
  return %last : tensor<i32>
}

// CHECK-LABEL: @cond(
// CHECK: graph.cond %{{.+}} : tensor<i1> -> tensor<4xf32> then {
// CHECK: } otherwise {
func.func @cond(%flip: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %y = graph.cond %flip : tensor<i1> -> tensor<4xf32> then {
    %minus = graph.negative %x : tensor<4xf32> -> tensor<4xf32>
    graph.yield %minus : tensor<4xf32>
  } otherwise {
    graph.yield %x : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}
