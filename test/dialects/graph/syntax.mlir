// Every op prints as it was written, also after a trip through the generic form and bytecode.
// RUN: ferrule-opt %s | FileCheck %s
// RUN: ferrule-opt %s --mlir-print-op-generic | ferrule-opt | FileCheck %s
// RUN: ferrule-opt %s --emit-bytecode | ferrule-opt | FileCheck %s

!rows = tensor<?x4xf32, #graph.sizes<n, 4>>

// CHECK-LABEL: @types(
// CHECK-SAME: tensor<?x?xf32, #graph.sizes<n, "my size">>
// CHECK-SAME: tensor<?xf32, #graph.sizes<2 * n + floordiv(n, 4) - 1>>
// CHECK-SAME: tensor<5x10xui8, #graph.sizes<5, 10 on gpu:1>>
// CHECK-SAME: tensor<i1, #graph.sizes<on gpu:0>>
// CHECK-SAME: tensor<?xbf16, #graph.sizes<on on gpu:0>>
// CHECK-SAME: tensor<?xf16, #graph.sizes<on>>
func.func @types(%a: tensor<?x?xf32, #graph.sizes<n, "my size">>,
                 %b: tensor<?xf32, #graph.sizes<floordiv(n, 4) + n + (n - 1)>>,
                 %c: tensor<5x10xui8, #graph.sizes<5, 10 on gpu:1>>,
                 %d: tensor<i1, #graph.sizes<on gpu:0>>,
                 %e: tensor<?xbf16, #graph.sizes<on on gpu:0>>,
                 %f: tensor<?xf16, #graph.sizes<on>>) {
  return
}

// CHECK-LABEL: @sources(
func.func @sources(%x: !rows, %count: tensor<i32>) {
  // CHECK: graph.constant dense<[1, 2]> : tensor<2xi32>
  %0 = graph.constant dense<[1, 2]> : tensor<2xi32>
  // CHECK: graph.constant {note} dense<true> : tensor<i1> -> tensor<i1, #graph.sizes<on gpu:0>>
  %1 = graph.constant {note} dense<true> : tensor<i1> -> tensor<i1, #graph.sizes<on gpu:0>>
  // CHECK: graph.weight name = "fc.bias" : tensor<4xf32>
  %2 = graph.weight name = "fc.bias" : tensor<4xf32>
  // CHECK: graph.iota : tensor<?xi64, #graph.sizes<n>>
  %3 = graph.iota : tensor<?xi64, #graph.sizes<n>>
  // CHECK: graph.size value = -n + 3 : tensor<i64>
  %4 = graph.size value = 3 - n : tensor<i64>
  // CHECK: graph.nonzero %{{.+}} symbol = "k" : {{.+}} -> tensor<?x2xi64, #graph.sizes<k, 2>>
  %5 = graph.nonzero %x symbol = "k" : !rows -> tensor<?x2xi64, #graph.sizes<k, 2>>
  // CHECK: graph.bind_size %{{.+}} symbol = "past" : tensor<i32>
  graph.bind_size %count symbol = "past" : tensor<i32>
  // CHECK: graph.check n le 4096, message = "n is {0}"
  graph.check n le 4096, message = "n is {0}"
  // CHECK: graph.check k + 1 eq past, message = "{0} and {1}", error = index
  graph.check k + 1 eq past, message = "{0} and {1}", error = index
  return
}

// CHECK-LABEL: @arithmetic(
func.func @arithmetic(%x: !rows, %w: tensor<4x3xf32>, %s: tensor<f32>) {
  // CHECK: graph.add %{{.+}}, %{{.+}} : tensor<4x3xf32>, tensor<f32> -> tensor<4x3xf32>
  %0 = graph.add %w, %s : tensor<4x3xf32>, tensor<f32> -> tensor<4x3xf32>
  // CHECK: graph.cast %{{.+}} : tensor<f32> -> tensor<ui8>
  %1 = graph.cast %s : tensor<f32> -> tensor<ui8>
  // CHECK: graph.sum %{{.+}} axes = [0, 1] : tensor<4x3xf32> -> tensor<f32>
  %2 = graph.sum %w axes = [0, 1] : tensor<4x3xf32> -> tensor<f32>
  // CHECK: graph.argmax %{{.+}} axes = [1] : tensor<4x3xf32> -> tensor<4xi64>
  %3 = graph.argmax %w axes = [1] : tensor<4x3xf32> -> tensor<4xi64>
  // CHECK: graph.cumulative_sum %{{.+}} axis = 1 : tensor<4x3xf32> -> tensor<4x3xf32>
  %4 = graph.cumulative_sum %w axis = 1 : tensor<4x3xf32> -> tensor<4x3xf32>
  // CHECK: graph.matmul %{{.+}}, %{{.+}} : {{.+}}, tensor<4x3xf32> -> tensor<?x3xf32>
  %5 = graph.matmul %x, %w : !rows, tensor<4x3xf32> -> tensor<?x3xf32>
  return
}

// CHECK-LABEL: @views(
func.func @views(%x: !rows, %row: tensor<1x4xf32>, %s: tensor<f32>, %i: tensor<5xui8>) {
  // CHECK: graph.reshape %{{.+}} : tensor<1x4xf32> -> tensor<2x2xf32>
  %0 = graph.reshape %row : tensor<1x4xf32> -> tensor<2x2xf32>
  // CHECK: graph.broadcast %{{.+}} : tensor<1x4xf32> -> tensor<?x4xf32, #graph.sizes<n, 4>>
  %1 = graph.broadcast %row : tensor<1x4xf32> -> !rows
  // CHECK: graph.transpose %{{.+}} permutation = [1, 0] : tensor<1x4xf32> -> tensor<4x1xf32>
  %2 = graph.transpose %row permutation = [1, 0] : tensor<1x4xf32> -> tensor<4x1xf32>
  // CHECK: graph.slice %{{.+}} starts = [n - 1, 3], steps = [1, -1] : {{.+}} -> tensor<1x4xf32>
  %3 = graph.slice %x starts = [n - 1, 3], steps = [1, -1] : !rows -> tensor<1x4xf32>
  // CHECK: graph.slice %{{.+}} starts = [], steps = [] : tensor<f32> -> tensor<f32>
  %4 = graph.slice %s starts = [], steps = [] : tensor<f32> -> tensor<f32>
  // CHECK: graph.update_slice %{{.+}}, %{{.+}} starts = [2, 0], steps = [1, 1] :
  %5 = graph.update_slice %x, %row starts = [2, 0], steps = [1, 1] : !rows, tensor<1x4xf32> -> !rows
  // CHECK: graph.concat %{{.+}}, %{{.+}} axis = 0 :
  %6 = graph.concat %x, %row axis = 0 : !rows, tensor<1x4xf32> -> tensor<?x4xf32>
  // CHECK: graph.pad %{{.+}}, %{{.+}} low = [n, 0], high = [0, 1] :
  %7 = graph.pad %row, %s low = [n, 0], high = [0, 1] : tensor<1x4xf32>, tensor<f32> -> tensor<?x5xf32>
  // CHECK: graph.split %{{.+}} axis = 1 : tensor<1x4xf32> -> tensor<1x1xf32>, tensor<1x3xf32>
  %8:2 = graph.split %row axis = 1 : tensor<1x4xf32> -> tensor<1x1xf32>, tensor<1x3xf32>
  // CHECK: graph.gather %{{.+}}, %{{.+}} axis = 0 : {{.+}}, tensor<5xui8> -> tensor<5x4xf32>
  %9 = graph.gather %x, %i axis = 0 : !rows, tensor<5xui8> -> tensor<5x4xf32>
  // CHECK: graph.scatter %{{.+}}, %{{.+}}, %{{.+}} axis = 0, mode = add :
  %10 = graph.scatter %x, %row, %i axis = 0, mode = add : !rows, tensor<1x4xf32>, tensor<5xui8> -> !rows
  return
}
