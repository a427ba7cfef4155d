// Checks and rewritten ops keep the line of the op that they came from.
// RUN: ferrule-opt %s --graph-simplify --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// CHECK: graph.check {{.+}} loc("net.py":3:1)
// CHECK: graph.slice {{.+}} loc("net.py":3:1)
// CHECK: graph.multiply {{.+}} loc("net.py":5:1)
func.func @f(%x: tensor<?xf32>) -> tensor<2xf32> {
  %0:2 = graph.split %x axis = 0 : tensor<?xf32> -> tensor<2xf32>, tensor<?xf32> loc("net.py":3:1)
  %two = graph.constant dense<2.0> : tensor<f32> loc("net.py":4:1)
  %1 = graph.pow %0#0, %two : tensor<2xf32>, tensor<f32> -> tensor<2xf32> loc("net.py":5:1)
  return %1 : tensor<2xf32>
}
