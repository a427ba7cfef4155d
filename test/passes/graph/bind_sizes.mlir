// RUN: ferrule-opt %s --split-input-file --graph-bind-sizes | FileCheck %s
// A second run adds nothing.
// RUN: ferrule-opt %s --split-input-file --graph-bind-sizes --graph-bind-sizes | FileCheck %s

// CHECK-LABEL: @names_unknown_sizes(
// CHECK-SAME: tensor<?x?xi32, #graph.sizes<_2, _0>>
// CHECK-SAME: -> tensor<?x?xi32, #graph.sizes<_0, _2>>
func.func @names_unknown_sizes(%x: tensor<?x?xsi32, #graph.sizes<?, _0>>, %s: tensor<i8>)
    -> tensor<?x?xsi32> {
  graph.bind_size %s symbol = "_1" : tensor<i8>
  %t = graph.transpose %x permutation = [1, 0]
      : tensor<?x?xsi32, #graph.sizes<?, _0>> -> tensor<?x?xsi32>
  return %t : tensor<?x?xsi32>
}

// -----

!n = tensor<?xf32, #graph.sizes<n>>
// CHECK-LABEL: @checks_once_and_takes_the_simplest(
// CHECK-NEXT: graph.check _0 eq n, message = "graph.add: sizes {0} and {1} do not broadcast on axis 0 (needs _0 == n)"
// CHECK-NEXT: graph.add {{.+}} -> tensor<?xf32, #graph.sizes<n>>
// CHECK-NEXT: graph.multiply {{.+}} -> tensor<?xf32, #graph.sizes<n>>
// CHECK-NEXT: graph.check _0 eq 4
// CHECK-NEXT: graph.subtract {{.+}} -> tensor<4xf32>
func.func @checks_once_and_takes_the_simplest(%x: tensor<?xf32>, %y: !n, %z: tensor<4xf32>) {
  %0 = graph.add %x, %y : tensor<?xf32>, !n -> tensor<?xf32>
  %1 = graph.multiply %y, %x : !n, tensor<?xf32> -> tensor<?xf32>
  %2 = graph.subtract %x, %z : tensor<?xf32>, tensor<4xf32> -> tensor<?xf32>
  return
}

// -----

// CHECK-LABEL: @declared_size_stands(
// CHECK-NEXT: graph.check _0 eq 7, message = "graph.exp: axis 0 of the result has size {0}
// CHECK-NEXT: graph.exp {{.+}} -> tensor<7xf32>
func.func @declared_size_stands(%x: tensor<?xf32>) {
  %0 = graph.exp %x : tensor<?xf32> -> tensor<7xf32>
  return
}

// -----

!x = tensor<?x?x6xf32, #graph.sizes<b, s, 6>>
// CHECK-LABEL: @reshape_infers_one_size(
// CHECK-NEXT: graph.reshape {{.+}} -> tensor<?x?xf32, #graph.sizes<b, 6 * s>>
// CHECK-NEXT: graph.check 6 * b * s eq {{.+}}, message = "graph.reshape: {0} elements do not divide
// CHECK-NEXT: graph.reshape
func.func @reshape_infers_one_size(%x: !x) {
  %0 = graph.reshape %x : !x -> tensor<?x?xf32, #graph.sizes<b, ?>>
  %1 = graph.reshape %x : !x -> tensor<?x4xf32>
  return
}

// -----

!n = tensor<?xf32, #graph.sizes<n>>
// CHECK-LABEL: @only_some_reductions_need_an_element(
// CHECK-NEXT: graph.sum
// CHECK-NEXT: graph.max %{{.+}} axes = [0], or_lowest
// CHECK-NEXT: graph.min
// CHECK-NEXT: graph.check 1 le n, message = "graph.argmax: axis 0 is empty
// CHECK-NEXT: graph.argmax
func.func @only_some_reductions_need_an_element(%x: !n, %mask: tensor<?xi1>) {
  %0 = graph.sum %x axes = [0] : !n -> tensor<f32>
  %1 = graph.max %x axes = [0], or_lowest : !n -> tensor<f32>
  %2 = graph.min %mask axes = [0] : tensor<?xi1> -> tensor<i1>
  %3 = graph.argmax %x axes = [0] : !n -> tensor<i64>
  return
}

// -----

!n = tensor<?xf32, #graph.sizes<n>>
// CHECK-LABEL: @an_empty_slice_may_start_anywhere(
// CHECK-NEXT: graph.bind_size
// CHECK-NEXT: graph.check n * min(n, 1) + past * min(n, 1) le 8, message = "graph.update_slice: {{.+}}", error = index
// CHECK-NEXT: graph.update_slice
// CHECK-NEXT: graph.slice
func.func @an_empty_slice_may_start_anywhere(%cache: tensor<8xf32>, %k: !n, %at: tensor<i64>) {
  graph.bind_size %at symbol = "past" : tensor<i64>
  %0 = graph.update_slice %cache, %k starts = [past], steps = [1] : tensor<8xf32>, !n -> tensor<8xf32>
  %1 = graph.slice %k starts = [2], steps = [1] : !n -> tensor<?xf32, #graph.sizes<max(n - 2, 0)>>
  return
}

// -----

!n = tensor<?xf32, #graph.sizes<n>>
// CHECK-LABEL: @earlier_checks_prove_later_ones(
// CHECK-NEXT: graph.check n le 100
// CHECK-NEXT: graph.slice
// CHECK-NEXT: return
func.func @earlier_checks_prove_later_ones(%x: !n, %table: tensor<128xf32>) {
  graph.check n le 100, message = "bound"
  graph.check n le 200, message = "looser"
  graph.check 0 le n, message = "always"
  %0 = graph.slice %table starts = [3], steps = [1] : tensor<128xf32> -> !n
  return
}

// -----

!n = tensor<?xf32, #graph.sizes<"{n}">>
// CHECK-LABEL: @braces_in_names_stay_text(
// CHECK-NEXT: graph.check 0 le "{n}" - 2, message = "graph.iota: {{.+}} (needs 0 <= \22{{[{][{]}}n}\22 - 2)"
func.func @braces_in_names_stay_text(%x: !n) {
  %0 = graph.iota : tensor<?xi64, #graph.sizes<"{n}" - 2>>
  return
}

// -----

!n = tensor<?xf32, #graph.sizes<n>>
// CHECK-LABEL: @split_becomes_slices(
// CHECK-NEXT: graph.check 3 le n, message = "graph.split: the parts add up to {0}
// CHECK-NEXT: %[[A:.+]] = graph.slice %{{.+}} starts = [0], {{.+}} -> tensor<3xf32>
// CHECK-NEXT: %[[B:.+]] = graph.slice %{{.+}} starts = [3], {{.+}} -> tensor<?xf32, #graph.sizes<n - 3>>
// CHECK-NEXT: return %[[A]], %[[B]]
func.func @split_becomes_slices(%x: !n) -> (tensor<3xf32>, tensor<?xf32>) {
  %0:2 = graph.split %x axis = 0 : !n -> tensor<3xf32>, tensor<?xf32>
  return %0#0, %0#1 : tensor<3xf32>, tensor<?xf32>
}

// -----

// CHECK-LABEL: @alias_has_the_size_of_its_argument(
// CHECK-NEXT: graph.check _1 eq _0, message = "func.return: axis 0 has size {0} in the new value
// CHECK-NEXT: return
func.func @alias_has_the_size_of_its_argument(%state: tensor<?xf32>, %x: tensor<?xf32>)
    -> (tensor<?xf32> {graph.alias = 0}) {
  return %x : tensor<?xf32>
}
